use crate::{Defer, Manual, panic_message};
use futures::{Stream, StreamExt};
use gmp::chan::{self, RecvError, SendError, TryRecvError, TrySendError};
use gmp::{Wait, go};
use std::cell::Cell;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::Poll::Ready;
use std::task::{Context, Wake, Waker};

#[test]
fn a_rendezvous_needs_both_sides() {
    let (tx, rx) = chan::bounded(0);
    assert_eq!(tx.try_send(1), Err(TrySendError::Full(1)));
    assert_eq!(rx.try_recv(), Err(TryRecvError::Empty));

    let mut send = Manual::waiting(tx.send(2));
    assert_eq!((rx.len(), rx.capacity()), (0, Some(0)));
    assert_eq!(rx.try_recv(), Ok(2));
    assert!(send.is_woken());
    assert_eq!(send.poll(), Ready(Ok(())));
}

#[test]
fn a_dropped_recv_gives_its_value_back_in_order() {
    let (tx, rx) = chan::bounded(1);
    let recv = Manual::waiting(rx.recv());
    assert_eq!((tx.try_send(1), tx.try_send(2)), (Ok(()), Ok(())));
    drop((recv, tx));
    assert_eq!(rx.iter().collect::<Vec<_>>(), [1, 2]);
}

#[test]
fn a_dropped_recv_passes_its_value_to_the_next_in_line() {
    let (tx, rx) = chan::bounded(0);
    let (first, mut second) = (Manual::waiting(rx.recv()), Manual::waiting(rx.recv()));
    tx.try_send(1).unwrap();
    assert!(!second.is_woken());
    drop(first);
    assert!(second.is_woken());
    assert_eq!(second.poll(), Ready(Ok(1)));
}

#[test]
fn the_slot_of_send_from_is_empty_exactly_if_the_value_was_delivered() {
    let (tx, rx) = chan::bounded(0);
    let mut slot = Some(1);
    drop(Manual::waiting(tx.send_from(&mut slot)));
    assert_eq!((slot, rx.try_recv()), (Some(1), Err(TryRecvError::Empty)));

    let send = Manual::waiting(tx.send_from(&mut slot));
    assert_eq!(rx.try_recv(), Ok(1));
    drop(send);
    assert_eq!(slot, None);
    assert!(panic_message(|| tx.send_from(&mut slot).wait()).contains("empty"));

    slot = Some(2);
    let mut send = Manual::waiting(tx.send_from(&mut slot));
    rx.close();
    assert_eq!(send.poll(), Ready(Err(SendError(()))));
    drop(send);
    assert_eq!(slot, Some(2));
}

#[test]
fn closing_keeps_the_buffer_and_refuses_waiting_senders() {
    let (tx, rx) = chan::bounded(1);
    tx.try_send(0).unwrap();
    let mut sends: Vec<_> = (1..100).map(|n| Manual::waiting(tx.send(n))).collect();
    tx.close();
    tx.close();
    for (n, send) in (1..).zip(&mut sends) {
        assert!(send.is_woken());
        assert_eq!(send.poll(), Ready(Err(SendError(n))));
    }
    assert!(rx.is_closed());
    assert_eq!((rx.recv().wait(), rx.recv().wait()), (Ok(0), Err(RecvError)));
}

#[test]
fn only_the_last_end_of_a_side_closes() {
    let (tx, rx) = chan::unbounded();
    let (tx2, rx2) = (tx.clone(), rx.clone());
    drop((tx, rx));
    let value = Arc::new(());
    tx2.try_send(value.clone()).unwrap();
    drop(rx2);
    assert!(tx2.is_closed());
    assert_eq!(Arc::strong_count(&value), 1, "nobody can receive it any more");
}

#[test]
fn destructors_and_wakers_may_use_the_channel() {
    let (tx, rx) = chan::bounded::<Box<dyn Send>>(1);
    let reentrant = || {
        let tx = tx.clone();
        Box::new(Defer(move || assert!(tx.len() <= 1)))
    };
    tx.try_send(reentrant()).unwrap();
    drop(Manual::waiting(tx.send(reentrant())));
    drop(rx);

    struct Closes(chan::Sender<u8>);
    impl Wake for Closes {
        fn wake(self: Arc<Self>) {
            self.0.close();
        }
    }
    let (tx, rx) = chan::bounded(0);
    let (waker, mut recv) = (Waker::from(Arc::new(Closes(tx.clone()))), pin!(rx.recv()));
    assert!(recv.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
    tx.try_send(1).unwrap();
    assert_eq!((rx.is_closed(), recv.wait()), (true, Ok(1)));
}

#[test]
fn a_huge_capacity_costs_nothing_until_it_is_used() {
    let (tx, rx) = chan::bounded(usize::MAX);
    tx.try_send([0u8; 100]).unwrap();
    assert_eq!((rx.len(), rx.capacity()), (1, Some(usize::MAX)));
    assert_eq!(chan::unbounded::<u8>().0.capacity(), None);
}

#[test]
fn values_need_only_be_send() {
    fn shared<T: Send + Sync + Unpin>(_: &T) {}
    fn sent<T: Send>(_: T) {}
    let (tx, rx) = chan::bounded(0);
    shared(&tx);
    shared(&rx);
    sent((tx.send(Cell::new(0)), tx.send_from(&mut None), rx.recv(), rx.clone().into_stream()));
}

#[test]
fn a_stream_ends_with_the_channel_and_loses_nothing_when_dropped() {
    let (tx, rx) = chan::bounded(0);
    let mut stream = rx.clone().into_stream();
    assert!(pin!(&mut stream).poll_next(&mut Context::from_waker(Waker::noop())).is_pending());
    tx.try_send(0).unwrap();
    drop(stream);
    let sender = std::thread::spawn(move || (1..100).try_for_each(|n| tx.send(n).wait()));
    assert_eq!(rx.into_stream().collect::<Vec<_>>().wait(), Vec::from_iter(0..100));
    sender.join().unwrap().unwrap();
}

#[gmp::test]
fn goroutines_futures_and_threads_get_each_value_once_and_in_order() {
    const EACH: usize = 2000;
    for (tx, rx) in [chan::bounded(0), chan::bounded(1), chan::bounded(64), chan::unbounded()] {
        let send = |who| {
            let tx = tx.clone();
            async move {
                for n in 0..EACH {
                    tx.send((who, n)).await.unwrap();
                }
            }
        };
        let (a, b, c) = (send(0), send(1), send(2));
        drop((go(|| a.wait()), gmp::spawn(b), std::thread::spawn(|| c.wait()), tx));

        let (a, b, c) = (rx.clone(), rx.clone(), rx);
        let (a, b) = (go(|| Vec::from_iter(a)), gmp::spawn(b.into_stream().collect::<Vec<_>>()));
        let c = std::thread::spawn(|| Vec::from_iter(c));
        let received = [a.wait().unwrap(), b.wait().unwrap(), c.join().unwrap()];
        for who in 0..3 {
            assert!(received.iter().all(|got| got.iter().filter(|item| item.0 == who).is_sorted()));
        }
        let mut all = received.concat();
        all.sort();
        assert!(all.into_iter().eq((0..3).flat_map(|who| (0..EACH).map(move |n| (who, n)))));
    }
}

#[gmp::test]
fn cancelling_both_sides_all_the_time_loses_and_doubles_nothing() {
    let (tx, rx) = chan::bounded(0);
    go(move || {
        for n in 0..2000 {
            let mut slot = Some(n);
            while slot.is_some() {
                futures::future::select(pin!(tx.send_from(&mut slot)), pin!(gmp::task::yield_now())).wait();
            }
        }
    });
    let mut received = Vec::new();
    async {
        loop {
            gmp::select! {
                value = rx.recv() => match value {
                    Ok(value) => received.push(value),
                    Err(RecvError) => break,
                },
                () = gmp::task::yield_now() => {}
            }
        }
    }
    .wait();
    assert_eq!(received, Vec::from_iter(0..2000));
}

#[gmp::test(flavor = "current_thread")]
async fn a_channel_that_is_always_ready_lets_others_run() {
    static RAN: AtomicBool = AtomicBool::new(false);
    gmp::spawn(async { RAN.store(true, SeqCst) });
    let (tx, _rx) = chan::unbounded();
    for _ in 0..1000 {
        tx.send(()).await.unwrap();
    }
    assert!(RAN.load(SeqCst));
}
