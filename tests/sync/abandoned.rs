//! A value that nobody can receive any more is dropped at once, though its senders live on.

use gmp::sync::{broadcast, mpsc, oneshot};
use std::sync::Arc;

#[test]
fn a_value_sent_through_a_permit_to_nobody_is_dropped() {
    let ((tx, rx), value) = (mpsc::channel(4), Arc::new(()));
    let (one, many) = (tx.try_reserve().unwrap(), tx.try_reserve_many(2).unwrap());
    let owned = tx.clone().try_reserve_owned().unwrap();
    drop(rx);
    many.chain([one]).for_each(|permit| permit.send(value.clone()));
    let _tx = owned.send(value.clone());
    assert_eq!((Arc::strong_count(&value), tx.capacity()), (1, 4));
}

#[test]
fn such_a_value_may_hold_a_sender_of_its_own_channel() {
    struct Request(#[expect(dead_code, reason = "it is only dropped")] mpsc::Sender<Request>);
    let (tx, rx) = mpsc::channel(1);
    let permit = tx.try_reserve().unwrap();
    drop(rx);
    permit.send(Request(tx.clone()));
    assert_eq!(tx.strong_count(), 1);
}

#[test]
fn a_receiver_that_has_only_closed_still_gets_it() {
    let (tx, mut rx) = mpsc::channel(1);
    let permit = tx.try_reserve().unwrap();
    rx.close();
    permit.send(7);
    assert_eq!(rx.try_recv(), Ok(7));
}

#[test]
fn unreceived_values_go_with_the_last_receiver() {
    let value = Arc::new(());
    let (bounded, unbounded) = (mpsc::channel(1), mpsc::unbounded_channel());
    let (chan, broadcast, oneshot) = (gmp::chan::bounded(1), broadcast::channel(1), oneshot::channel());
    let send = || {
        [
            bounded.0.try_send(value.clone()).is_ok(),
            unbounded.0.send(value.clone()).is_ok(),
            chan.0.try_send(value.clone()).is_ok(),
            broadcast.0.send(value.clone()).is_ok(),
        ]
    };
    assert_eq!((send(), oneshot.0.send(value.clone())), ([true; 4], Ok(())));
    drop((bounded.1, unbounded.1, chan.1, broadcast.1, oneshot.1));
    assert_eq!((send(), Arc::strong_count(&value)), ([false; 4], 1));
}
