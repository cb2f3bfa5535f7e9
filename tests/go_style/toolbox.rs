//! Values and causes, `after_func`, `Cond`, `Ticker`, `dial` and `listen`, and the checks of `#[gmp::test]`.

use crate::{HOUR, Manual, panic_message};
use gmp::context::{Context, Error};
use gmp::sync::{Cond, Mutex, WaitGroup};
use gmp::time::{Instant, Ticker, sleep};
use gmp::{GoBuilder, Wait, chan, net};
use std::time::Duration;

#[gmp::test]
fn the_blocking_forms_cannot_be_forgotten() {
    let ((tx, rx), mutex) = (chan::bounded(2), Mutex::new(()));
    let _ = tx.blocking_send(1);
    let _ = tx.blocking_send(2);
    let _ = rx.blocking_recv();
    let _guard = mutex.blocking_lock();
    assert_eq!((rx.try_recv(), mutex.try_lock().is_err()), (Ok(2), true));
}

#[test]
fn a_context_has_the_nearest_value_of_each_type() {
    let root = Context::new().with_value(1_u8).with_value("root");
    let child = root.child().with_value("child");
    root.cancel();
    let late = child.with_value(2_u16);
    assert_eq!((root.value(), child.value(), late.value()), (Some(&"root"), Some(&"child"), Some(&"child")));
    assert_eq!((late.value::<u8>(), late.value::<u16>(), root.value::<u16>()), (Some(&1), Some(&2), None));
    assert_eq!(late.check(), Err(Error::Cancelled));
    drop((0..200_000).fold(Context::new(), |ctx, depth| ctx.with_value(depth)));
}

#[gmp::test(start_paused = true)]
fn the_first_cause_reaches_every_descendant() {
    let cause = |ctx: &Context| ctx.cause().map(|cause| cause.to_string());
    let root = Context::new();
    let (child, own, plain, expired) =
        (root.child().child(), root.child(), root.child(), root.with_timeout(HOUR));
    assert_eq!(cause(&child), None);
    own.cancel_with("its own");
    plain.cancel();
    sleep(HOUR).wait();
    root.cancel_with(std::io::Error::other("disk full"));
    root.cancel_with("too late");
    let causes = [&root, &child, &root.child(), &own, &plain, &expired].map(|ctx| cause(ctx).unwrap());
    assert_eq!(
        causes,
        ["disk full", "disk full", "disk full", "its own", "context cancelled", "context deadline exceeded"]
    );
    assert!(child.cause().unwrap().is::<std::io::Error>());
    assert_eq!(child.check(), Err(Error::Cancelled));
}

#[gmp::test(start_paused = true, fail_on_leak = true)]
fn after_func_runs_once_unless_it_is_stopped() {
    let (ctx, (tx, rx), began) = (Context::new().with_timeout(HOUR), chan::bounded(0), Instant::now());
    let after = |word| {
        let tx = tx.clone();
        ctx.after_func(move || tx.blocking_send(word).unwrap())
    };
    let (stopped, kept) = (after("stopped"), after("kept"));
    assert_eq!((stopped.stop(), stopped.stop()), (true, false));
    assert_eq!((rx.blocking_recv(), began.elapsed(), kept.stop()), (Ok("kept"), HOUR, false));
    assert!(!after("late").stop());
    drop(tx);
    assert_eq!(rx.iter().collect::<Vec<_>>(), ["late"]);
}

#[test]
fn a_cond_wakes_its_waiters_in_order_and_keeps_no_notice() {
    let (mutex, cond) = (Mutex::new(()), Cond::new());
    cond.notify_one();
    let wait = || Manual::waiting(async { drop(cond.notified(mutex.try_lock().unwrap()).await) });
    let [first, mut second, mut third, mut fourth] = [(); 4].map(|()| wait());
    cond.notify_one();
    assert_eq!((first.is_woken(), second.is_woken()), (true, false));
    drop(first);
    assert!(second.is_woken() && !third.is_woken() && second.poll().is_ready());

    let held = mutex.try_lock().unwrap();
    cond.notify_all();
    assert!(third.is_woken() && fourth.is_woken() && third.poll().is_pending());
    drop(held);
    assert!(third.poll().is_ready() && fourth.poll().is_ready());
}

#[gmp::test]
fn goroutines_take_turns_by_a_cond() {
    let (turn, changed) = (&Mutex::new(0), &Cond::new());
    gmp::scope(|s| {
        for seat in 0..4 {
            s.go(move || {
                for _ in 0..500 {
                    *changed.wait_while(turn.blocking_lock(), |turn| *turn % 4 != seat) += 1;
                    changed.notify_all();
                }
            });
        }
    });
    assert_eq!(*turn.blocking_lock(), 2000);
}

#[gmp::test(start_paused = true)]
fn a_ticker_keeps_one_tick_and_its_schedule() {
    let (period, began) = (Duration::from_millis(2), Instant::now());
    let mut ticker = Ticker::new(period);
    let mut next = || (ticker.next().unwrap() - began, began.elapsed());
    assert_eq!(next(), (period, period));
    sleep(Duration::from_millis(5)).wait();
    assert_eq!([next(), next()], [(2 * period, Duration::from_millis(7)), (4 * period, 4 * period)]);
    sleep(HOUR).wait();
    ticker.reset(HOUR);
    assert_eq!(ticker.tick().wait() - began, 4 * period + 2 * HOUR);
}

#[gmp::test]
fn dial_and_listen_set_the_options_that_go_does() {
    let listener = net::listen("127.0.0.1:0").unwrap();
    for conn in [net::dial(listener.local_addr().unwrap()).unwrap(), listener.accept().unwrap().0] {
        let socket = socket2::SockRef::from(conn.get_ref());
        assert!(socket.tcp_nodelay().unwrap() && socket.keepalive().unwrap());
        #[cfg(target_os = "linux")]
        assert_eq!(socket.tcp_keepalive_time().unwrap(), Duration::from_secs(15));
    }
}

#[gmp::test]
fn a_groups_goroutines_are_no_longer_counted_once_it_has_been_waited_for() {
    for _ in 0..2000 {
        let group = WaitGroup::new();
        (0..4).for_each(|_| group.go(gmp::gosched));
        group.wait();
        assert_eq!(gmp::debug::stats().tasks, 1);
    }
}

/// Has a goroutine end by a panic.
fn spoil(start: impl FnOnce(fn())) {
    start(|| panic!("spoilt"));
    while gmp::debug::stats().tasks > 1 {
        gmp::gosched();
    }
}

#[gmp::test(fail_on_panic = true)]
#[should_panic = "'worker', spawned at tests"]
fn a_test_can_fail_on_a_panic_that_nobody_has_joined() {
    spoil(|work| drop(GoBuilder::new().name("worker").go(work)));
}

#[gmp::test(fail_on_panic = true)]
#[should_panic = "panicked: spoilt"]
fn or_on_one_in_a_group_that_nobody_has_waited_for() {
    spoil(|work| WaitGroup::new().go(work));
}

#[gmp::test(fail_on_panic = true, flavor = "current_thread")]
#[should_panic = "panicked: at the last moment"]
async fn or_on_one_that_comes_just_after_its_end() {
    gmp::go(|| panic!("at the last moment"));
}

#[gmp::test(fail_on_panic = true, fail_on_leak = true)]
fn but_not_on_one_that_was_joined_or_caught() -> std::io::Result<()> {
    let group = WaitGroup::new();
    spoil(|work| assert!(gmp::go(work).wait().is_err()));
    spoil(|work| (0..2).for_each(|_| group.go(work)));
    assert_eq!(panic_message(|| group.wait()), "spoilt");
    assert_eq!(gmp::go(|| panic_message(|| panic!("caught"))).wait()?, "caught");
    // Nor on a goroutine that ends because the test has.
    let (_tx, rx) = chan::bounded::<()>(0);
    gmp::go(move || rx.blocking_recv());
    Ok(())
}

#[gmp::test(fail_on_leak = true, start_paused = true)]
#[should_panic = "left goroutines behind: 1 task\n\n1 goroutine [sleep"]
fn a_test_can_fail_on_a_goroutine_that_is_left_behind() {
    gmp::go(|| sleep(HOUR).wait());
}

#[gmp::test(start_paused = true)]
#[should_panic = "This is a deadlock"]
fn a_deadlock_under_a_paused_clock_fails_the_test() {
    let (_tx, rx) = chan::bounded::<()>(0);
    _ = rx.blocking_recv();
}
