use super::rt::{self, sync::*};
use std::hint::black_box;

operations! { count;
    "mpsc/channel": [] each => mpsc::channel::<u64>(8);
    "mpsc/send, recv": [let (tx, mut rx) = mpsc::channel(8);] each => (tx.send(1).await, rx.recv().await);
    "mpsc/try_send, try_recv": [let (tx, mut rx) = mpsc::channel(8);] each => (tx.try_send(1), rx.try_recv());
    "mpsc/try_recv, empty": [let (tx, mut rx) = mpsc::channel::<u64>(8);] each => rx.try_recv();
    "mpsc/try_send, full": [let (tx, rx) = mpsc::channel(1);] each => tx.try_send(1);
    "mpsc/send_timeout": [let (tx, mut rx) = mpsc::channel(8);]
        each => (tx.send_timeout(1, rt::time::Duration::from_secs(9)).await, rx.try_recv());
    "mpsc/reserve": [let (tx, mut rx) = mpsc::channel(8);]
        each => (tx.reserve().await.unwrap().send(1), rx.recv().await);
    "mpsc/try_reserve, dropped": [let (tx, rx) = mpsc::channel::<u64>(8);] each => tx.try_reserve().is_ok();
    "mpsc/reserve_owned": [let (tx, mut rx) = mpsc::channel(8);]
        each => (tx.clone().reserve_owned().await.unwrap().send(1), rx.recv().await);
    "mpsc/reserve_many, recv_many": [let ((tx, mut rx), mut all) = (mpsc::channel(16), Vec::new());] each => {
        tx.reserve_many(16).await.unwrap().for_each(|permit| permit.send(1));
        all.clear();
        rx.recv_many(&mut all, 16).await
    };
    "mpsc/clone": [let (tx, rx) = mpsc::channel::<u64>(8);] each => tx.clone();
    "mpsc/downgrade, upgrade": [let (tx, rx) = mpsc::channel::<u64>(8);] each => tx.downgrade().upgrade();
    "mpsc/capacity": [let (tx, rx) = mpsc::channel::<u64>(8);] each => black_box(&tx).capacity();
    "mpsc/is_closed": [let (tx, rx) = mpsc::channel::<u64>(8);] each => black_box(&tx).is_closed();
    "mpsc/len, is_empty": [let (tx, rx) = mpsc::channel::<u64>(8);] each => (black_box(&rx).len(), rx.is_empty());
    "mpsc/send, contended": [
        let (tx, mut rx) = mpsc::channel(128);
        rt::spawn(async move { while rx.recv().await.is_some() {} });
    ] crowd(tx) => tx.send(1).await;
    "mpsc/unbounded": [let (tx, mut rx) = mpsc::unbounded_channel();] each => (tx.send(1), rx.recv().await);
    "mpsc/unbounded, contended": [
        let (tx, mut rx) = mpsc::unbounded_channel();
        rt::spawn(async move { while rx.recv().await.is_some() {} });
    ] crowd(tx) => (tx.send(1), rt::task::consume_budget().await);

    "oneshot/send, await": [] each => { let (tx, rx) = oneshot::channel(); (tx.send(1), rx.await) };
    "oneshot/dropped": [] each => oneshot::channel::<u64>();
    "oneshot/try_recv, empty": [let (tx, mut rx) = oneshot::channel::<u64>();] each => rx.try_recv();
    "oneshot/is_closed": [let (tx, rx) = oneshot::channel::<u64>();] each => black_box(&tx).is_closed();
    "oneshot/reply, contended": [
        let (tx, mut rx) = mpsc::channel::<oneshot::Sender<u64>>(8);
        rt::spawn(async move { while let Some(reply) = rx.recv().await { _ = reply.send(1) } });
    ] crowd(tx) => { let (reply, answer) = oneshot::channel(); (tx.send(reply).await.is_ok(), answer.await) };

    "broadcast/send, recv": [let (tx, mut rx) = broadcast::channel(8);] each => (tx.send(1), rx.recv().await);
    "broadcast/send, lagging": [let (tx, rx) = broadcast::channel(8);] each => tx.send(1);
    "broadcast/try_recv, empty": [let (tx, mut rx) = broadcast::channel::<u64>(8);] each => rx.try_recv();
    "broadcast/subscribe": [let (tx, rx) = broadcast::channel::<u64>(8);] each => tx.subscribe();
    "broadcast/len, receiver_count": [let (tx, rx) = broadcast::channel::<u64>(8);]
        each => (rx.len(), tx.receiver_count());
    "broadcast/send, contended": [
        let tx = broadcast::Sender::new(1024);
        for mut rx in [(); 4].map(|()| tx.subscribe()) {
            rt::spawn(async move { while rx.recv().await != Err(broadcast::error::RecvError::Closed) {} });
        }
    ] crowd(tx) => (tx.send(1), rt::task::consume_budget().await);

    "watch/send, changed": [let (tx, mut rx) = watch::channel(0);] each => (tx.send(1), rx.changed().await);
    "watch/send_modify": [let (tx, rx) = watch::channel(0_u64);] each => tx.send_modify(|value| *value += 1);
    "watch/send_if_modified, no": [let (tx, rx) = watch::channel(0);] each => tx.send_if_modified(|_| false);
    "watch/borrow": [let (tx, rx) = watch::channel(0);] each => *rx.borrow();
    "watch/borrow_and_update": [let (tx, mut rx) = watch::channel(0);] each => *rx.borrow_and_update();
    "watch/has_changed": [let (tx, rx) = watch::channel(0);] each => black_box(&rx).has_changed();
    "watch/wait_for, ready": [let (tx, mut rx) = watch::channel(0);] each => rx.wait_for(|_| true).await.is_ok();
    "watch/is_closed": [let (tx, rx) = watch::channel(0);] each => black_box(&tx).is_closed();
    "watch/clone": [let (tx, rx) = watch::channel(0);] each => rx.clone();
    "watch/changed, cancelled": [let (tx, mut rx) = watch::channel(0);]
        each => rt::select! { biased; _ = rx.changed() => 0, () = async {} => 1 };
    "watch/changed, cancelled, contended": [let (tx, rx) = watch::channel(0);]
        crowd(rx) => rt::select! { biased; _ = rx.changed() => 0, () = async {} => 1 };
    "watch/borrow, contended": [let (tx, rx) = watch::channel(0);] crowd(rx) => *rx.borrow();
    "watch/send, contended": [
        let tx = watch::Sender::new(0);
        for mut rx in [(); 4].map(|()| tx.subscribe()) {
            rt::spawn(async move { while rx.changed().await.is_ok() {} });
        }
    ] crowd(tx) => (tx.send(1), rt::task::consume_budget().await);
}
