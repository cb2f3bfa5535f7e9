//! Futures that know nothing of gmp, and wakers in strange places.

use crate::rig::{Count, KINDS, current_thread, join, ms, runtime, stats, until_idle};
use crate::support::alone;
use futures::channel::{mpsc, oneshot};
use futures::stream::FuturesUnordered;
use futures::{AsyncBufReadExt, AsyncWriteExt, FutureExt, SinkExt, StreamExt, TryStreamExt};
use gmp::io::FuturesIo;
use gmp::{Wait, time};
use std::future::{pending, poll_fn};
use std::task::{Poll, Waker};
use std::thread;

/// Runs `script` as a future, and then as a goroutine.
fn in_both_kinds<F: Future<Output = ()> + Send + 'static>(script: fn() -> F) {
    let runtime = runtime(2);
    let _entered = runtime.enter();
    KINDS.into_iter().for_each(|kind| kind.start(script()).wait().unwrap());
}

#[test]
fn channels() {
    in_both_kinds(|| async {
        let (tx, rx) = mpsc::channel(1);
        for (kind, mut tx) in KINDS.into_iter().zip(std::iter::repeat_n(tx, 2)) {
            kind.start(async move { tx.send_all(&mut futures::stream::iter(1..=100).map(Ok)).await });
        }
        assert_eq!(rx.fold(0, async |sum, n| sum + n).await, 2 * 5050);
    });
}

#[test]
fn select() {
    in_both_kinds(|| async {
        let ((tx, mut rx), (_kept, mut never)) = (oneshot::channel(), oneshot::channel::<()>());
        let mut nap = std::pin::pin!(time::sleep(ms(1)).fuse());
        let mut tx = Some(tx);
        loop {
            futures::select! {
                () = nap => drop(thread::spawn({ let tx = tx.take().unwrap(); || tx.send(7) })),
                value = rx => break assert_eq!(value, Ok(7)),
                _ = never => unreachable!(),
            }
        }
    });
}

/// There are more of them than the budget allows in one poll.
#[test]
fn futures_unordered() {
    in_both_kinds(|| async {
        let naps = FuturesUnordered::from_iter((0..1_000).map(|n| time::sleep(ms(n % 3)).map(move |()| n)));
        let mut woken: Vec<_> = naps.collect().await;
        woken.sort_unstable();
        assert!(woken.into_iter().eq(0..1_000));
    });
}

#[test]
fn io_helpers() {
    in_both_kinds(|| async {
        let (near, far) = crate::rig::socket_pair();
        let writer = gmp::go(|| {
            let (text, mut far) = ("a line\n".repeat(50_000), FuturesIo::new(far));
            futures::io::copy(text.as_bytes(), &mut far).wait().and_then(|_| far.close().wait())
        });
        let lines = futures::io::BufReader::new(FuturesIo::new(near)).lines();
        assert_eq!(lines.try_collect::<Vec<_>>().await.unwrap(), ["a line"; 50_000]);
        writer.await.unwrap().unwrap();
    });
}

async fn own_waker() -> Waker {
    poll_fn(|cx| Poll::Ready(cx.waker().clone())).await
}

fn use_on_other_threads(waker: &Waker) {
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| (0..100).for_each(|_| (waker.wake_by_ref(), Waker::wake(waker.clone())).0));
        }
    });
}

/// Nor does it wake the task that has since been given the same memory.
#[test]
fn a_waker_is_harmless_after_its_task_has_ended() {
    let runtime = runtime(1);
    let _entered = runtime.enter();
    let (stale, polls) = (join(KINDS.map(|kind| kind.start(own_waker()))), Count::default());
    for poll in std::iter::repeat_with(|| polls.adder()).take(100) {
        gmp::spawn(poll_fn(move |_| (poll(), Poll::<()>::Pending).1));
    }
    polls.sleep_until(100);
    stale.iter().for_each(use_on_other_threads);
    gmp::spawn(time::sleep(ms(2))).wait().unwrap();
    assert_eq!(polls.get(), 100);
}

#[test]
fn a_waker_is_harmless_during_and_after_shutdown() {
    for runtime in [runtime(2), current_thread().build().unwrap()] {
        let wakers = KINDS.map(|kind| {
            let (tx, rx) = oneshot::channel();
            let _entered = runtime.enter();
            kind.start(async { (tx.send(own_waker().await), pending::<()>().await) });
            runtime.block_on(rx).unwrap()
        });
        thread::scope(|scope| {
            scope.spawn(|| wakers.iter().for_each(use_on_other_threads));
            drop(runtime);
        });
        wakers.iter().for_each(use_on_other_threads);
        thread::spawn(|| wakers.map(Waker::wake)).join().unwrap();
    }
}

#[test]
fn a_million_futures_park_at_once() {
    const MILLION: usize = 1_000_000;
    alone(|| {
        let (runtime, parked, dropped) = (runtime(2), Count::default(), Count::default());
        let counts = (parked.clone(), dropped.clone());
        runtime.spawn(async move {
            for _ in 0..MILLION {
                let (park, owned) = (counts.0.adder(), counts.1.on_drop());
                gmp::spawn(poll_fn(move |_| (park(), &owned, Poll::<()>::Pending).2));
            }
        });
        parked.sleep_until(MILLION);
        until_idle(&runtime);
        assert_eq!((stats(&runtime).tasks, parked.get(), dropped.get()), (MILLION, MILLION, 0));
        drop(runtime);
        assert_eq!(dropped.get(), MILLION);
    });
}
