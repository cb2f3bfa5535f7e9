//! Tasks that are always runnable starve nobody, even on one P and with no help from hand-off.

use crate::rig::{Count, KINDS, Kind, ms, runtime};
use crate::support::{child, debug_with, finished};
use gmp::io::AsyncReadExt;
use gmp::sync::mpsc;
use gmp::{Wait, chan, task, time};
use std::io::Write;

/// `hog` starts tasks that keep the P busy until its count is above zero.
fn starves_nobody(hog: fn(Kind, Count)) {
    let mut command = child(|| {
        for kind in KINDS {
            let (runtime, stop) = (runtime(1), Count::default());
            let _entered = runtime.enter();
            let (mut peer, mut socket) = crate::rig::half_blocking_pair();

            let hogs_stop = stop.clone();
            let from_the_local_queue = runtime.spawn(async move {
                let neighbour = gmp::spawn(async {
                    for _ in 0..10 {
                        task::yield_now().await;
                    }
                });
                hog(kind, hogs_stop);
                neighbour.await.unwrap();
            });
            from_the_local_queue.wait().unwrap();
            let reader = runtime.spawn(async move { socket.read_u8().await.unwrap() });
            let from_the_global_queue = runtime.spawn(async {});
            from_the_global_queue.wait().unwrap();
            runtime.spawn(async { time::sleep(ms(2)).await }).wait().unwrap();
            peer.write_all(&[7]).unwrap();
            assert_eq!(reader.wait().unwrap(), 7);
            stop.add();
        }
    });
    finished(command.env("GMP_DEBUG", debug_with("handoff=0")).output());
}

#[test]
fn a_ping_pong_pair() {
    starves_nobody(|kind, stop| {
        let ((ping, pings), (pong, pongs)) = (chan::bounded(0), chan::bounded(0));
        kind.start(async move { while pings.recv().await.is_ok() && pong.send(()).await.is_ok() {} });
        kind.start(async move {
            while stop.get() == 0 && ping.send(()).await.is_ok() && pongs.recv().await.is_ok() {}
        });
    });
}

#[test]
fn a_channel_that_is_always_ready() {
    starves_nobody(|kind, stop| {
        let (tx, mut rx) = mpsc::unbounded_channel();
        match kind {
            Kind::Future => gmp::spawn(async move {
                while stop.get() == 0 && tx.send(()).is_ok() && rx.recv().await.is_some() {}
            }),
            Kind::Goroutine => {
                gmp::go(move || while stop.get() == 0 && tx.send(()).is_ok() && rx.recv().wait().is_some() {})
            }
        };
    });
}

#[test]
fn a_task_that_wakes_itself() {
    starves_nobody(|kind, stop| {
        kind.start(std::future::poll_fn(move |cx| {
            cx.waker().wake_by_ref();
            if stop.get() == 0 { std::task::Poll::Pending } else { std::task::Poll::Ready(()) }
        }));
    });
}

#[test]
fn a_timer_that_is_always_due() {
    starves_nobody(|kind, stop| {
        kind.start(async move {
            let mut ticker = time::interval(time::Duration::from_nanos(1));
            while stop.get() == 0 {
                ticker.tick().await;
            }
        });
    });
}

#[test]
fn a_chain_of_spawns() {
    fn link(kind: Kind, stop: Count) {
        if stop.get() == 0 {
            kind.start(async move { link(kind, stop) });
        }
    }
    starves_nobody(link);
}

#[test]
fn a_chain_of_blocking_jobs() {
    starves_nobody(|kind, stop| {
        kind.start(async move { while stop.get() == 0 && task::spawn_blocking(|| ()).await.is_ok() {} });
    });
}

#[test]
fn more_yielders_than_the_local_queue_holds() {
    starves_nobody(|kind, stop| {
        for stop in std::iter::repeat_n(stop, 300) {
            kind.start(async move {
                while stop.get() == 0 {
                    task::yield_now().await;
                }
            });
        }
    });
}
