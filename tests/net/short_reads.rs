//! A read that does not fill its buffer may still leave input behind, and no new event will tell of it.
//! Each test queues everything first, and lets the netpoller take its one event before reading.

use std::io::Write;
use std::net::Shutdown;
#[cfg(unix)]
use std::os::fd::AsRawFd;

#[cfg(target_os = "linux")]
use gmp::io::Interest;
use gmp::io::{AsyncRead, AsyncReadExt};
use gmp::net::TcpStream;
use socket2::SockRef;

use crate::support::{promptly, tcp_pair};

async fn read_once(reader: &mut (impl AsyncRead + Unpin)) -> String {
    let mut buf = [0; 8192];
    let n = promptly(reader.read(&mut buf)).await.unwrap();
    String::from_utf8(buf[..n].to_vec()).unwrap()
}

async fn read_at_least(reader: &mut (impl AsyncRead + Unpin), len: usize) -> String {
    let mut text = String::new();
    while text.len() < len {
        let more = read_once(reader).await;
        assert_ne!(more, "", "the input ended after {text:?}");
        text += &more;
    }
    text
}

/// Registers the stream anew, so that it is ready only once an event has said so.
async fn after_its_event(stream: TcpStream) -> TcpStream {
    let stream = TcpStream::from_std(stream.into_std().unwrap()).unwrap();
    promptly(stream.readable()).await.unwrap();
    stream
}

#[cfg(target_os = "linux")]
#[gmp::test]
async fn a_pipe_in_packet_mode_gives_every_packet() {
    let (tx, mut rx) = gmp::net::unix::pipe::pipe().unwrap();
    let mut tx = std::fs::File::from(tx.into_blocking_fd().unwrap());
    // SAFETY: this command takes an integer.
    assert_eq!(unsafe { libc::fcntl(tx.as_raw_fd(), libc::F_SETFL, libc::O_DIRECT) }, 0);
    let packets = ["one", "two", "three"];
    packets.iter().for_each(|packet| tx.write_all(packet.as_bytes()).unwrap());

    for packet in packets {
        assert_eq!(read_once(&mut rx).await, packet);
    }
}

#[gmp::test]
async fn tcp_data_after_an_urgent_byte_arrives() {
    for wait_for_event in [true, false] {
        let (mut stream, mut peer) = tcp_pair().await;
        peer.write_all(b"before").unwrap();
        SockRef::from(&peer).send_out_of_band(b"!").unwrap();
        peer.write_all(b"after").unwrap();

        if wait_for_event {
            stream = after_its_event(stream).await;
        }
        assert_eq!(read_at_least(&mut stream, 11).await, "beforeafter");
    }
}

#[cfg(target_os = "linux")]
#[gmp::test]
async fn tcp_data_arrives_after_an_urgent_byte_that_was_taken() {
    let (stream, mut peer) = tcp_pair().await;
    peer.write_all(b"before").unwrap();
    SockRef::from(&peer).send_out_of_band(b"!").unwrap();
    peer.write_all(b"after").unwrap();

    let mut stream = after_its_event(stream).await;
    let take = || SockRef::from(&stream).recv_out_of_band(&mut [std::mem::MaybeUninit::uninit()]);
    assert_eq!(promptly(stream.async_io(Interest::PRIORITY, take)).await.unwrap(), 1);
    let clear = || Err::<(), _>(std::io::ErrorKind::WouldBlock.into());
    stream.try_io(Interest::PRIORITY, clear).unwrap_err();
    assert_eq!(read_at_least(&mut stream, 11).await, "beforeafter");
}

#[gmp::test]
async fn the_end_of_input_arrives_when_it_shares_an_event_with_data() {
    let (stream, mut peer) = tcp_pair().await;
    peer.write_all(b"last words").unwrap();
    peer.shutdown(Shutdown::Write).unwrap();

    let mut stream = after_its_event(stream).await;
    assert_eq!(read_at_least(&mut stream, 10).await, "last words");
    assert_eq!(read_once(&mut stream).await, "");
}

#[cfg(unix)]
#[gmp::test]
async fn unix_data_after_a_passed_descriptor_arrives() {
    let (stream, mut peer) = std::os::unix::net::UnixStream::pair().unwrap();
    // SAFETY: these only compute sizes, and a `cmsghdr` holds only integers.
    let (space, len, mut header) = unsafe {
        (libc::CMSG_SPACE(4) as usize, libc::CMSG_LEN(4) as usize, std::mem::zeroed::<libc::cmsghdr>())
    };
    (header.cmsg_len, header.cmsg_level, header.cmsg_type) = (len as _, libc::SOL_SOCKET, libc::SCM_RIGHTS);
    let mut control = vec![0; space];
    // SAFETY: `control` is longer than a header.
    unsafe { control.as_mut_ptr().cast::<libc::cmsghdr>().write_unaligned(header) };
    control[len - 4..len].copy_from_slice(&peer.as_raw_fd().to_ne_bytes());

    peer.write_all(b"before").unwrap();
    let carrier = [std::io::IoSlice::new(b"-")];
    SockRef::from(&peer)
        .sendmsg(&socket2::MsgHdr::new().with_buffers(&carrier).with_control(&control), 0)
        .unwrap();
    peer.write_all(b"after").unwrap();

    let mut stream = gmp::net::UnixStream::from_std(stream).unwrap();
    assert_eq!(read_at_least(&mut stream, 12).await, "before-after");
}

#[cfg(target_os = "linux")]
#[gmp::test]
async fn a_short_tcp_read_saves_the_call_that_would_block() {
    let (stream, mut peer) = tcp_pair().await;
    peer.write_all(b"all").unwrap();

    let mut stream = after_its_event(stream).await;
    assert_eq!(read_once(&mut stream).await, "all");
    assert!(stream.try_io(Interest::READABLE, || Ok(())).is_err(), "it still looks readable");
}

/// Safe code can make a `TcpStream` of any socket, such as one for SCTP, whose reads end with each message.
#[cfg(target_os = "linux")]
#[gmp::test]
async fn a_tcp_stream_of_another_protocol_gives_every_message() {
    let (socket, peer) =
        socket2::Socket::pair(socket2::Domain::UNIX, socket2::Type::SEQPACKET, None).unwrap();
    let messages = ["one", "two"];
    messages.iter().for_each(|message| (&peer).write_all(message.as_bytes()).unwrap());

    let mut stream = TcpStream::from_std(socket.into()).unwrap();
    for message in messages {
        assert_eq!(read_once(&mut stream).await, message);
    }
}
