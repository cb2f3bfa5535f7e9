use crate::{runtime, set_debug, stderr_with, support, until};
use gmp::{GoBuilder, Wait};
use serde_json::Value;
use std::path::{Path, PathBuf};

const HOSTILE: &str = "\"},\n\\ \u{0}\u{7f} é 🦀 ]";

fn events(path: &Path) -> Option<Vec<Value>> {
    serde_json::from_slice(&std::fs::read(path).ok()?).ok()
}

#[test]
fn a_trace_is_whole_json_after_an_abort_with_runs_steals_and_hand_offs() {
    let output = support::outcome(|| {
        let path = tempfile::tempdir().unwrap().keep().join("Trace.json");
        eprint!("{}", path.display());
        set_debug(format!("trace={}", path.display()));
        let runtime = runtime(2);
        let _entered = runtime.enter();
        GoBuilder::new().name(HOSTILE).go(|| ()).unwrap().wait().unwrap();
        until(|| {
            gmp::spawn(async { (0..1000).for_each(|_| drop(gmp::spawn(async {}))) }).wait().unwrap();
            until(|| gmp::debug::stats().tasks == 0);
            gmp::debug::stats().steals > 0
        });
        gmp::spawn(async { until(|| gmp::debug::stats().handoffs > 0) }).wait().unwrap();
        GoBuilder::new().name("last").go(|| ()).unwrap().wait().unwrap();
        until(|| gmp::debug::stats().idle_procs == 2);
        until(|| events(&path).is_some_and(|events| events.iter().any(|event| event["name"] == "last")));
        std::process::abort();
    });
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && stderr.ends_with("Trace.json"), "{stderr}");
    let path = PathBuf::from(stderr);
    let events = events(&path).expect("whole JSON");
    std::fs::remove_dir_all(path.parent().unwrap()).unwrap();

    for name in [HOSTILE, "steal", "hand-off"] {
        assert!(events.iter().any(|event| event["name"] == name), "no {name}");
    }
    for track in ["P0", "P1"] {
        let tid = &events.iter().find(|event| event["args"]["name"] == track).expect(track)["tid"];
        let runs = events.iter().filter(|event| event["ph"] == "X" && event["tid"] == *tid);
        let mut spans: Vec<_> =
            runs.map(|run| (run["ts"].as_f64().unwrap(), run["dur"].as_f64().unwrap())).collect();
        spans.sort_by(|a, b| a.0.total_cmp(&b.0));
        assert!(
            spans.windows(2).all(|pair| pair[0].0 + pair[0].1 <= pair[1].0 + 0.001),
            "runs overlap on {track}"
        );
    }
}

#[test]
fn a_file_that_cannot_be_made_gets_a_warning_and_the_program_runs_on() {
    let stderr =
        stderr_with("trace=/dev/null/trace.json", || assert_eq!(runtime(1).go(|| 7).wait().unwrap(), 7));
    assert!(stderr.starts_with("gmp: GMP_DEBUG: not tracing to \"/dev/null/trace.json\": "), "{stderr}");
    assert_eq!(stderr.lines().count(), 1);
}
