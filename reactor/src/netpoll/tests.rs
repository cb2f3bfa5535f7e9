//! The netpoller against the real kernel. A lost wake-up shows as a hang.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;
use std::task::{Context, Wake};
use std::thread;

use gmp_sys::poll::Source;

use super::table::Table;
use super::*;

const MILLI: u64 = 1_000_000;
const HOUR: u64 = 3_600_000 * MILLI;

fn each_form(test: impl Fn(Arc<Netpoller>)) {
    for (procs, portable) in [(1, false), (64, false), (1, true)] {
        test(Netpoller::new(procs, 64, portable).unwrap());
    }
}

/// One end of a connection, and the other.
fn watch(poller: &Arc<Netpoller>) -> io::Result<(Registered<mio::net::TcpStream>, TcpStream)> {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let peer = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let socket = mio::net::TcpStream::from_std(listener.accept().unwrap().0);
    Ok((
        Registered::new(poller.shard(socket.number()).unwrap().clone(), socket, mio::Interest::READABLE)?,
        peer,
    ))
}

fn poll_now(poller: &Netpoller) -> usize {
    let mut ready = Vec::new();
    poller.poll_now(0, 1, &mut ready);
    ready.len()
}

/// A waker whose clones can be counted.
struct Counted;

impl Wake for Counted {
    fn wake(self: Arc<Self>) {}
}

#[test]
fn a_deadline_is_waited_for_in_one_call() {
    each_form(|poller| {
        for nanos in [1, 100_000, 3 * MILLI / 2, 5 * MILLI] {
            // Take any expiry that the last round left unread.
            thread::sleep(Duration::from_millis(1));
            poll_now(&poller);
            let deadline = nanotime() + nanos;
            poller.poll_blocking(|| deadline, &mut Vec::new());
            assert!(nanotime() >= deadline);
        }
    });
}

#[test]
fn a_far_deadline_makes_a_timeout_that_every_kernel_accepts() {
    let poller = Netpoller::new(1, 64, true).unwrap();
    assert_eq!(poller.prepare_wait(NEVER - 1), Some(Duration::from_secs(24 * 3600)));
}

#[test]
fn poll_now_swallows_neither_an_interrupt_nor_an_expiry() {
    each_form(|poller| {
        let deadline = nanotime() + 20 * MILLI;
        let interrupt_once_asleep = || {
            poller.wake_by(0);
            deadline
        };
        poller.poll_blocking(interrupt_once_asleep, &mut Vec::new());

        poller.interrupt();
        poll_now(&poller);
        poller.poll_blocking(|| NEVER, &mut Vec::new());

        let set_the_alarm_and_return = || {
            poller.wake_by(deadline);
            0
        };
        poller.poll_blocking(set_the_alarm_and_return, &mut Vec::new());
        thread::sleep(Duration::from_millis(25));
        poll_now(&poller);
        poller.poll_blocking(|| deadline, &mut Vec::new());
        assert!(nanotime() >= deadline);
    });
}

#[test]
fn another_thread_shortens_or_ends_a_sleep() {
    each_form(|poller| {
        for round in 0..300 {
            let (announced, announcement) = mpsc::channel();
            let start = nanotime();
            thread::scope(|scope| {
                let deadline = move || announced.send(()).map(|()| start + HOUR).unwrap();
                scope.spawn(|| poller.poll_blocking(deadline, &mut Vec::new()));
                announcement.recv().unwrap();
                if round % 2 == 0 { poller.wake_by(nanotime() + 50_000) } else { poller.interrupt() }
            });
            assert!(nanotime() < start + HOUR);
        }
    });
}

#[test]
fn an_event_wakes_every_waiter_but_the_cancelled() {
    each_form(|poller| {
        let (socket, mut peer) = watch(&poller).unwrap();
        let registration = socket.registration();
        let counted = Arc::new(Counted);
        let waker = Waker::from(counted.clone());
        let cx = Context::from_waker(&waker);

        let mut waiters: Vec<_> = (0..100).map(|_| registration.waiter()).collect();
        for _ in 0..2 {
            assert!(waiters.iter_mut().all(|waiter| waiter.poll_ready(&cx, flag::READABLE).is_pending()));
            assert!(registration.poll_ready(&cx, Direction::Read, flag::READABLE).is_pending());
        }
        waiters.truncate(40);
        assert_eq!(Arc::strong_count(&counted), 2 + 41);
        assert!(poller.has_waiters());

        peer.write_all(b"x").unwrap();
        let mut ready = Vec::new();
        poller.poll_blocking(|| NEVER, &mut ready);
        assert_eq!(ready.len(), 41);
        assert!(!poller.has_waiters());
        assert!(waiters.iter_mut().all(|waiter| waiter.poll_ready(&cx, flag::READABLE).is_ready()));
    });
}

#[test]
fn an_event_for_an_old_descriptor_does_not_reach_its_successor() {
    let table = Table::default();
    let entries: Vec<_> = (0..1000).map(|_| table.allocate().unwrap()).collect();
    entries.iter().for_each(|(token, desc)| table.release(*token, desc));
    assert_eq!(table.any_in_use(), cfg!(windows));

    for (old, desc) in entries.iter().rev() {
        let (new, same) = table.allocate().unwrap();
        assert!(std::ptr::eq(*desc, same));
        table.deliver(*old, flag::READ_CLOSED, &mut Vec::new());
        table.deliver(new, flag::WRITABLE, &mut Vec::new());
        assert_eq!(desc.readiness.load().flags(), flag::WRITABLE);
    }
}

#[test]
fn shutdown_fails_every_wait_and_leaves_the_methods_harmless() {
    each_form(|poller| {
        let (socket, _peer) = watch(&poller).unwrap();
        let registration = socket.registration();
        let cx = Context::from_waker(Waker::noop());
        assert!(registration.poll_ready(&cx, Direction::Read, flag::READABLE).is_pending());

        let mut ready = Vec::new();
        poller.shutdown(&mut ready);
        assert_eq!(ready.len(), 1);
        registration.clear(registration.snapshot(), u8::MAX);
        assert!(
            registration.waiter().poll_ready(&cx, flag::READABLE).map(|seen| seen.is_err()) == true.into()
        );
        assert!(watch(&poller).is_err());

        poller.poll_blocking(|| NEVER, &mut ready);
        poller.poll_now(0, 1, &mut ready);
        poller.interrupt();
        poller.wake_by(0);
        poller.shutdown(&mut ready);
        assert_eq!(ready.len(), 1);
        socket.deregister().unwrap();
        assert_eq!(poller.has_sources(), cfg!(windows));
    });
}

#[test]
fn every_shard_is_heard_by_the_sleeper_and_by_ps_in_turn() {
    for procs in [None, Some(1), Some(3), Some(64)] {
        let poller = Netpoller::new(64, 64, false).unwrap();
        let mut pairs: Vec<_> = (0..40).map(|_| watch(&poller).unwrap()).collect();
        for (socket, peer) in &mut pairs {
            let cx = Context::from_waker(Waker::noop());
            assert!(socket.registration().poll_ready(&cx, Direction::Read, flag::READABLE).is_pending());
            peer.write_all(b"x").unwrap();
            let mut ready = Vec::new();
            for turn in 0.. {
                match procs {
                    _ if !ready.is_empty() => break,
                    Some(procs) => poller.poll_now(turn, procs, &mut ready),
                    None => poller.poll_blocking(|| NEVER, &mut ready),
                }
            }
            assert_eq!(ready.len(), 1);
        }
    }
}
