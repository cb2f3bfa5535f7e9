//! The same random calls on a thread and in a goroutine give the same results, errors and flags.
//!
//! Each descriptor has a short timeout, so a call that would wait for ever ends. One that is to be ended by its peer has
//! a long one, and a thread makes the peer's move once the caller is surely waiting or about to.

use crate::support::Rng;
use crate::{on_one_thread, pipe, tcp_pair};
use libc::{c_int, c_void};
use socket2::SockRef;
use std::io;
use std::net::{TcpListener, UdpSocket};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::ptr;
use std::sync::atomic::AtomicU32;
use std::thread;
use std::time::{Duration, Instant};

const SHORT: Duration = Duration::from_millis(8);
const LONG: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Tcp,
    Unix,
    Udp,
    UnixDatagram,
    Pipe,
}

/// What a call gave, as text.
fn outcome(result: impl TryInto<i64>) -> String {
    match result.try_into().ok().unwrap() {
        -1 => format!("{}", io::Error::last_os_error()),
        result => result.to_string(),
    }
}

fn set_timeouts(fd: &OwnedFd, timeout: Duration) {
    // A pipe has none.
    _ = SockRef::from(fd).set_read_timeout(Some(timeout));
    _ = SockRef::from(fd).set_write_timeout(Some(timeout));
}

fn poll(fd: c_int, events: i16, timeout: Duration) -> String {
    let mut entries = [libc::pollfd { fd: -1, events, revents: 0 }, libc::pollfd { fd, events, revents: 0 }];
    // SAFETY: there are two.
    let count = unsafe { libc::poll(entries.as_mut_ptr(), 2, timeout.as_millis() as c_int) };
    format!("{} {:#x}", outcome(count), entries[1].revents)
}

fn flags(fd: c_int) -> c_int {
    // SAFETY: this command takes no argument.
    unsafe { libc::fcntl(fd, libc::F_GETFL) }
}

/// One of the ways to read. Gives the bytes too.
fn receive(fd: c_int, way: u64, len: usize, flags: c_int) -> String {
    let mut buf = vec![0_u8; len];
    let start = buf.as_mut_ptr().cast::<c_void>();
    let halves = [(0, len / 2), (len / 2, len - len / 2)];
    let mut parts =
        halves.map(|(from, iov_len)| libc::iovec { iov_base: start.wrapping_byte_add(from), iov_len });
    // SAFETY: each pointer is within the buffer, and zeros are a valid message.
    let result = unsafe {
        let mut message = libc::msghdr { msg_iov: parts.as_mut_ptr(), msg_iovlen: 2, ..std::mem::zeroed() };
        match way {
            0 => libc::read(fd, start, len),
            1 => libc::readv(fd, parts.as_ptr(), 2),
            2 => libc::recv(fd, start, len, flags),
            3 => libc::recvfrom(fd, start, len, flags, ptr::null_mut(), ptr::null_mut()),
            _ => libc::recvmsg(fd, &mut message, flags),
        }
    };
    format!("{} {:x?}", outcome(result), &buf[..result.clamp(0, len.min(8) as isize) as usize])
}

fn send(fd: c_int, way: u64, bytes: &[u8], flags: c_int) -> String {
    let (start, len, (head, tail)) = (bytes.as_ptr().cast(), bytes.len(), bytes.split_at(bytes.len() / 3));
    let mut parts =
        [head, tail].map(|part| libc::iovec { iov_base: part.as_ptr() as _, iov_len: part.len() });
    // SAFETY: as in `receive`. Rust ignores `SIGPIPE`.
    outcome(unsafe {
        let message = libc::msghdr { msg_iov: parts.as_mut_ptr(), msg_iovlen: 2, ..std::mem::zeroed() };
        match way {
            0 => libc::write(fd, start, len),
            1 => libc::writev(fd, parts.as_ptr(), 2),
            2 => libc::send(fd, start, len, flags),
            3 => libc::sendto(fd, start, len, flags, ptr::null(), 0),
            _ => libc::sendmsg(fd, &message, flags),
        }
    })
}

/// Makes `call`, and `answer` on a thread a little later.
fn answered(call: impl FnOnce() -> String, answer: impl FnOnce() + Send) -> String {
    thread::scope(|s| {
        s.spawn(|| {
            thread::sleep(SHORT / 4);
            answer();
        });
        call()
    })
}

fn pair(kind: Kind) -> [OwnedFd; 2] {
    fn owned<T: Into<OwnedFd>>((a, b): (T, T)) -> [OwnedFd; 2] {
        [a.into(), b.into()]
    }
    match kind {
        Kind::Tcp => {
            let (a, b) = tcp_pair();
            [&a, &b].iter().for_each(|end| end.set_nodelay(true).unwrap());
            owned((a, b))
        }
        Kind::Unix => owned(UnixStream::pair().unwrap()),
        Kind::UnixDatagram => owned(UnixDatagram::pair().unwrap()),
        Kind::Pipe => owned(pipe()),
        Kind::Udp => {
            let [a, b] = [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
            a.connect(b.local_addr().unwrap()).and(b.connect(a.local_addr().unwrap())).unwrap();
            owned((a, b))
        }
    }
}

/// A few calls on one pair of descriptors.
fn on_a_pair(rng: &mut Rng, log: &mut Vec<String>) {
    let kind = [Kind::Tcp, Kind::Unix, Kind::Udp, Kind::UnixDatagram, Kind::Pipe][rng.below(5) as usize];
    let mut ends = pair(kind).map(Some);
    for _ in 0..12 {
        let (side, step, way, len) = (
            rng.below(2) as usize,
            rng.below(14),
            rng.below(5),
            (rng.below(320) as usize).saturating_sub(20),
        );
        let bytes: Vec<_> = (0..len).map(|_| rng.below(256) as u8).collect();
        let flag = [0, 0, 0, libc::MSG_PEEK, libc::MSG_DONTWAIT, libc::MSG_WAITALL][rng.below(6) as usize];
        let (Some(end), peer) = (ends[side].take(), ends[1 - side].take()) else { continue };
        let (fd, mut peer, mut end) = (end.as_raw_fd(), peer, Some(end));
        let own = end.as_ref().unwrap();
        set_timeouts(own, SHORT);
        let blocks = flags(fd) & libc::O_NONBLOCK == 0;
        let is_idle = poll(fd, libc::POLLIN, Duration::ZERO).starts_with('0');
        let waits_for_ever = kind == Kind::Pipe && side == 0 && blocks && is_idle;
        let can_be_answered = blocks && is_idle && peer.is_some() && (kind != Kind::Pipe || side == 0);
        let began = Instant::now();
        let result = match step {
            0..3 if !waits_for_ever => receive(fd, way, len, flag),
            3..6 => send(fd, way, &bytes, flag & libc::MSG_DONTWAIT),
            6 => poll(
                fd,
                [libc::POLLIN, libc::POLLOUT, libc::POLLRDHUP, libc::POLLPRI, 0][way as usize],
                SHORT,
            ),
            7 => {
                // Through a duplicate, which shares the flags.
                let twin = own.try_clone().unwrap();
                // SAFETY: this command takes an integer.
                outcome(unsafe { libc::fcntl(twin.as_raw_fd(), libc::F_SETFL, flags(fd) ^ libc::O_NONBLOCK) })
            }
            // SAFETY: it has no preconditions.
            8 if way < 3 => outcome(unsafe { libc::shutdown(fd, way as c_int) }),
            9 if way == 0 && kind != Kind::Udp => format!("{:?}", end.take().map(drop)),
            10 | 11 if can_be_answered => {
                // If the peer cannot write, it closes. That ends a wait on a stream, and a datagram's times out.
                let is_sure = !matches!(kind, Kind::Udp | Kind::UnixDatagram);
                let peer_fd = peer.as_ref().unwrap().as_raw_fd();
                let can_write =
                    is_sure || send(peer_fd, 2, b"?", 0) == "1" && receive(fd, 2, 1, 0).starts_with('1');
                let timeout = if can_write { LONG } else { SHORT };
                set_timeouts(own, timeout);
                let call = || {
                    if step == 10 {
                        receive(fd, way % 2, len + 1, 0)
                    } else {
                        poll(fd, libc::POLLIN, timeout)
                    }
                };
                answered(call, || {
                    if can_write && (is_sure && way == 4 || send(peer_fd, 0, b"late", 0) != "4") {
                        peer = None;
                    }
                })
            }
            12 if matches!(kind, Kind::Tcp | Kind::Unix) => {
                let mark = (1 + len % 3 * 200) as c_int;
                // SAFETY: the option is an integer.
                outcome(unsafe {
                    libc::setsockopt(fd, libc::SOL_SOCKET, libc::SO_RCVLOWAT, (&raw const mark).cast(), 4)
                });
                let result = receive(fd, way, len, 0);
                // SAFETY: as above.
                unsafe {
                    libc::setsockopt(fd, libc::SOL_SOCKET, libc::SO_RCVLOWAT, ptr::from_ref(&1).cast(), 4)
                };
                result
            }
            // More than fits: part is written, and then the time is up.
            13 if kind == Kind::Unix && way >= 2 => {
                let result = send(fd, 2, &vec![7; 1 << 20], 0);
                peer.iter().for_each(|peer| {
                    while receive(peer.as_raw_fd(), 2, 1 << 20, libc::MSG_DONTWAIT)
                        .starts_with(|c| ('1'..='9').contains(&c))
                    {}
                });
                result
            }
            _ => String::new(),
        };
        let timed_out = result.contains("temporarily") && blocks && flag != libc::MSG_DONTWAIT;
        assert!(!timed_out || began.elapsed() >= SHORT / 2, "it has not waited: {result}");
        let flags = end.as_ref().map(|end| flags(end.as_raw_fd()));
        log.push(format!(
            "{kind:?} {side} step {step}/{way} len {len} flag {flag}: {result}, flags {flags:x?}"
        ));
        (ends[side], ends[1 - side]) = (end, peer);
    }
}

/// Connecting and accepting, with or without anyone at the other end.
fn on_a_listener(rng: &mut Rng, log: &mut Vec<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = socket2::SockAddr::from(listener.local_addr().unwrap());
    SockRef::from(&listener).listen(0).unwrap();
    let (listener, mut clients) = (OwnedFd::from(listener), Vec::<OwnedFd>::new());
    set_timeouts(&listener, SHORT);
    let connect = |client: &OwnedFd| {
        // SAFETY: the address is that long.
        let result =
            outcome(unsafe { libc::connect(client.as_raw_fd(), address.as_ptr().cast(), address.len()) });
        format!("{result}, flags {:x}", flags(client.as_raw_fd()))
    };
    let accept = |from: &OwnedFd| {
        // SAFETY: no address is asked for, and the new descriptor is nobody else's.
        unsafe {
            match libc::accept4(from.as_raw_fd(), ptr::null_mut(), ptr::null_mut(), libc::SOCK_CLOEXEC) {
                -1 => outcome(-1),
                fd => format!("flags {:x}", flags(OwnedFd::from_raw_fd(fd).as_raw_fd())),
            }
        }
    };
    for _ in 0..6 {
        let step = rng.below(8);
        let result = match (step, clients.last()) {
            (0..3, _) => {
                // One that is still trying would come in at a time of the kernel's choosing.
                clients.retain(|client| SockRef::from(client).peer_addr().is_ok());
                let client =
                    socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None).unwrap().into();
                set_timeouts(&client, SHORT);
                clients.push(client);
                let client = clients.last().unwrap();
                let result = (connect(client), connect(client));
                clients.retain(|client| SockRef::from(client).peer_addr().is_ok());
                format!("{result:?}")
            }
            (3..6, _) => accept(&listener),
            (6, Some(client)) => accept(client),
            // SAFETY: it has no preconditions.
            (7, _) => outcome(unsafe { libc::shutdown(listener.as_raw_fd(), libc::SHUT_RD) }),
            _ => String::new(),
        };
        log.push(format!("listener step {step}: {result}, flags {:x}", flags(listener.as_raw_fd())));
    }
}

/// Futexes and sleeps, with good and bad arguments.
fn on_no_descriptor(rng: &mut Rng, log: &mut Vec<String>) {
    let word = AtomicU32::new(1);
    let (tv_sec, tv_nsec) =
        [(0, 0), (0, 2_000_000), (0, 1_000_000_000), (-1, 0), (0, -1)][rng.below(5) as usize];
    let time = libc::timespec { tv_sec, tv_nsec };
    let op = [libc::FUTEX_WAIT, libc::FUTEX_WAIT_BITSET, libc::FUTEX_WAKE, libc::FUTEX_WAKE_BITSET]
        [rng.below(4) as usize];
    let (value, bitset, clock) =
        (rng.below(2) as u32, rng.below(3) as u32, [0, 1, 3, 99][rng.below(4) as usize]);
    // SAFETY: the word and the time outlive the calls.
    let results = unsafe {
        let op = op | libc::FUTEX_PRIVATE_FLAG;
        [
            outcome(libc::syscall(
                libc::SYS_futex,
                word.as_ptr(),
                op,
                value,
                &raw const time,
                0_usize,
                bitset,
            )),
            outcome(libc::nanosleep(&time, ptr::null_mut())),
            outcome(libc::clock_nanosleep(clock, value as c_int, &time, ptr::null_mut())),
            outcome(libc::waitpid(1, ptr::null_mut(), 0)),
            receive(-1, rng.below(5), 1, 0),
        ]
    };
    log.push(format!(
        "time {tv_sec}.{tv_nsec} op {op} value {value} bitset {bitset} clock {clock}: {results:?}"
    ));
}

fn play(seed: u64) -> Vec<String> {
    let (mut rng, mut log) = (Rng(seed), Vec::new());
    (0..4).for_each(|_| on_a_pair(&mut rng, &mut log));
    on_a_listener(&mut rng, &mut log);
    (0..4).for_each(|_| on_no_descriptor(&mut rng, &mut log));
    log
}

/// `GMP_TEST_SEEDS` says how many.
#[test]
fn a_goroutine_gets_what_a_thread_gets() {
    // Alone, since another test's child would hold our descriptors open between its fork and its exec.
    crate::support::alone(|| {
        let seeds = std::env::var("GMP_TEST_SEEDS").map_or(96, |count| count.parse().unwrap());
        let compare = |seed| {
            let on_thread = thread::spawn(move || play(seed));
            let (in_goroutine, on_thread) = (on_one_thread(move || play(seed)), on_thread.join().unwrap());
            for (line, (ours, kernels)) in in_goroutine.iter().zip(&on_thread).enumerate() {
                assert_eq!(
                    ours,
                    kernels,
                    "seed {seed}, after {:#?}",
                    &on_thread[line.saturating_sub(12)..line]
                );
            }
            assert_eq!(in_goroutine.len(), on_thread.len());
        };
        thread::scope(|s| {
            (0..8).for_each(|first| _ = s.spawn(move || (first..seeds).step_by(8).for_each(compare)))
        });
    });
}
