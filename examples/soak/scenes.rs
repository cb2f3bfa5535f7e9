//! Small programs with one right outcome. None needs hand-off in order to finish, and none has a
//! timeout that would cover for a lost wake-up in every round.

use super::actor::{Actor, Dice, Planned, compute, planned_panic, sum};
use super::blocking_scenes;
use super::ledger::Token;
use futures::FutureExt;
use gmp::context::Context;
use gmp::io::{AsyncReadExt, AsyncWriteExt};
use gmp::net::{TcpListener, TcpStream};
use gmp::sync::{Barrier, Mutex, Notify, RwLock, Semaphore, WaitGroup, broadcast, mpsc, oneshot, watch};
use gmp::time::{self, Duration, Instant, sleep, timeout};
use gmp::{Wait, chan, task};
use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub fn any(mut dice: Dice) -> Actor<()> {
    match dice.below(16) {
        0 => go_channel(dice).boxed(),
        1 => tokio_channel(dice).boxed(),
        2 if !dice.futures_only => go_select(dice).boxed(),
        2 | 3 => tokio_select(dice).boxed(),
        4 => locks(dice).boxed(),
        5 => announcements(dice).boxed(),
        6 => timers(dice).boxed(),
        7 => sockets(dice).boxed(),
        8 => aborts(dice).boxed(),
        9 => panics(dice).boxed(),
        10 => hogs(dice).boxed(),
        11 => family(dice, 3),
        12..15 if !dice.futures_only => blocking_scenes::any(dice),
        _ => resizes(dice).boxed(),
    }
}

fn any_chan(dice: &mut Dice) -> (chan::Sender<Token>, chan::Receiver<Token>) {
    if dice.one_in(5) { chan::unbounded() } else { chan::bounded(dice.size(8) - 1) }
}

/// Gives the number of tokens that it sent.
fn producers(dice: &mut Dice, tx: chan::Sender<Token>) -> Actor<usize> {
    let count = dice.size(4);
    let crowd = dice.crowd(count, |mut dice| {
        let tx = tx.clone();
        async move {
            let count = dice.size(200);
            for _ in 0..count {
                tx.send(Token::issue()).await.unwrap();
                dice.pause().await;
            }
            count
        }
    });
    crowd.map(sum).boxed()
}

/// Gives the number of tokens that it received. Some of its receives are cancelled.
fn consumers(dice: &mut Dice, rx: chan::Receiver<Token>) -> Actor<usize> {
    let count = dice.size(4);
    let crowd = dice.crowd(count, |mut dice| {
        let rx = rx.clone();
        async move {
            let (mut received, impatient) = (0, dice.one_in(3));
            loop {
                let patience = if impatient { dice.micros(2_000) } else { Duration::MAX };
                match timeout(patience, rx.recv()).await {
                    Ok(Ok(token)) => token.receive(),
                    Ok(Err(_)) => return received,
                    Err(_) => continue,
                }
                received += 1;
                dice.pause().await;
            }
        }
    });
    crowd.map(sum).boxed()
}

async fn go_channel(mut dice: Dice) {
    let (tx, rx) = any_chan(&mut dice);
    let (sent, received) = (producers(&mut dice, tx), consumers(&mut dice, rx));
    assert_eq!(sent.await, received.await);
}

/// Requests, which keep their sender's order, and replies.
async fn tokio_channel(mut dice: Dice) {
    let (tx, mut rx) = mpsc::channel::<(usize, Token, oneshot::Sender<Token>)>(dice.size(16));
    let mut last_serials = vec![None; dice.size(6)];
    let mut ids = 0..;
    let clients = dice.crowd(last_serials.len(), |mut dice| {
        let (tx, id) = (tx.clone(), ids.next().unwrap());
        async move {
            let count = dice.size(200);
            for _ in 0..count {
                let (reply, has_reply) = oneshot::channel();
                tx.send((id, Token::issue(), reply)).await.unwrap();
                if !dice.one_in(3) {
                    has_reply.await.unwrap().receive();
                }
            }
            count
        }
    });
    drop(tx);
    let server = dice.start(|mut dice| async move {
        let mut served = 0;
        while let Some((id, token, reply)) = rx.recv().await {
            assert!(last_serials[id].replace(token.serial()) < Some(token.serial()), "out of order");
            dice.pause().await;
            drop(reply.send(token));
            served += 1;
        }
        served
    });
    assert_eq!(sum(clients.await), server.await);
}

/// Selects that send meet selects that receive, and plain receivers.
async fn go_select(mut dice: Dice) {
    let ((left_tx, left), (right_tx, right)) = (any_chan(&mut dice), any_chan(&mut dice));
    let (sent, received) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let group = WaitGroup::new();
    for _ in 0..dice.size(4) {
        let (left_tx, right_tx, sent, mut own) =
            (left_tx.clone(), right_tx.clone(), sent.clone(), dice.fork());
        group.go(move || {
            let (mut to_left, mut to_right) = (None, None);
            for _ in 0..own.size(200) {
                to_left.get_or_insert_with(Token::issue);
                to_right.get_or_insert_with(Token::issue);
                chan::select! {
                    Ok(()) = left_tx.send_from(&mut to_left) => {}
                    Ok(()) = right_tx.send_from(&mut to_right) => {}
                    () = sleep(own.micros(200)), if own.one_in(4) => continue,
                }
                sent.fetch_add(1, Relaxed);
                own.pause().wait();
            }
        });
        let (left, right, received, mut own) = (left.clone(), right.clone(), received.clone(), dice.fork());
        group.go(move || {
            loop {
                chan::select! {
                    Ok(token) = left.recv() => token.receive(),
                    Ok(token) = right.recv() => token.receive(),
                    else => break,
                }
                received.fetch_add(1, Relaxed);
                own.pause().wait();
            }
        });
    }
    drop((left_tx, right_tx));
    let plainly_received = consumers(&mut dice, left).await;
    group.finished().await;
    assert_eq!(sent.load(Relaxed), received.load(Relaxed) + plainly_received);
}

/// Merges two channels into a third, and so cancels a receive each time.
async fn tokio_select(mut dice: Dice) {
    let ((left_tx, left), (right_tx, right)) = (any_chan(&mut dice), any_chan(&mut dice));
    let (left_sent, right_sent) = (producers(&mut dice, left_tx), producers(&mut dice, right_tx));
    let (merged_tx, mut merged) = mpsc::unbounded_channel();
    let count = dice.size(3);
    let mergers = dice.crowd(count, |mut dice| {
        let (left, right, merged_tx) = (left.clone(), right.clone(), merged_tx.clone());
        async move {
            loop {
                gmp::select! {
                    Ok(token) = left.recv() => merged_tx.send(token).unwrap(),
                    Ok(token) = right.recv() => merged_tx.send(token).unwrap(),
                    () = sleep(dice.micros(200)), if dice.one_in(4) => dice.pause().await,
                    else => break,
                }
            }
        }
    });
    drop(merged_tx);
    let mut received = 0;
    while let Some(token) = merged.recv().await {
        token.receive();
        received += 1;
    }
    mergers.await;
    assert_eq!(left_sent.await + right_sent.await, received);
}

async fn locks(mut dice: Dice) {
    let (count, permits) = (dice.size(8), dice.size(3));
    let locks = (Mutex::new(0), RwLock::new((0, 0)), Semaphore::new(permits), AtomicUsize::new(0));
    let shared = Arc::new((locks, std::sync::Mutex::new(())));
    let increments = dice.crowd(count, |mut dice| {
        let shared = shared.clone();
        async move {
            let ((mutex, pair, semaphore, inside), std_mutex) = &*shared;
            let mut increments = 0;
            for _ in 0..dice.size(100) {
                match dice.below(6) {
                    0 => {
                        let mut total = mutex.lock().await;
                        let before = *total;
                        dice.pause().await;
                        (*total, increments) = (before + 1, increments + 1);
                    }
                    1 => drop(timeout(dice.micros(100), mutex.lock()).await),
                    2 => {
                        let mut pair = pair.write().await;
                        pair.0 += 1;
                        dice.pause().await;
                        pair.1 += 1;
                    }
                    3 => assert!(matches!(*pair.read().await, (a, b) if a == b), "read during a write"),
                    4 => {
                        let _permit = semaphore.acquire().await.unwrap();
                        assert!(inside.fetch_add(1, Relaxed) < permits, "too many permits");
                        dice.pause().await;
                        inside.fetch_sub(1, Relaxed);
                    }
                    _ => {
                        let _guard = std_mutex.lock().unwrap();
                        compute(dice.micros(100));
                    }
                }
            }
            increments
        }
    });
    assert_eq!(sum(increments.await), *shared.0.0.lock().await);
}

/// One task leads the others through numbered steps, by each means of waking many.
async fn announcements(mut dice: Dice) {
    let (count, steps) = (dice.size(8), dice.size(30));
    let (latest, each) = (watch::Sender::new(0), broadcast::Sender::new(2));
    let (shared, context) = (Arc::new((Barrier::new(count), Notify::new())), Context::new());
    let followers = dice.crowd(count, |mut dice| {
        let (mut latest, mut each) = (latest.subscribe(), each.subscribe());
        let (shared, context) = (shared.clone(), context.child());
        async move {
            for step in 1..=steps {
                latest.wait_for(|&latest| latest == step).await.unwrap();
                assert_eq!(each.recv().await, Ok(step));
                dice.pause().await;
                if shared.0.wait().await.is_leader() {
                    shared.1.notify_one();
                }
            }
            context.done().await;
        }
    });
    for step in 1..=steps {
        latest.send(step).unwrap();
        each.send(step).unwrap();
        shared.1.notified().await;
    }
    context.cancel();
    followers.await;
}

async fn timers(mut dice: Dice) {
    let count = dice.size(16);
    let sleepers = dice.crowd(count, |mut dice| async move {
        let mut reused = pin!(sleep(Duration::from_secs(3600)));
        for _ in 0..dice.size(10) {
            let deadline = Instant::now() + dice.micros(2_000);
            match dice.below(5) {
                0 => time::sleep_until(deadline).await,
                1 => assert!(time::timeout_at(deadline, pending::<()>()).await.is_err()),
                2 => drop(time::interval_at(deadline, Duration::from_secs(1)).tick().await),
                3 => {
                    // Armed here, and awaited by another task.
                    let mut timer = Box::pin(time::sleep_until(deadline));
                    if futures::poll!(&mut timer).is_pending() {
                        dice.start(|_| timer).await;
                    }
                }
                _ => {
                    reused.as_mut().reset(deadline + Duration::from_secs(3600));
                    assert!(futures::poll!(&mut reused).is_pending());
                    dice.pause().await;
                    reused.as_mut().reset(deadline);
                    reused.as_mut().await;
                }
            }
            assert!(Instant::now() >= deadline, "a timer fired early");
        }
    });
    sleepers.await;
}

/// Echoes on loopback, with each direction of each client in a task of its own.
async fn sockets(mut dice: Dice) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, count) = (listener.local_addr().unwrap(), dice.size(4));
    let clients = dice.crowd(count, |mut dice| async move {
        let sent: Vec<u8> = (0..dice.size(1 << 18)).map(|i| (i % 251) as u8).collect();
        let stream = TcpStream::connect(address).await.unwrap();
        stream.set_nodelay(true).unwrap();
        let ((mut reader, mut writer), copy) = (stream.into_split(), sent.clone());
        let writer = dice.start(|mut dice| async move {
            for chunk in copy.chunks(copy.len().div_ceil(dice.size(50))) {
                writer.write_all(chunk).await.unwrap();
                dice.pause().await;
            }
        });
        let mut echoed = Vec::new();
        reader.read_to_end(&mut echoed).await.unwrap();
        writer.await;
        assert!(echoed == sent, "sent {} bytes, and {} others came back", sent.len(), echoed.len());
    });
    let mut servers = Vec::new();
    for _ in 0..count {
        let (mut stream, _) = listener.accept().await.unwrap();
        stream.set_nodelay(true).unwrap();
        servers.push(dice.start(|_| async move {
            let (mut reader, mut writer) = stream.split();
            gmp::io::copy(&mut reader, &mut writer).await.unwrap();
        }));
    }
    futures::future::join_all(servers).await;
    clients.await;
}

/// Aborts race with the start, the polls, the end and the joining of their tasks.
async fn aborts(mut dice: Dice) {
    for _ in 0..dice.size(30) {
        let (token, mut own, endless) = (Token::issue(), dice.fork(), dice.one_in(2));
        let victim = if dice.futures_only || !dice.one_in(3) {
            gmp::spawn(async move {
                for _ in 0..own.size(20) {
                    task::yield_now().await;
                }
                if endless {
                    sleep(Duration::MAX).await;
                }
                token
            })
        } else {
            gmp::go(move || own.pause().map(|()| token).wait())
        };
        let abort = victim.abort_handle();
        let aborter = dice.start(|mut dice| async move {
            dice.pause().await;
            abort.abort();
        });
        if dice.one_in(4) && dice.futures_only {
            drop(victim);
        } else {
            victim.await.map_or_else(|error| assert!(error.is_cancelled()), Token::receive);
        }
        aborter.await;
    }
}

/// A panic reaches the handle, and frees the lock that its task held.
async fn panics(mut dice: Dice) {
    let mutex = Arc::new(Mutex::new(()));
    let mut tasks = Vec::new();
    for _ in 0..dice.size(8) {
        let (token, mutex, mut own) = (Token::issue(), mutex.clone(), dice.fork());
        let script = async move {
            let _held = (token, mutex.lock().await);
            own.pause().await;
            planned_panic()
        };
        tasks.push(match dice.below(if dice.futures_only { 1 } else { 3 }) {
            0 => gmp::spawn(script),
            1 => gmp::go(|| script.wait()),
            _ => task::spawn_blocking(|| script.wait()),
        });
    }
    for task in tasks {
        let outcome: Result<(), _> = task.await;
        assert!(outcome.unwrap_err().into_panic().is::<Planned>());
    }
}

/// Tasks spawn and wake just as sysmon takes their Ps.
async fn hogs(mut dice: Dice) {
    let count = dice.size(6);
    let hogs = dice.crowd(count, |mut dice| async move {
        for _ in 0..dice.size(4) {
            let (tx, rx) = oneshot::channel();
            let waiter = dice.start(|_| rx);
            match dice.below(3) {
                0 => std::thread::sleep(dice.micros(3_000)),
                1 => compute(dice.micros(4_000)),
                _ => task::spawn_blocking(|| ()).await.unwrap(),
            }
            tx.send(Token::issue()).unwrap();
            // Waiting inside a future is legal too, but nothing would end it at shutdown.
            let reply = if !dice.futures_only && dice.one_in(2) { waiter.wait() } else { waiter.await };
            reply.unwrap().receive();
        }
    });
    hogs.await;
}

/// A tree of tasks, whose leaves sometimes come in a burst that overflows a P's queue.
fn family(mut dice: Dice, depth: u32) -> Actor<()> {
    Box::pin(async move {
        if depth > 0 {
            let count = dice.size(4);
            dice.crowd(count, |dice| family(dice, depth - 1)).await;
        } else if dice.one_in(8) {
            let burst: Vec<_> = (0..dice.size(1_500)).map(|_| gmp::spawn(async { Token::issue() })).collect();
            for task in burst {
                task.await.unwrap().receive();
            }
        }
    })
}

/// Plays another scene while the number of Ps changes.
async fn resizes(mut dice: Dice) {
    let scene = gmp::spawn(any(dice.fork()));
    for _ in 0..dice.size(30) {
        gmp::set_max_procs(dice.size(64));
        sleep(dice.micros(1_000)).await;
    }
    scene.await.unwrap();
}
