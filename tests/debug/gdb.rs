//! `tools/gmp-gdb.py`, on a live process and on its core file.

use gmp::{GoBuilder, Wait, chan};
use std::process::Command;

const IS_INFERIOR: &str = "GMP_TEST_INFERIOR";

#[inline(never)]
fn receives(jobs: chan::Receiver<()>) {
    _ = std::hint::black_box(jobs.blocking_recv());
}

#[inline(never)]
fn sleeps() {
    gmp::time::sleep(3_600_000 * crate::MS).wait();
}

#[inline(never)]
fn crashes() {
    std::process::abort();
}

/// Leaves one goroutine ended, two parked and one running.
fn inferior() {
    let (runtime, (_tx, rx)) =
        (gmp::runtime::Builder::new_current_thread().enable_all().build().unwrap(), chan::bounded(0));
    let start = |name: &str| GoBuilder::new().name(name).stack_size(256 << 10);
    start("receiver").go_on(|| receives(rx), runtime.handle()).unwrap();
    start("sleeper").go_on(sleeps, runtime.handle()).unwrap();
    start("ended").go_on(|| (), runtime.handle()).unwrap();
    _ = runtime.block_on(start("crasher").go_on(crashes, runtime.handle()).unwrap());
}

#[test]
#[ignore = "needs gdb: the stage `tests` runs it"]
fn goroutines_are_listed_with_their_backtraces() {
    if std::env::var_os(IS_INFERIOR).is_some() {
        return inferior();
    }
    let (program, folder) = (std::env::current_exe().unwrap(), tempfile::tempdir().unwrap());
    let gdb = |commands: &[&str], arguments: &[&str]| {
        let mut gdb = Command::new("gdb");
        gdb.args(["-batch", "-nx", "-x", concat!(env!("CARGO_MANIFEST_DIR"), "/tools/gmp-gdb.py")]);
        gdb.args(commands.iter().flat_map(|command| ["-ex", command])).arg(&program).args(arguments);
        let output =
            gdb.current_dir(&folder).env(IS_INFERIOR, "1").env("DEBUGINFOD_URLS", "").output().expect("gdb");
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()
    };
    let test = "--ignored --exact gdb::goroutines_are_listed_with_their_backtraces";
    let run = format!("run {test}");
    if std::fs::read_to_string("/proc/sys/kernel/core_pattern").unwrap() == "core\n" {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("ulimit -c unlimited && exec \"$0\" {test}")]).arg(&program);
        shell.current_dir(&folder).env(IS_INFERIOR, "1").output().unwrap();
    } else {
        // The kernel's core would go elsewhere, and gdb cannot make one of stacks with guard regions.
        gdb(&["set environment GMP_DEBUG portable=1", &run, "gcore core"], &[]);
    }
    let core = std::fs::read_dir(&folder).unwrap().next().expect("a core file").unwrap().path();
    for text in [gdb(&[&run, "goroutines"], &[]), gdb(&["goroutines"], &[core.to_str().unwrap()])] {
        let listed: Vec<_> = text.split("\ngoroutine ").skip(1).collect();
        let expected = [
            ("'receiver' [chan receive], spawned at tests/debug/gdb.rs:", "receives"),
            ("'sleeper' [sleep], spawned at tests/debug/gdb.rs:", "sleeps"),
            ("'crasher' [running on thread ", "crashes"),
        ];
        assert!(listed.len() == 3 && text.contains("\n3 goroutines\n"), "{text}");
        for (entry, (title, function)) in listed.iter().zip(expected) {
            assert!(
                entry.contains(title) && entry.contains(&format!("{function} at tests/debug/gdb.rs:")),
                "{text}"
            );
        }
    }
}
