//! The helpers of `futures::io` on gmp's streams, and gmp's helpers on theirs.

use std::io::SeekFrom;

use gmp::Wait;
use gmp::io::FuturesIo;
use gmp::net::{TcpListener, TcpStream};

/// Echoes more than the socket buffers hold, using only the `futures` crate's helpers.
async fn echo_lines() {
    use futures::TryStreamExt;
    use futures::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy};

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    socket2::SockRef::from(&client).set_send_buffer_size(64 << 10).unwrap();
    let (server_in, mut server_out) = FuturesIo::new(listener.accept().await.unwrap().0).split();
    let (client_in, mut client_out) = FuturesIo::new(client).split();
    let lines: Vec<_> = (0..1000).map(|n| format!("{n:1000}")).collect();
    let text = lines.join("\n");

    let server = async {
        let copied = copy(server_in, &mut server_out).await?;
        server_out.close().await.map(|()| copied)
    };
    let send = async {
        client_out.write_all(text.as_bytes()).await?;
        client_out.close().await
    };
    let receive = BufReader::new(client_in).lines().try_collect::<Vec<_>>();
    let (copied, (), echoed) = futures::try_join!(server, send, receive).unwrap();
    assert_eq!(copied, text.len() as u64);
    assert!(echoed == lines);
}

#[gmp::test(flavor = "multi_thread")]
async fn their_helpers_work_in_a_future() {
    gmp::spawn(echo_lines()).await.unwrap();
}

#[gmp::test]
fn their_helpers_work_in_a_goroutine() {
    echo_lines().wait();
}

#[test]
fn a_gmp_stream_seeks_and_lends_its_buffer() {
    use futures::io::{AsyncBufReadExt, AsyncSeekExt};

    let mut stream = FuturesIo::new(gmp::io::BufReader::new(std::io::Cursor::new("ab\ncd\nef")));
    let mut line = String::new();
    stream.read_line(&mut line).wait().unwrap();
    assert_eq!(stream.seek(SeekFrom::Current(1)).wait().unwrap(), 4);
    assert_eq!(stream.seek(SeekFrom::Current(1)).wait().unwrap(), 5);
    assert_eq!((&*line, stream.fill_buf().wait().unwrap()), ("ab\n", &b"\nef"[..]));
}

#[test]
fn a_futures_stream_gets_all_four_traits() {
    use gmp::io::{AsyncBufReadExt, AsyncReadExt, AsyncSeekExt, AsyncWriteExt};

    let mut stream = FuturesIo::new(futures::io::BufWriter::new(futures::io::Cursor::new(Vec::new())));
    stream.write_all(b"\x07one\ntwo").wait().unwrap();
    stream.shutdown().wait().unwrap();
    assert_eq!(stream.get_ref().get_ref().get_ref().len(), 8);

    assert_eq!(stream.rewind().wait().unwrap(), 0);
    assert_eq!(stream.read_u8().wait().unwrap(), 7);
    assert_eq!(stream.stream_position().wait().unwrap(), 1);
    assert_eq!(stream.lines().next_line().wait().unwrap().unwrap(), "one");
}
