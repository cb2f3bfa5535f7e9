//! Waits that fail because of a context, a panic in a scope, or a graceful shutdown.

use crate::support::watchdog;
use crate::{HOUR, panic_message};
use gmp::context::{Context, Error};
use gmp::io::SyncIo;
use gmp::runtime::Builder;
use gmp::sync::{broadcast, mpsc, oneshot, watch};
use gmp::time::{Ticker, sleep};
use gmp::{Wait, chan, net};
use std::io::{ErrorKind, Read, Write};
use std::sync::Arc;
use std::time::Duration;

const MOMENT: Duration = Duration::from_millis(10);

fn connection() -> (net::Conn, net::Conn) {
    let listener = net::listen("127.0.0.1:0").unwrap();
    (net::dial(listener.local_addr().unwrap()).unwrap(), listener.accept().unwrap().0)
}

/// Each would wait for ever, and says whether it has failed as it should.
const WAITS: [fn() -> bool; 14] = [
    || {
        let (tx, rx) = chan::bounded::<()>(0);
        rx.blocking_recv().is_err() && !tx.is_closed()
    },
    || {
        let (tx, rx) = chan::bounded(0);
        tx.blocking_send(7) == Err(chan::SendError(7)) && rx.try_recv() == Err(chan::TryRecvError::Empty)
    },
    || {
        let ((tx, _rx), (_tx, rx), mut slot) = (chan::bounded(0), chan::bounded::<()>(0), Some(7));
        let failed = chan::select! {
            sent = tx.send_from(&mut slot) => sent.is_err(),
            received = rx.recv() => received.is_err(),
            () = std::future::pending() => false,
        };
        failed && slot == Some(7)
    },
    || {
        let (_tx, mut rx) = mpsc::channel::<()>(1);
        rx.recv().wait().is_none()
    },
    || {
        let (tx, mut rx) = mpsc::channel(1);
        tx.try_send(1).is_ok() && tx.send(2).wait().is_err() && rx.try_recv() == Ok(1) && tx.capacity() == 1
    },
    || {
        let (_tx, rx) = oneshot::channel::<()>();
        rx.wait().is_err()
    },
    || {
        let (_tx, mut rx) = watch::channel(());
        rx.changed().wait().is_err()
    },
    || {
        let (_tx, mut rx) = broadcast::channel::<()>(1);
        rx.recv().wait().is_err()
    },
    || Context::new().run(sleep(HOUR)).wait().is_err(),
    || matches!(Context::new().done().wait(), Error::Cancelled | Error::DeadlineExceeded),
    || Ticker::new(HOUR).next().is_none(),
    || {
        let (_writer, reader) = gmp::io::duplex(1);
        SyncIo::new(reader).read(&mut [0]).is_err()
    },
    || net::listen("127.0.0.1:0").is_ok_and(|listener| listener.accept().is_err()),
    || net::UdpSocket::bind("127.0.0.1:0").wait().is_ok_and(|socket| socket.recv(&mut [0]).wait().is_err()),
];

#[gmp::test]
fn within_a_context_each_wait_that_can_fail_does() {
    watchdog();
    for (index, wait) in WAITS.into_iter().enumerate() {
        let ctx = Context::new();
        let child = ctx.child();
        let waiter = gmp::go(move || child.within(|| Context::new().within(wait)));
        sleep(MOMENT).wait();
        assert!(!waiter.is_finished(), "wait {index}");
        ctx.cancel();
        assert!(waiter.wait().unwrap(), "wait {index}");
        assert!(Context::new().with_timeout(MOMENT).within(wait), "wait {index}");
    }
}

#[gmp::test]
fn so_does_a_wait_that_is_nested_in_run() {
    watchdog();
    for wait in WAITS {
        assert_ne!(Context::new().with_timeout(MOMENT).run(async { wait() }).wait(), Ok(false));
    }
    // What is awaited is dropped instead, as ever.
    let (_tx, rx) = chan::bounded::<()>(0);
    assert_eq!(Context::new().with_timeout(MOMENT).run(rx.recv()).wait(), Err(Error::DeadlineExceeded));
}

#[test]
fn a_plain_thread_is_interrupted_too() {
    watchdog();
    let (ctx, (_tx, rx)) = (Context::new(), chan::bounded::<()>(0));
    std::thread::scope(|s| {
        s.spawn(|| ctx.within(|| (0..3).for_each(|_| assert!(rx.blocking_recv().is_err()))));
        std::thread::sleep(MOMENT);
        ctx.cancel();
    });
}

#[gmp::test(start_paused = true)]
fn a_context_reaches_a_scope_and_no_other_task() {
    let (ctx, (tx, rx)) = (Context::new().with_timeout(HOUR), chan::bounded(1));
    let outsider = ctx.within(|| {
        assert!(gmp::scope(|s| s.go(|| rx.blocking_recv().is_err()).wait()));
        let rx = rx.clone();
        let outsider = gmp::go(move || rx.blocking_recv());
        sleep(HOUR).wait();
        // What need not wait still works.
        tx.blocking_send(7).unwrap();
        outsider
    });
    assert_eq!(outsider.wait().unwrap(), Ok(7));
}

#[gmp::test(flavor = "current_thread")]
async fn nor_a_task_that_runs_on_top_of_its_stack() {
    let (ctx, (tx, rx)) = (Context::new(), chan::bounded(0));
    ctx.cancel();
    let task = gmp::spawn(async move { rx.recv().await });
    ctx.within(|| sleep(MOMENT).wait());
    tx.send(7).await.unwrap();
    assert_eq!(task.await.unwrap(), Ok(7));
}

#[gmp::test]
fn reads_and_writes_fail_even_if_they_need_not_wait() {
    let (ctx, (mut client, mut server)) = (Context::new(), connection());
    client.write_all(b"kept").unwrap();
    ctx.cancel();
    let cause = |error: std::io::Error| *error.get_ref().unwrap().downcast_ref::<Error>().unwrap();
    assert_eq!(cause(ctx.within(|| server.read(&mut [0; 9])).unwrap_err()), Error::Cancelled);
    assert_eq!(cause(ctx.within(|| server.write(b"lost")).unwrap_err()), Error::Cancelled);
    server.set_context(ctx);
    assert_eq!(cause(server.read(&mut [0; 9]).unwrap_err()), Error::Cancelled);
    server.set_context(Context::new().with_timeout(HOUR));
    assert_eq!(server.read(&mut [0; 9]).unwrap(), 4);
    server.set_context(Context::new().with_timeout(MOMENT));
    assert_eq!(server.read(&mut [0; 9]).unwrap_err().kind(), ErrorKind::TimedOut);
}

#[gmp::test]
fn another_goroutine_closes_a_connection_or_a_listener() {
    watchdog();
    let ((mut client, mut server), listener) = (connection(), net::listen("127.0.0.1:0").unwrap());
    let closers = [server.closer(), listener.closer()];
    let reader =
        gmp::go(move || (server.read(&mut [0]).unwrap_err().kind(), server.write(b"!").unwrap_err().kind()));
    let acceptor = gmp::go(move || listener.accept().unwrap_err().kind());
    sleep(MOMENT).wait();
    closers.iter().for_each(|closer| closer.close());
    assert_eq!(reader.wait().unwrap(), (ErrorKind::NotConnected, ErrorKind::NotConnected));
    assert_eq!(acceptor.wait().unwrap(), ErrorKind::NotConnected);
    assert_eq!(client.read(&mut [0]).unwrap(), 0);
}

#[gmp::test]
fn a_scope_ends_when_its_producer_panics() {
    watchdog();
    let (tx, rx) = chan::bounded(0);
    let produce = || {
        tx.blocking_send(1).unwrap();
        panic!("the producer's");
    };
    let consume = || (0..2).for_each(|_| assert_eq!(rx.blocking_recv(), Ok(1)));
    assert_eq!(panic_message(|| gmp::scope(|s| _ = (s.go(consume), s.go(produce)))), "the producer's");
    assert_eq!(panic_message(|| gmp::scope(|s| (s.go(produce), consume()).1)), "the producer's");
    assert_eq!(panic_message(|| gmp::scope(|s| _ = (s.go(consume), produce()))), "the producer's");
    let nested = || gmp::scope(|inner| _ = inner.go(consume));
    assert_eq!(panic_message(|| gmp::scope(|s| _ = (s.go(nested), s.go(produce)))), "the producer's");
}

#[test]
fn a_graceful_shutdown_ends_each_wait_that_can_fail() {
    watchdog();
    for mut builder in [Builder::new_multi_thread(), Builder::new_current_thread()] {
        let (runtime, alive) = (builder.enable_all().build().unwrap(), Arc::new(()));
        let polls = || {
            let ctx = Context::new();
            while ctx.check().is_ok() {
                sleep(MOMENT).wait();
            }
            true
        };
        let joins = || gmp::spawn(std::future::pending::<()>()).wait().is_err();
        let start = |wait: fn() -> bool| {
            let alive = alive.clone();
            runtime.go(move || (wait(), drop(alive)).0)
        };
        let waiters: Vec<_> = WAITS.into_iter().chain([polls, joins]).map(start).collect();
        runtime.block_on(async { sleep(MOMENT).await });
        let left = runtime.shutdown_gracefully(HOUR);
        assert!(left.tasks().is_empty(), "{left}");
        assert_eq!(Arc::strong_count(&alive), 1);
        assert!(waiters.into_iter().all(|waiter| waiter.wait().unwrap()));
    }
}

#[test]
fn it_reports_those_that_remain_and_spares_other_runtimes() {
    watchdog();
    let [ending, lasting] = [(); 2].map(|()| Builder::new_multi_thread().enable_all().build().unwrap());
    let ((tx, rx), (started, has_started)) = (chan::bounded(0), chan::bounded(0));
    let (shared, sleeper) = (rx.clone(), gmp::GoBuilder::new().name("sleeper"));
    let sleeper =
        sleeper.go_on(move || (started.blocking_send(()), sleep(HOUR).wait()), ending.handle()).unwrap();
    let (interrupted, spared) =
        (ending.go(move || shared.blocking_recv()), lasting.go(move || rx.blocking_recv()));
    has_started.blocking_recv().unwrap();
    let left = ending.shutdown_gracefully(Duration::from_secs(1));
    let left: Vec<_> = left.tasks().iter().map(|task| (task.id(), task.name(), task.wait_reason())).collect();
    assert_eq!(left, [(sleeper.id(), Some("sleeper"), Some("sleep"))]);
    assert!(interrupted.wait().unwrap().is_err());
    tx.blocking_send(7).unwrap();
    assert_eq!(spared.wait().unwrap(), Ok(7));
}
