use super::rt::{self, io::*};
use std::hint::black_box;
use std::io::{Cursor, IoSlice, SeekFrom};

/// About 4 KiB of lines of that length.
fn text(line: usize) -> Vec<u8> {
    [&b"x".repeat(line - 1)[..], b"\n"].concat().repeat(4096 / line)
}

/// An empty buffer whose first 64 bytes lie in one page. A copy that crosses two takes several times as long.
fn room() -> Vec<u8> {
    let mut tried = Vec::new();
    loop {
        match Vec::<u8>::with_capacity(64) {
            buffer if buffer.as_ptr().addr() % 4096 <= 4096 - 64 => return buffer,
            buffer => tried.push(buffer),
        }
    }
}

operations! { count;
    "io/read": [let (mut from, mut buf) = (repeat(1), [0; 64]);] each => from.read(black_box(&mut buf)).await;
    "io/read_exact": [let (data, mut buf) = (text(64), [0; 64]);]
        each => black_box(&data[..]).read_exact(black_box(&mut buf)).await;
    "io/read_u64": [let data = text(64);] each => black_box(&data[..]).read_u64().await;
    "io/read_buf": [let (data, mut buf) = (text(64), room());]
        each => (buf.clear(), black_box(&data[..]).read_buf(black_box(&mut buf)).await);
    "io/read_to_end": [let data = text(64);] each => (&data[..]).read_to_end(black_box(&mut Vec::new())).await;
    "io/read_to_string": [let data = text(64);] each => (&data[..]).read_to_string(black_box(&mut String::new())).await;
    "io/take, chain": [let (data, mut buf) = (text(64), [0; 64]);]
        each => black_box(&data[..32]).chain(&data[..]).take(99).read_exact(black_box(&mut buf)).await;
    "io/seek": [let mut cursor = Cursor::new(text(64));] each => black_box(&mut cursor).seek(SeekFrom::Start(9)).await;

    "io/write_all": [let mut to = room();] each => (to.clear(), black_box(&mut to).write_all(&[1; 64]).await);
    "io/write_u64": [let mut to = room();] each => (to.clear(), black_box(&mut to).write_u64(1).await);
    "io/write_vectored": [let mut to = room();]
        each => (to.clear(), black_box(&mut to).write_vectored(&[IoSlice::new(&[1; 32]); 2]).await);
    "io/write_all_buf": [let mut to = room();]
        each => (to.clear(), black_box(&mut to).write_all_buf(&mut &[1_u8; 64][..]).await);

    "io/BufReader, read_u8": [let mut from = BufReader::new(repeat(1));] each => from.read_u8().await;
    "io/BufReader, read_exact": [let (mut from, mut buf) = (BufReader::new(repeat(1)), [0; 64]);]
        each => from.read_exact(black_box(&mut buf)).await;
    "io/BufReader, fill_buf": [let mut from = BufReader::new(repeat(1));]
        each => (from.fill_buf().await.is_ok(), from.consume(16));
    "io/BufWriter, write_u8": [let mut to = BufWriter::new(sink());] each => to.write_u8(1).await;
    "io/BufWriter, write_all": [let mut to = BufWriter::new(sink());] each => to.write_all(black_box(&[1; 64])).await;
    "io/BufWriter, flush": [let mut to = BufWriter::new(sink());] each => (to.write_u8(1).await, to.flush().await);
    "io/read_until": [let (data, mut line) = (text(64), room());]
        each => (line.clear(), black_box(&data[..]).read_until(b'\n', &mut line).await);
    "io/read_line, short": [let (data, mut line) = (text(16), String::new());]
        each => (line.clear(), black_box(&data[..]).read_line(&mut line).await);
    "io/read_line, long": [let (data, mut line) = (text(4096), String::new());]
        each => (line.clear(), black_box(&data[..]).read_line(&mut line).await);
    "io/lines": [let data = text(64);] each => {
        let mut lines = data.lines();
        while black_box(lines.next_line().await.unwrap()).is_some() {}
    };
    "io/split by byte": [let data = text(64);] each => {
        let mut pieces = AsyncBufReadExt::split(&data[..], b'\n');
        while black_box(pieces.next_segment().await.unwrap()).is_some() {}
    };

    "io/copy": [] each => copy(&mut repeat(1).take(1 << 16), &mut sink()).await;
    "io/copy_buf": [let (data, mut to) = (text(64), Vec::new());]
        each => (to.clear(), copy_buf(&mut &data[..], black_box(&mut to)).await);
    "io/copy_bidirectional": [let data = text(64);]
        each => copy_bidirectional(&mut join(&data[..], sink()), &mut join(&data[..], sink())).await;
    "io/duplex": [let ((mut near, mut far), mut buf) = (duplex(4096), [0; 64]);]
        each => (near.write_all(&buf).await, far.read_exact(&mut buf).await);
    "io/split": [let ((mut from, mut to), mut buf) = (split(join(repeat(1), sink())), [0; 64]);]
        each => (to.write_all(&buf).await, from.read_exact(&mut buf).await);
    "io/duplex, contended": [
        let (mut near, mut far) = duplex(4096);
        rt::spawn(async move { copy(&mut far, &mut sink()).await });
    ] each => near.write_all(&[1; 64]).await;
}
