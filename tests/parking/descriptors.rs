//! What is remembered of a descriptor never outlives the truth.

use crate::{calls_park, on_one_thread, parked, tcp_pair};
use gmp::Wait;
use socket2::{Domain, Socket, Type};
use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

/// Has `reader` wait for a byte.
fn pass_a_byte(mut reader: impl Read + Send, mut writer: impl Write + Send) {
    gmp::scope(|s| {
        s.go(move || reader.read_exact(&mut [0]).unwrap());
        s.go(move || writer.write_all(&[1]).unwrap());
    });
}

#[test]
fn a_number_that_is_used_again_names_its_new_socket() {
    on_one_thread(|| {
        let (reader, writer) = tcp_pair();
        for _ in 0..20 {
            pass_a_byte(reader.try_clone().unwrap(), &writer);
            let (reader, writer) = UnixStream::pair().unwrap();
            pass_a_byte(reader, writer);
        }
        pass_a_byte(&reader, &writer);
        let (other, others_writer) = tcp_pair();
        // SAFETY: `reader` owns the number, and goes on doing so.
        assert!(unsafe { libc::dup2(other.as_raw_fd(), reader.as_raw_fd()) } >= 0);
        pass_a_byte(&reader, &others_writer);
    });
}

/// A pair whose reader has the number of one that was waited for, and then closed within the C library.
fn pair_after_an_unseen_close(kind: Type) -> (Socket, Socket) {
    // Far from the lowest free number, which sysmon or `malloc` may take for a moment.
    const NUMBER: libc::c_int = 200;
    let pair = || {
        let (reader, writer) = Socket::pair(Domain::UNIX, kind, None).unwrap();
        // SAFETY: the call makes a descriptor, which nothing else owns.
        unsafe {
            assert_eq!(libc::fcntl(reader.as_raw_fd(), libc::F_DUPFD, NUMBER), NUMBER);
            (Socket::from_raw_fd(NUMBER), writer)
        }
    };
    let (reader, writer) = pair();
    pass_a_byte(&reader, &writer);
    // SAFETY: the stream takes the descriptor, and closes it.
    assert_eq!(unsafe { libc::fclose(libc::fdopen(reader.into_raw_fd(), c"r".as_ptr())) }, 0);
    pair()
}

#[test]
fn a_close_that_goes_unseen_only_delays() {
    crate::support::alone(|| {
        on_one_thread(|| {
            let (reader, writer) = pair_after_an_unseen_close(Type::STREAM);
            pass_a_byte(reader, writer);
        })
    });
}

/// Only one of them has the descriptor's reminder, and the others must get by without.
#[test]
fn a_close_that_goes_unseen_only_delays_several_readers() {
    crate::support::alone(|| {
        on_one_thread(|| {
            let (reader, mut writer) = pair_after_an_unseen_close(Type::STREAM);
            let reader = std::sync::Arc::new(reader);
            let readers =
                [(); 3].map(|()| reader.clone()).map(|reader| gmp::go(move || (&*reader).read(&mut [0])));
            gmp::gosched();
            writer.write_all(b"abc").unwrap();
            assert_eq!(readers.map(|reader| reader.wait().unwrap().unwrap()), [1; 3]);
        })
    });
}

/// The close keeps the netpoller from hearing of the shutdown. So may a thread that is off its CPU for the timeout.
#[test]
fn a_datagram_socket_that_is_shut_down_never_times_out() {
    crate::support::alone(|| {
        on_one_thread(|| {
            let (mut reader, _writer) = pair_after_an_unseen_close(Type::DGRAM);
            reader.set_read_timeout(Some(Duration::from_millis(5))).unwrap();
            reader.shutdown(std::net::Shutdown::Read).unwrap();
            assert_eq!(reader.read(&mut [0]).unwrap(), 0);
        })
    });
}

#[test]
fn new_settings_apply_to_the_next_call_on_any_duplicate() {
    on_one_thread(|| {
        let (mut reader, writer) = tcp_pair();
        let twin = reader.try_clone().unwrap();
        pass_a_byte(&reader, &writer);
        twin.set_read_timeout(Some(Duration::from_millis(5))).unwrap();
        assert_eq!(reader.read(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
        twin.set_read_timeout(None).unwrap();
        pass_a_byte(&reader, &writer);
        twin.set_nonblocking(true).unwrap();
        let other = gmp::go(|| ());
        assert_eq!(reader.read(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
        assert!(!other.is_finished() || !calls_park(), "it has parked");
    });
}

#[test]
fn a_socket_that_has_parked_can_become_async() {
    on_one_thread(|| {
        let (reader, writer) = tcp_pair();
        pass_a_byte(&reader, &writer);
        reader.set_nonblocking(true).unwrap();
        let mut reader = gmp::io::SyncIo::new(gmp::net::TcpStream::from_std(reader).unwrap());
        pass_a_byte(&mut reader, &writer);
        let reader = reader.into_inner().into_std().unwrap();
        reader.set_nonblocking(false).unwrap();
        pass_a_byte(&reader, &writer);
    });
}

#[test]
fn a_socket_serves_one_runtime_after_another() {
    let (mut reader, mut writer) = tcp_pair();
    for _ in 0..3 {
        (reader, writer) = on_one_thread(|| {
            pass_a_byte(&reader, &writer);
            (reader, writer)
        });
    }
}

#[test]
fn each_of_several_readers_gets_a_byte() {
    on_one_thread(|| {
        let (reader, mut writer) = tcp_pair();
        gmp::scope(|s| {
            (0..10).for_each(|_| _ = s.go(|| (&reader).read_exact(&mut [0]).unwrap()));
            s.go(|| writer.write_all(&[0; 10]).unwrap());
        });
    });
}

mod when_calls_park {
    use super::*;

    /// The kernel would leave the reader waiting, on a socket that nobody can reach.
    #[test]
    fn closing_a_descriptor_ends_a_wait_for_it() {
        crate::support::alone(|| {
            on_one_thread(|| {
                let (reader, _writer): (TcpStream, _) = tcp_pair();
                let fd = reader.into_raw_fd();
                // SAFETY: the buffer has that room.
                let read = move || unsafe { libc::read(fd, [0_u8].as_mut_ptr().cast(), 1) };
                let reader = gmp::go(move || (read(), std::io::Error::last_os_error().raw_os_error()));
                assert_eq!(parked(&reader), "IO wait");
                // SAFETY: nothing else in this process opens a descriptor meanwhile.
                drop(unsafe { OwnedFd::from_raw_fd(fd) });
                assert_eq!(reader.wait().unwrap(), (-1, Some(libc::EBADF)));
            })
        });
    }
}

#[test]
fn a_short_read_hides_nothing_that_is_waiting() {
    on_one_thread(|| {
        let (mut reader, mut writer) = tcp_pair();
        writer.set_nodelay(true).unwrap();
        pass_a_byte(&reader, &writer);
        writer.write_all(b"before").unwrap();
        socket2::SockRef::from(&writer).send_out_of_band(b"!").unwrap();
        writer.write_all(b"after").unwrap();
        // The netpoller hears of it all, and so has no more to say.
        std::thread::sleep(Duration::from_millis(5));
        for expected in ["before".len(), "after".len()] {
            let other = gmp::go(|| ());
            assert_eq!(reader.read(&mut [0; 99]).unwrap(), expected);
            assert!(!other.is_finished() || !calls_park(), "it has parked");
        }
    });
}
