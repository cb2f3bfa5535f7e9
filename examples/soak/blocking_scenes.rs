//! Scenes written with the blocking calls of `std`, which goroutines share with threads, jobs and futures.

use super::actor::{Actor, Dice, sum};
use super::ledger::Token;
use futures::FutureExt;
use futures::future::join_all;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Barrier, Condvar, Mutex, OnceLock, RwLock};
use std::thread;
use std::time::{Duration, Instant};

pub fn any(mut dice: Dice) -> Actor<()> {
    match dice.below(5) {
        0 => channel(dice).boxed(),
        1 => turns(dice).boxed(),
        2 => locks(dice).boxed(),
        3 => timeouts(dice).boxed(),
        _ => sockets(dice).boxed(),
    }
}

/// Starts `count` tasks, each with its number and a share in `shared`.
fn crowd<S, T>(
    dice: &mut Dice,
    count: usize,
    shared: &Arc<S>,
    script: fn(Dice, usize, &S) -> T,
) -> Actor<Vec<T>>
where
    S: Send + Sync + 'static,
    T: Send + 'static,
{
    let start = |number| {
        let shared = shared.clone();
        dice.start_blocking(move |dice| script(dice, number, &shared))
    };
    join_all((0..count).map(start)).boxed()
}

/// Some of the receives time out just as their message comes.
async fn channel(mut dice: Dice) {
    let ((tx, rx), count) = (mpsc::sync_channel(dice.size(8) - 1), dice.size(6));
    let sent = crowd(&mut dice, count, &Arc::new(tx), |mut dice, _, tx| {
        let count = dice.size(200);
        for _ in 0..count {
            tx.send(Token::issue()).unwrap();
            dice.pause_in_std();
        }
        count
    });
    let received = dice.start_blocking(move |mut dice| {
        let (mut received, impatient) = (0, dice.one_in(3));
        loop {
            match rx.recv_timeout(if impatient { dice.micros(500) } else { Duration::MAX }) {
                Ok(token) => token.receive(),
                Err(RecvTimeoutError::Timeout) => continue,
                Err(RecvTimeoutError::Disconnected) => return received,
            }
            received += 1;
            dice.pause_in_std();
        }
    });
    assert_eq!(sum(sent.await), received.await);
}

/// In each lap the tasks take turns in the order of their numbers, and then meet.
async fn turns(mut dice: Dice) {
    let (count, laps) = (dice.size(12), dice.size(20));
    let shared = Arc::new((count, laps, Mutex::new(0), Condvar::new(), Barrier::new(count)));
    let leads = crowd(&mut dice, count, &shared, |mut dice, number, (count, laps, turn, passed, barrier)| {
        let leads = |lap: &usize| {
            *passed.wait_while(turn.lock().unwrap(), |turn| *turn != lap * count + number).unwrap() += 1;
            passed.notify_all();
            dice.pause_in_std();
            barrier.wait().is_leader()
        };
        (0..*laps).filter(leads).count()
    });
    assert_eq!(sum(leads.await), laps);
}

/// Their holders fall behind, so the others wait.
async fn locks(mut dice: Dice) {
    let (count, shared) = (dice.size(12), Arc::new((Mutex::new(0), RwLock::new((0, 0)), OnceLock::new())));
    let increments = crowd(&mut dice, count, &shared, |mut dice, _, (mutex, pair, once)| {
        once.get_or_init(|| {
            thread::sleep(dice.micros(500));
            Token::issue()
        });
        let mut increments = 0;
        for _ in 0..dice.size(200) {
            match dice.below(3) {
                0 => {
                    let mut total = mutex.lock().unwrap();
                    let before = *total;
                    dice.pause_in_std();
                    (*total, increments) = (before + 1, increments + 1);
                }
                1 => {
                    let mut pair = pair.write().unwrap();
                    pair.0 += 1;
                    dice.pause_in_std();
                    pair.1 += 1;
                }
                _ => {
                    let pair = pair.read().unwrap();
                    dice.pause_in_std();
                    assert_eq!(pair.0, pair.1, "read during a write");
                }
            }
        }
        increments
    });
    assert_eq!(sum(increments.await), *shared.0.lock().unwrap());
}

async fn timeouts(mut dice: Dice) {
    let (count, shared) = (dice.size(16), Arc::new((Mutex::new(()), Condvar::new())));
    let sleepers = crowd(&mut dice, count, &shared, |mut dice, _, (mutex, condvar)| {
        for _ in 0..dice.size(10) {
            let (start, length) = (Instant::now(), dice.micros(2_000));
            if dice.one_in(2) {
                thread::sleep(length);
            } else {
                // These wakes race with the others' timeouts.
                condvar.notify_one();
                drop(condvar.wait_timeout_while(mutex.lock().unwrap(), length, |()| true));
            }
            assert!(start.elapsed() >= length, "a wait ended early");
        }
    });
    sleepers.await;
}

/// Echoes on loopback. Other scenes meanwhile use the numbers of the descriptors that this one closes.
async fn sockets(mut dice: Dice) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, count) = (Arc::new(listener.local_addr().unwrap()), dice.size(4));
    let servers = dice.start_blocking(move |mut dice| {
        let serve = |stream: io::Result<TcpStream>| {
            let stream = stream.unwrap();
            stream.set_nodelay(true).unwrap();
            dice.start_blocking(move |_| io::copy(&mut &stream, &mut &stream).unwrap())
        };
        listener.incoming().take(count).map(serve).collect::<Vec<_>>()
    });
    let writers = crowd(&mut dice, count, &address, |mut dice, _, address| {
        let sent: Vec<u8> = (0..dice.size(1 << 20)).map(|i| (i % 251) as u8).collect();
        let stream = TcpStream::connect(address).unwrap();
        stream.set_nodelay(true).unwrap();
        let (mut writer, copy) = (stream.try_clone().unwrap(), sent.clone());
        let writer = dice.start_blocking(move |mut dice| {
            for chunk in copy.chunks(copy.len().div_ceil(dice.size(50))) {
                writer.write_all(chunk).unwrap();
                dice.pause_in_std();
            }
            writer.shutdown(Shutdown::Write).unwrap();
        });
        let patience = dice.one_in(3).then(|| Duration::from_micros(dice.size(500) as u64));
        let echoed = read_all(&stream, patience);
        assert!(echoed == sent, "sent {} bytes, and {} others came back", sent.len(), echoed.len());
        writer
    });
    join_all(writers.await).await;
    join_all(servers.await).await;
}

fn read_all(mut stream: &TcpStream, patience: Option<Duration>) -> Vec<u8> {
    stream.set_read_timeout(patience).unwrap();
    let mut bytes = Vec::new();
    while let Err(error) = stream.read_to_end(&mut bytes) {
        assert!(
            patience.is_some() && matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut),
            "{error}"
        );
    }
    bytes
}
