//! A subscriber is user code, which may use gmp's channels, and block.

use gmp::Wait;
use std::sync::{Mutex, mpsc};
use std::time::Duration;
use tracing::{Event, Id, Metadata, Subscriber, field::Field, span};

/// Calls a function with the `op` of each waker's event.
struct OnOp<F>(F);

impl<F: Fn(&str) + 'static> Subscriber for OnOp<F> {
    fn event(&self, event: &Event<'_>) {
        event.record(&mut |field: &Field, value: &dyn std::fmt::Debug| {
            if field.name() == "op" {
                self.0(format!("{value:?}").trim_matches('"'));
            }
        });
    }
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }
    fn new_span(&self, _: &span::Attributes<'_>) -> Id {
        Id::from_u64(1)
    }
    fn record(&self, _: &Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[test]
fn a_subscriber_runs_under_no_lock_and_holds_up_no_p() {
    let (forward, mut forwarded) = tokio::sync::mpsc::unbounded_channel();
    let (gates, gates_made) = mpsc::channel::<mpsc::SyncSender<()>>();
    let gates_made = Mutex::new(gates_made);
    let subscriber = OnOp(move |op: &str| match op {
        "waker.clone" => _ = forward.send(op.to_owned()),
        "waker.wake" => {
            let gate = gates_made.lock().unwrap().try_recv();
            gate.into_iter().for_each(|gate| (0..2).for_each(|_| gate.send(()).unwrap()));
        }
        _ => {}
    });
    tracing::subscriber::set_global_default(subscriber).unwrap();
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_time().build().unwrap();
    let receiver = runtime.spawn(async move { forwarded.recv().await });
    assert_eq!(receiver.wait().unwrap().unwrap(), "waker.clone");

    // The timer's wake blocks in the subscriber until another task has run.
    let (gate, passage) = mpsc::sync_channel(0);
    gates.send(gate).unwrap();
    runtime.spawn(async {
        loop {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    });
    passage.recv().unwrap();
    runtime.spawn(async {}).wait().unwrap();
    passage.recv().unwrap();
}
