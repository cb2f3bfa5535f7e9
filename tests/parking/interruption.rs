//! Contexts and a graceful shutdown end parked calls. With a thread for each goroutine, the kernel has them.

use crate::support::{alone, descriptors};
use crate::{on_one_thread, parked, pipe, tcp_pair};
use gmp::Wait;
use gmp::context::Context;
use gmp::runtime::Runtime;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

#[test]
fn another_goroutine_shuts_down_a_connection_that_one_is_reading() {
    on_one_thread(|| {
        let (stream, _peer) = tcp_pair();
        gmp::scope(|s| {
            s.go(|| assert_eq!((&stream).read(&mut [0]).unwrap(), 0));
            s.go(|| stream.shutdown(Shutdown::Both).unwrap());
        });
    });
}

mod when_calls_park {
    use super::*;

    /// Each waits for ever, on sockets of its own.
    const CALLS: [fn() -> io::Result<()>; 5] = [
        || {
            let (mut stream, _peer) = tcp_pair();
            stream.read_exact(&mut [0])
        },
        || {
            let (mut stream, _peer) = tcp_pair();
            io::copy(&mut io::repeat(0), &mut stream).map(drop)
        },
        || TcpListener::bind("127.0.0.1:0")?.accept().map(drop),
        || {
            let listener = TcpListener::bind("127.0.0.1:0")?;
            socket2::SockRef::from(&listener).listen(0)?;
            let _first = TcpStream::connect(listener.local_addr()?)?;
            TcpStream::connect(listener.local_addr()?).map(drop)
        },
        || {
            let (stream, _peer) = tcp_pair();
            let mut entry = libc::pollfd { fd: stream.as_raw_fd(), events: libc::POLLIN, revents: 0 };
            // SAFETY: it is one entry.
            assert_eq!(unsafe { libc::poll(&mut entry, 1, -1) }, -1);
            Err(io::Error::last_os_error())
        },
    ];

    #[test]
    fn a_context_ends_each_socket_call() {
        on_one_thread(|| {
            for call in CALLS {
                let ctx = Context::new();
                let child = ctx.child();
                let caller = gmp::go(move || child.within(call));
                assert_eq!(parked(&caller), "IO wait");
                ctx.cancel();
                assert_eq!(caller.wait().unwrap().unwrap_err().raw_os_error(), Some(libc::ECANCELED));

                let brief = || Context::new().with_timeout(Duration::from_millis(50));
                assert_eq!(brief().within(call).unwrap_err().kind(), ErrorKind::TimedOut);
                let nested = brief().run(async { call() }).wait();
                assert_eq!(
                    nested.map_err(io::Error::from).and_then(|inner| inner).unwrap_err().kind(),
                    ErrorKind::TimedOut
                );
            }
        });
    }

    #[test]
    fn a_call_under_an_ended_context_moves_nothing() {
        on_one_thread(|| {
            let ((mut stream, mut peer), ctx) = (tcp_pair(), Context::new());
            peer.write_all(b"kept").unwrap();
            ctx.cancel();
            assert!(ctx.within(|| stream.read(&mut [0; 9])).is_err());
            assert_eq!(stream.read(&mut [0; 9]).unwrap(), 4);
            // `std` would panic if its pipes failed.
            assert_eq!(ctx.within(|| Command::new("echo").output()).unwrap().stdout, b"\n");
        });
    }

    #[test]
    fn runtimes_that_shut_down_gracefully_leave_no_descriptor() {
        alone(|| {
            let round = || {
                let (runtime, alive) = (Runtime::new().unwrap(), Arc::new(()));
                let read_pipe = || {
                    let (mut reader, _writer) = pipe();
                    reader.read_exact(&mut [0])
                };
                let wait_for_child = || {
                    let mut child = Command::new("cat").stdin(Stdio::piped()).spawn()?;
                    let _input = child.stdin.take();
                    child.wait().map(drop)
                };
                let calls = CALLS.into_iter().chain([read_pipe, wait_for_child]).map(|call| {
                    let alive = alive.clone();
                    runtime.go(move || (call(), drop(alive)).0)
                });
                let callers: Vec<_> = calls.collect();
                callers.iter().for_each(|caller| _ = parked(caller));
                let left = runtime.shutdown_gracefully(Duration::from_secs(60));
                assert!(left.tasks().is_empty(), "{left}");
                assert_eq!(Arc::strong_count(&alive), 1);
                for caller in callers {
                    assert_eq!(caller.wait().unwrap().unwrap_err().raw_os_error(), Some(libc::ECANCELED));
                }
            };
            round();
            let before = descriptors();
            (0..10).for_each(|_| round());
            assert_eq!(descriptors(), before);
        });
    }
}
