//! What survives a cancelled or failed read, and readers that break the rules.

use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll};

use futures::FutureExt;
use gmp::Wait;
use gmp::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader, ReadBuf, duplex};

#[test]
fn a_cancelled_next_line_keeps_half_a_character() {
    let (mut a, b) = duplex(64);
    let mut lines = BufReader::new(b).lines();
    for byte in "é\r".bytes() {
        a.write_u8(byte).wait().unwrap();
        assert!(lines.next_line().now_or_never().is_none());
    }
    a.write_all(b"\n\xff\nlast\r").wait().unwrap();
    drop(a);

    assert_eq!(lines.next_line().wait().unwrap().unwrap(), "é");
    assert_eq!(lines.next_line().wait().unwrap_err().kind(), ErrorKind::InvalidData);
    assert_eq!(lines.next_line().wait().unwrap().unwrap(), "last\r");
    assert_eq!(lines.next_line().wait().unwrap(), None);
}

#[test]
fn a_cancelled_read_keeps_what_the_destination_held() {
    let (mut a, b) = duplex(64);
    let mut b = BufReader::new(b);
    let (mut text, mut bytes) = (String::from("kept"), b"kept ".to_vec());
    a.write_all(b"too").wait().unwrap();

    assert!(b.read_to_end(&mut bytes).now_or_never().is_none());
    assert!(b.read_line(&mut text).now_or_never().is_none());
    assert!(b.read_to_string(&mut text).now_or_never().is_none());
    assert_eq!((&*text, &*bytes), ("kept", &b"kept too"[..]));
}

/// Claims to have filled memory that it never touched.
struct Swapper;

impl AsyncRead for Swapper {
    fn poll_read(self: Pin<&mut Self>, _: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        *buf = ReadBuf::new(vec![0; 8].leak());
        buf.advance(8);
        Poll::Ready(Ok(()))
    }
}

#[test]
fn a_reader_that_replaces_its_buffer_exposes_no_uninitialized_memory() {
    let reads: [fn() -> io::Result<usize>; 3] = [
        || Swapper.read_buf(&mut Vec::new()).wait(),
        || Swapper.read_to_end(&mut Vec::with_capacity(64)).wait(),
        || Swapper.take(8).read(&mut [0; 8]).wait(),
    ];
    for read in reads {
        let panic = std::panic::catch_unwind(read).unwrap_err();
        assert!(panic.downcast_ref::<&str>().unwrap().contains("replaced the `ReadBuf`"));
    }
}

#[test]
fn a_long_line_is_checked_at_every_offset() {
    for at in 0..400 {
        for odd in ["é".as_bytes(), b"\xff", b"\xc3"] {
            let line = [&b"x".repeat(at), odd, &b"y".repeat(400 - at)].concat();
            let text = [&line[..], b"\nnext"].concat();
            let mut lines = BufReader::with_capacity(150, &text[..]).lines();
            assert_eq!(
                lines.next_line().now_or_never().unwrap().ok().flatten(),
                String::from_utf8(line).ok()
            );
            assert_eq!(lines.next_line().now_or_never().unwrap().unwrap().unwrap(), "next");
        }
    }
}
