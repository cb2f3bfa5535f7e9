use crate::{MS, OwnStderr, runtime, stderr_with};
use gmp::{GoBuilder, Wait, chan};

#[test]
fn two_tasks_that_wait_on_each_other_are_named_once_and_a_thread_can_still_wake_them() {
    let stderr = stderr_with("deadlock=1", || {
        let (own, runtime) = (OwnStderr::capture(), runtime(2));
        let ((to_left, left), (to_right, right)) = (chan::bounded(0), chan::bounded(0));
        let outside = to_left.clone();
        let first = GoBuilder::new().name("left");
        let first = first.go_on(move || to_right.send(left.recv().wait().unwrap()).wait(), runtime.handle());
        let second = runtime.spawn(async move { (right.recv().await, to_left).0 });
        own.wait_for("asleep");
        std::thread::sleep(600 * MS);
        outside.send(7).wait().unwrap();
        first.unwrap().wait().unwrap().unwrap();
        assert_eq!(second.wait().unwrap(), Ok(7));
    });
    assert_eq!(stderr.matches("all tasks are asleep").count(), 1, "{stderr}");
    assert!(
        stderr.contains("1 goroutine \"left\" [chan receive") && stderr.contains("1 future [chan receive"),
        "{stderr}"
    );
}

#[test]
fn a_timer_a_socket_or_a_blocked_call_is_no_deadlock() {
    let stderr = stderr_with("deadlock=1", || {
        let runtimes = [runtime(1), runtime(1), runtime(1)];
        runtimes.iter().for_each(|runtime| drop(runtime.spawn(std::future::pending::<()>())));
        runtimes[0].spawn(async { gmp::time::sleep(60_000 * MS).await });
        runtimes[1].spawn(async { gmp::net::TcpListener::bind("127.0.0.1:0").await?.accept().await });
        runtimes[2].spawn(async { std::thread::sleep(800 * MS) }).wait().unwrap();
    });
    assert_eq!(stderr, "");
}
