//! Each kind of blocking call parks. On one thread, one that blocked would keep its partner from ever running.

use crate::{calls_park, on_four_procs, on_one_thread, pipe, tcp_pair};
use gmp::Wait;
use std::ffi::CString;
use std::fs::File;
use std::io::{ErrorKind, IoSlice, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream, UdpSocket};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{UnixDatagram, UnixListener, UnixStream};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Condvar, Mutex, Once, RwLock, mpsc};
use std::thread;
use std::time::{Duration, Instant};

const MOMENT: Duration = Duration::from_millis(20);

/// Runs both to their ends. The first begins first.
fn together(first: impl FnOnce() + Send, second: impl FnOnce() + Send) {
    gmp::scope(|s| {
        s.go(first);
        s.go(second);
    });
}

/// Far more than a buffer holds, in a pattern that shows any byte out of place.
fn flood() -> Vec<u8> {
    (0..6_000_000_u32).map(|n| (n % 251) as u8).collect()
}

/// One write moves it all, and reads wait for it.
fn pour(mut reader: impl Read + Send, mut writer: impl Write + Send) {
    let (sent, mut received) = (&flood(), Vec::new());
    together(
        || _ = reader.read_to_end(&mut received).unwrap(),
        move || {
            let (head, rest) = sent.split_at(1_000_003);
            assert_eq!(writer.write(head).unwrap(), head.len());
            let parts = [&rest[..7], &[], &rest[7..3_000_001], &rest[3_000_001..]].map(IoSlice::new);
            assert_eq!(writer.write_vectored(&parts).unwrap(), rest.len());
        },
    );
    assert!(received == *sent);
}

#[test]
fn streams_and_pipes() {
    on_one_thread(|| {
        let (reader, writer) = tcp_pair();
        pour(reader, writer);
        let (reader, writer) = UnixStream::pair().unwrap();
        pour(reader, writer);
        let (reader, writer) = pipe();
        pour(reader, writer);
    });
}

#[test]
fn a_pipe_with_a_name() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("fifo");
    let name = CString::new(path.as_os_str().as_bytes()).unwrap();
    // SAFETY: it is a C string.
    assert_eq!(unsafe { libc::mkfifo(name.as_ptr(), 0o600) }, 0);
    let (reader, writer) = thread::scope(|s| {
        let reader = s.spawn(|| File::open(&path).unwrap());
        (File::create(&path).map(|writer| (reader.join().unwrap(), writer))).unwrap()
    });
    on_one_thread(|| pour(reader, writer));
}

#[test]
fn many_goroutines_accept_from_one_listener() {
    let accept_all = || {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        gmp::scope(|s| {
            for _ in 0..50 {
                let listener = listener.try_clone().unwrap();
                s.go(move || listener.accept().unwrap().0.write_all(b"!").unwrap());
            }
            for _ in 0..50 {
                s.go(|| TcpStream::connect(address).unwrap().read_exact(&mut [0]).unwrap());
            }
        });
    };
    on_one_thread(accept_all);
    on_four_procs(accept_all);
}

#[test]
fn connecting_to_a_full_backlog() {
    on_one_thread(|| {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("socket");
        let (unix, tcp) = (UnixListener::bind(&path).unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
        socket2::SockRef::from(&unix).listen(0).unwrap();
        socket2::SockRef::from(&tcp).listen(0).unwrap();
        together(
            || (0..4).for_each(|_| drop(UnixStream::connect(&path).unwrap())),
            || (0..4).for_each(|_| drop(unix.accept().unwrap())),
        );
        // The kernel drops the second SYN, and sends it again after a second.
        let (address, _first) =
            (tcp.local_addr().unwrap(), TcpStream::connect(tcp.local_addr().unwrap()).unwrap());
        assert_eq!(TcpStream::connect_timeout(&address, MOMENT).unwrap_err().kind(), ErrorKind::TimedOut);
        together(
            || drop(TcpStream::connect(address).unwrap()),
            || (0..2).for_each(|_| drop(tcp.accept().unwrap())),
        );
    });
}

#[test]
fn datagrams() {
    on_one_thread(|| {
        let [a, b] = [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
        together(
            || assert_eq!(a.recv_from(&mut [0; 9]).unwrap(), (4, b.local_addr().unwrap())),
            || _ = b.send_to(b"ping", a.local_addr().unwrap()).unwrap(),
        );
        a.connect(b.local_addr().unwrap()).unwrap();
        let shut_down = || socket2::SockRef::from(&a).shutdown(Shutdown::Read).unwrap();
        together(|| assert_eq!(a.recv(&mut [0; 9]).unwrap(), 0), shut_down);

        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("socket");
        let (server, client) = (UnixDatagram::bind(&path).unwrap(), UnixDatagram::unbound().unwrap());
        together(
            || (0..1000).for_each(|_| _ = client.send_to(b"x", &path).unwrap()),
            || (0..1000).for_each(|_| _ = server.recv(&mut [0]).unwrap()),
        );
    });
}

#[test]
fn timeouts_are_never_early() {
    on_one_thread(|| {
        let takes_a_moment = |what: &str, wait: &mut dyn FnMut()| {
            let (began, other) = (Instant::now(), gmp::go(|| ()));
            wait();
            assert!(began.elapsed() >= MOMENT, "{what}");
            assert!(other.is_finished() || !calls_park(), "{what} has held the thread");
        };
        let (mut stream, _peer) = tcp_pair();
        stream.set_read_timeout(Some(MOMENT)).unwrap();
        takes_a_moment("read", &mut || {
            assert_eq!(stream.read(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock)
        });
        takes_a_moment("sleep", &mut || thread::sleep(MOMENT));
        let (_tx, rx) = mpsc::channel::<()>();
        takes_a_moment("recv", &mut || {
            assert_eq!(rx.recv_timeout(MOMENT), Err(mpsc::RecvTimeoutError::Timeout))
        });
        let (mutex, never) = (Mutex::new(()), Condvar::new());
        takes_a_moment("wait", &mut || {
            assert!(
                never.wait_timeout_while(mutex.lock().unwrap(), MOMENT, |()| true).unwrap().1.timed_out()
            );
        });
    });
}

#[test]
fn a_child_and_its_pipes() {
    on_one_thread(|| {
        let mut child = Command::new("cat").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut input, mut output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        gmp::scope(|s| {
            s.go(|| assert!(child.wait().unwrap().success()));
            s.go(|| assert_eq!(output.read_to_end(&mut Vec::new()).unwrap(), 6_000_000));
            s.go(move || input.write_all(&flood()).unwrap());
        });

        let (reader, mut writer) = pipe();
        together(
            || {
                let output = Command::new("sh")
                    .args(["-c", "cat; echo no >&2; exit 3"])
                    .stdin(reader)
                    .output()
                    .unwrap();
                assert_eq!(
                    (output.status.code(), &*output.stdout, &*output.stderr),
                    (Some(3), &b"yes"[..], &b"no\n"[..])
                );
            },
            move || writer.write_all(b"yes").unwrap(),
        );
    });
}

#[test]
fn all_that_rests_on_a_futex() {
    on_one_thread(|| {
        let (mutex, rwlock, once, barrier) = (Mutex::new(0), RwLock::new(0), Once::new(), Barrier::new(20));
        let (changed, (tx, rx)) = (Condvar::new(), mpsc::sync_channel(0));
        gmp::scope(|s| {
            for _ in 0..20 {
                s.go(|| {
                    once.call_once(|| thread::sleep(MOMENT));
                    barrier.wait();
                    let mut count = mutex.lock().unwrap();
                    thread::yield_now();
                    *count += 1;
                    changed.notify_all();
                    drop(changed.wait_while(count, |count| *count < 20));
                    let mut written = rwlock.write().unwrap();
                    thread::yield_now();
                    *written += 1;
                    drop(written);
                    tx.send(*rwlock.read().unwrap()).unwrap();
                });
            }
            assert_eq!(rx.iter().take(20).max(), Some(20));
        });

        let (main, flag) = (thread::current(), AtomicBool::new(false));
        gmp::scope(|s| {
            s.go(|| {
                while !flag.load(SeqCst) {
                    thread::yield_now();
                }
                main.unpark();
            });
            flag.store(true, SeqCst);
            thread::park();
        });
    });
}

#[test]
fn goroutines_futures_and_threads_share_locks() {
    const EACH: usize = 3000;
    on_four_procs(|| {
        // Each takes its turn in a ring, so that any lost wake stops them all.
        let ring = Arc::new((Mutex::new(0), Condvar::new()));
        let player = |seat: usize| {
            let ring = ring.clone();
            move || {
                for _ in 0..EACH {
                    let is_other = |turn: &mut usize| *turn % 5 != seat;
                    let mut turn = ring.0.lock().unwrap();
                    while is_other(&mut turn) {
                        turn = match seat {
                            0 => ring.1.wait_timeout(turn, Duration::from_micros(30)).unwrap().0,
                            _ => ring.1.wait(turn).unwrap(),
                        };
                    }
                    *turn += 1;
                    ring.1.notify_all();
                }
            }
        };
        let (in_future, in_poll) = (player(2), player(3));
        let tasks = [
            gmp::go(player(0)),
            gmp::go(player(1)),
            gmp::spawn(async move { in_future() }),
            gmp::go(move || async { in_poll() }.wait()),
        ];
        let thread = thread::spawn(player(4));
        tasks.into_iter().for_each(|task| task.wait().unwrap());
        thread.join().unwrap();
        assert_eq!(*ring.0.lock().unwrap(), 5 * EACH);
    });
}

#[test]
fn another_executor_runs_in_a_goroutine() {
    on_one_thread(|| {
        let (tx, rx) = gmp::chan::bounded(0);
        together(
            || assert_eq!(futures::executor::block_on(rx.recv()), Ok(1)),
            || futures::executor::block_on(tx.send(1)).unwrap(),
        );
    });
}

mod scale {
    use super::*;

    #[test]
    fn ten_thousand_that_block_take_a_few_threads() {
        const COUNT: usize = 10_000;
        let most = on_four_procs(|| {
            let (barrier, most) = (Barrier::new(COUNT), AtomicUsize::new(0));
            gmp::scope(|s| {
                for _ in 0..COUNT {
                    s.go(|| {
                        thread::sleep(MOMENT);
                        if barrier.wait().is_leader() {
                            most.store(gmp::debug::stats().threads, SeqCst);
                        }
                    });
                }
            });
            most.into_inner()
        });
        assert!(most < 100, "{most} threads");
    }
}
