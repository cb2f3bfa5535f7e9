use crate::{HOUR, Manual};
use gmp::context::Context;
use gmp::context::Error::{Cancelled, DeadlineExceeded};
use gmp::time::{Duration, Instant, advance};
use gmp::{Wait, chan, go};
use std::future::pending;
use std::task::Poll::Ready;

#[test]
fn cancellation_goes_down_and_not_up_or_sideways() {
    let root = Context::new();
    let (left, right) = (root.child(), root.child());
    let below_a_dropped_one = left.child().child();
    let mut waiter = Manual::waiting(below_a_dropped_one.done());
    drop(left.cancel_on_drop());
    assert!(waiter.is_woken());
    assert_eq!(waiter.poll(), Ready(Cancelled));
    assert_eq!(
        [&root, &right, &left, &left.child()].map(Context::check),
        [Ok(()), Ok(()), Err(Cancelled), Err(Cancelled)]
    );
}

#[test]
fn a_deep_chain_is_cancelled_and_dropped_without_recursion() {
    for cancel in [false, true] {
        let root = Context::new();
        let leaf = (0..100_000).fold(root.clone(), |parent, _| parent.child());
        if cancel {
            root.cancel();
        }
        assert_eq!(leaf.check().is_err(), cancel);
    }
}

#[gmp::test(start_paused = true)]
async fn the_earliest_deadline_counts_and_the_first_reason_stays() {
    let (start, root) = (Instant::now(), Context::new());
    let parent = root.with_timeout(2 * HOUR);
    let (sooner, later) = (parent.with_deadline(start + HOUR), parent.with_timeout(Duration::MAX));
    assert_eq!((sooner.deadline(), later.deadline()), (Some(start + HOUR), Some(start + 2 * HOUR)));

    let (unwatched, cancelled) = (sooner.child(), root.with_timeout(HOUR));
    cancelled.cancel();
    assert_eq!(sooner.run(pending::<()>()).await, Err(DeadlineExceeded));
    assert!(start.elapsed() >= HOUR);
    assert_eq!(later.check(), Ok(()));

    advance(2 * HOUR).await;
    root.cancel();
    let reasons = [&unwatched, &later, &cancelled, &root].map(|ctx| ctx.check().unwrap_err());
    assert_eq!(reasons, [DeadlineExceeded, DeadlineExceeded, Cancelled, Cancelled]);
}

#[test]
fn run_does_not_begin_after_the_end_but_reports_what_it_finished() {
    let (ctx, (tx, rx)) = (Context::new(), chan::bounded(0));
    let mut send = Manual::waiting(ctx.run(tx.send(1)));
    assert_eq!(rx.try_recv(), Ok(1));
    ctx.cancel();
    assert_eq!(send.poll(), Ready(Ok(Ok(()))));
    assert_eq!(ctx.run(async { unreachable!() }).wait(), Err::<(), _>(Cancelled));
}

#[gmp::test]
fn a_deadline_stops_a_future_that_always_uses_up_its_budget() {
    let busy = async {
        loop {
            gmp::task::coop::consume_budget().await;
        }
    };
    let result = Context::new().with_timeout(Duration::from_millis(5)).run(busy).wait();
    assert_eq!(result, Err::<(), _>(DeadlineExceeded));
}

#[gmp::test]
fn a_child_made_during_cancellation_is_cancelled() {
    for _ in 0..500 {
        let root = Context::new();
        let parent = root.child();
        let waiter = go(move || parent.child().done().wait());
        go(move || root.cancel());
        assert_eq!(waiter.wait().unwrap(), Cancelled);
    }
}

#[test]
fn the_whole_tree_has_ended_when_either_of_two_cancels_returns() {
    for _ in 0..50 {
        let root = Context::new();
        let leaf = (0..2000).fold(root.child(), |parent, _| parent.child());
        let start = std::sync::Barrier::new(2);
        let cancel = || {
            start.wait();
            root.cancel();
            assert_eq!(leaf.check(), Err(Cancelled));
        };
        std::thread::scope(|scope| {
            scope.spawn(cancel);
            cancel();
        });
    }
}
