use crate::{HOUR, Manual, panic_message};
use gmp::chan::{self, Receiver, RecvError, SendError, Sender, TryRecvError, TrySendError};
use gmp::sync::mpsc;
use gmp::time::{Duration, sleep};
use gmp::{Wait, go};
use std::future::{pending, ready};

#[test]
fn default_runs_only_if_nothing_is_ready() {
    let (tx, rx) = chan::bounded(1);
    let step = || {
        chan::select! {
            default => "default",
            _ = tx.send(()) => "sent",
            _ = pending::<()>() => "never",
        }
    };
    assert_eq!([step(), step()], ["sent", "default"]);
    assert_eq!(rx.len(), 1);
    assert_eq!(chan::select! { default => 1 }, 1);
}

#[gmp::test]
fn default_is_not_taken_for_want_of_budget() {
    let (tx, mut rx) = mpsc::unbounded_channel();
    for n in 0..1000 {
        tx.send(n).unwrap();
        let three_steps = async {
            gmp::task::coop::consume_budget().await;
            gmp::task::coop::consume_budget().await;
            rx.recv().await
        };
        assert_eq!(chan::select! { got = three_steps => got, default => None }, Some(n));
    }
}

#[test]
fn ready_arms_have_equal_chances_whatever_lies_between_them() {
    let (tx, _rx) = chan::unbounded();
    let (_open, idle) = chan::unbounded::<()>();
    let mut wins = [0; 3];
    for _ in 0..9000 {
        wins[chan::select! {
            _ = tx.send(()) => 0,
            () = ready(()) => 1,
            _ = idle.recv() => unreachable!(),
            _ = idle.recv() => unreachable!(),
            _ = tx.send(()) => 2,
        }] += 1;
    }
    // The standard deviation is 45. Starting at a random arm and going round would give the last 5,400.
    assert!(wins.iter().all(|wins| (2500..3500).contains(wins)), "{wins:?}");
    assert_eq!(tx.len(), wins[0] + wins[2]);
}

#[test]
fn an_arm_that_is_off_is_not_evaluated() {
    let nil: Option<Receiver<u8>> = None;
    let (tx, _rx) = chan::unbounded::<u8>();
    let chosen = chan::select! {
        _ = nil.as_ref().unwrap().recv(), if nil.is_some() => "nil",
        _ = tx.send_from(&mut None) => "empty slot",
        else => "none",
    };
    assert_eq!(chosen, "none");
}

#[test]
fn with_no_arm_left_else_runs_or_it_panics() {
    let (_, closed) = chan::bounded::<u8>(0);
    assert_eq!(chan::select! { Ok(n) = closed.recv() => n, default => 1, else => 2 }, 2);
    assert_eq!(chan::select! { Ok(n) = closed.recv() => n, default => 1 }, 1);
    assert!(panic_message(|| chan::select! { Ok(n) = closed.recv() => n }).contains("`else`"));
}

#[gmp::test]
fn closing_ends_a_waiting_arm_and_a_misfit_leaves_the_others_waiting() {
    let ((a_tx, a), (b, b_rx)) = (chan::bounded::<u8>(0), chan::bounded(0));
    go(move || {
        sleep(Duration::from_millis(5)).wait();
        drop(a_tx);
        sleep(Duration::from_millis(5)).wait();
        drop(b_rx);
    });
    let sent = chan::select! {
        Ok(_) = a.recv() => unreachable!(),
        sent = b.send(7) => sent,
    };
    assert_eq!(sent, Err(SendError(7)));
}

#[gmp::test]
fn a_timer_wins_and_the_losers_leave_no_trace() {
    let ((tx, out), (input, rx)) = (chan::bounded(0), chan::bounded(0));
    let mut slot = Some(String::from("kept"));
    chan::select! {
        _ = tx.send_from(&mut slot) => unreachable!(),
        _ = rx.recv() => unreachable!(),
        () = sleep(HOUR) => unreachable!(),
        () = sleep(Duration::from_millis(2)) => assert_eq!(slot.as_deref(), Some("kept")),
    }
    assert_eq!(out.try_recv(), Err(TryRecvError::Empty));
    assert_eq!(input.try_send(1), Err(TrySendError::Full(1)));
}

#[test]
fn handlers_can_break_continue_return_and_use_the_question_mark() {
    fn sum(values: &[i32]) -> Result<i32, RecvError> {
        let (tx, rx) = chan::unbounded();
        values.iter().for_each(|&n| tx.try_send(n).unwrap());
        drop(tx);
        let mut sum = 0;
        loop {
            sum += chan::select! {
                n = rx.recv() => match n? {
                    0 => break,
                    13 => continue,
                    ..0 => return Ok(-1),
                    n => n,
                },
            };
        }
        Ok(sum)
    }
    assert_eq!([sum(&[1, 13, 2, 0]), sum(&[1, -5]), sum(&[1])], [Ok(3), Ok(-1), Err(RecvError)]);
}

#[gmp::test]
fn a_select_does_not_meet_itself() {
    let (tx, rx) = chan::bounded(0);
    chan::select! {
        _ = tx.send(1) => unreachable!(),
        _ = rx.recv() => unreachable!(),
        () = sleep(Duration::from_millis(2)) => {}
    }
    let mut plain = Manual::waiting(rx.recv());
    chan::select! {
        sent = tx.send(2) => sent.unwrap(),
        _ = rx.recv() => unreachable!(),
    }
    assert_eq!(plain.poll(), Ok(2).into());
}

/// Offers and accepts on one channel until `stop` closes, and returns what went each way.
fn trade(
    who: u32,
    tx: &Sender<(u32, u32)>,
    rx: &Receiver<(u32, u32)>,
    stop: &Receiver<()>,
) -> [Vec<(u32, u32)>; 2] {
    let (mut sent, mut received) = (Vec::new(), Vec::new());
    while sent.len() + received.len() < 3000 {
        let value = (who, sent.len() as u32);
        chan::select! {
            Ok(()) = tx.send(value) => sent.push(value),
            Ok(value) = rx.recv() => received.push(value),
            _ = stop.recv() => break,
        }
    }
    stop.close();
    [sent, received]
}

#[gmp::test]
fn selects_with_both_ends_of_a_rendezvous_deliver_exactly_once() {
    for traders in [2, 5] {
        let ((tx, rx), (_open, stop)) = (chan::bounded(0), chan::bounded(0));
        let (tx, rx, stop) = (&tx, &rx, &stop);
        let books: Vec<_> = std::thread::scope(|threads| {
            let thread = threads.spawn(|| trade(0, tx, rx, stop));
            let goroutines: Vec<_> = gmp::scope(|s| {
                let started: Vec<_> =
                    (1..traders).map(|who| s.go(move || trade(who, tx, rx, stop))).collect();
                started.into_iter().map(Wait::wait).collect()
            });
            [thread.join().unwrap()].into_iter().chain(goroutines).collect()
        });
        for (who, [_, received]) in (0..).zip(&books) {
            assert!(received.iter().all(|value| value.0 != who));
        }
        let [sent, received] = [0, 1].map(|side| {
            let mut all: Vec<_> = books.iter().flat_map(|book| &book[side]).collect();
            all.sort();
            all
        });
        assert!(sent.len() >= 3000);
        assert_eq!(sent, received);
    }
}

#[gmp::test]
fn a_channel_arm_and_another_future_never_both_take_a_value() {
    let ((go_tx, go_rx), (other_tx, mut other_rx)) = (chan::bounded(0), mpsc::channel(1));
    go(move || (0..3000).try_for_each(|n| go_tx.send(n).wait()));
    go(move || (0..3000).try_for_each(|n| other_tx.send(n).wait()));
    let mut received = [Vec::new(), Vec::new()];
    loop {
        chan::select! {
            Ok(n) = go_rx.recv() => received[0].push(n),
            Some(n) = other_rx.recv() => received[1].push(n),
            else => break,
        }
        assert!(go_rx.is_empty(), "a losing arm was handed a value");
    }
    assert_eq!(received, [Vec::from_iter(0..3000), Vec::from_iter(0..3000)]);
}

#[gmp::test]
fn a_panic_in_an_arm_leaves_the_channel_sound() {
    let (tx, rx) = chan::bounded(0);
    let message = panic_message(|| {
        chan::select! {
            _ = rx.recv() => {}
            () = async { sleep(Duration::from_millis(1)).await; panic!("in an arm") } => {}
        }
    });
    assert_eq!((&*message, tx.try_send(1)), ("in an arm", Err(TrySendError::Full(1))));
}

#[gmp::test]
fn two_selects_that_cross_on_two_channels_agree_on_each_meeting() {
    let ((a_tx, a_rx), (b_tx, b_rx)) = (chan::bounded(0), chan::bounded(0));
    let side = |tx: Sender<u32>, rx: Receiver<u32>| {
        let meet = |n| {
            chan::select! {
                sent = tx.send(n) => sent.is_ok(),
                got = rx.recv() => { assert_eq!(got, Ok(n)); false }
            }
        };
        (0..3000).map(meet).collect::<Vec<_>>()
    };
    let other = std::thread::spawn(move || side(a_tx, b_rx));
    let sent_here = side(b_tx, a_rx);
    assert!(sent_here.iter().zip(other.join().unwrap()).all(|(&here, there)| here != there));
}

#[test]
fn an_operation_that_was_polled_before_can_become_an_arm() {
    use futures::FutureExt;
    let (tx, rx) = chan::bounded(0);
    let mut recv = rx.recv();
    assert_eq!((&mut recv).now_or_never(), None);
    tx.try_send(1).unwrap();
    assert_eq!(chan::select! { got = recv => got }, Ok(1));

    let mut send = tx.send(2);
    assert_eq!((&mut send).now_or_never(), None);
    assert_eq!(rx.try_recv(), Ok(2));
    assert_eq!(chan::select! { sent = send => sent }, Ok(()));
    assert_eq!(rx.try_recv(), Err(TryRecvError::Empty));
}

#[gmp::test(worker_threads = 1)]
async fn a_select_works_inside_a_future() {
    let (tx, rx) = chan::bounded(0);
    let task = gmp::spawn(async move {
        go(move || tx.send(1).wait());
        chan::select! { got = rx.recv() => got, () = sleep(HOUR) => unreachable!() }
    });
    assert_eq!(task.await.unwrap(), Ok(1));
}
