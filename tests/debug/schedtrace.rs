use crate::{OwnStderr, runtime, stderr_with};
use gmp::{GoBuilder, Wait, chan};

/// `line` with each number replaced by `#`.
fn shape(line: &str) -> String {
    let mut shape: Vec<_> = line.chars().map(|c| if c.is_ascii_digit() { '#' } else { c }).collect();
    shape.dedup_by(|a, b| (*a, *b) == ('#', '#'));
    shape.into_iter().collect()
}

const HEAD: &str =
    "SCHED #ms: gomaxprocs=# idleprocs=# threads=# spinningthreads=# needspinning=# idlethreads=# runqueue=#";

#[test]
fn the_summary_has_gos_format() {
    let stderr = stderr_with("schedtrace=5", || {
        let (own, _runtime) = (OwnStderr::capture(), runtime(2));
        own.wait_for(
            "gomaxprocs=2 idleprocs=2 threads=3 spinningthreads=0 needspinning=0 idlethreads=2 runqueue=0",
        );
    });
    stderr.lines().for_each(|line| assert_eq!(shape(line), format!("{HEAD} [ # # ] schedticks=[ # # ]")));
}

#[test]
fn the_detail_has_a_line_for_each_p_m_and_g() {
    let stderr = stderr_with("schedtrace=5,scheddetail=1", || {
        let (own, runtime) = (OwnStderr::capture(), runtime(1));
        let ((_open, gate), (release, held)) = (chan::bounded::<()>(0), std::sync::mpsc::channel::<()>());
        let locked = GoBuilder::new().lock_os_thread();
        let locked = locked.go_on(move || gate.recv().wait(), runtime.handle()).unwrap();
        let job = runtime.spawn_blocking(move || held.recv());
        own.wait_for(&format!("G{}: status=4(chan receive) m=nil lockedm=", locked.id()));
        own.wait_for(&format!("blocked=true lockedg={}\n", locked.id()));
        own.wait_for(&format!("G{}: status=3() m=", job.id()));
        own.wait_for(&format!("curg={} spinning=false blocked=false lockedg=nil", job.id()));
        own.wait_for("nmidlelocked=1 sysmonwait=true\n  P0: status=0 ");
        drop(release);
    });
    let shapes: Vec<_> = stderr.lines().map(shape).collect();
    for expected in [
        &format!("{HEAD} nmidlelocked=# sysmonwait=true"),
        "  P#: status=# schedtick=# syscalltick=# m=nil runqsize=# gfreecnt=# timerslen=#",
        "  M#: p=nil curg=nil spinning=false blocked=true lockedg=#",
    ] {
        assert!(shapes.iter().any(|shape| shape == expected), "{expected} is not in {stderr}");
    }
}
