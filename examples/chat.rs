//! A chat server: each line that a client sends goes to everyone in the room.
//!
//! `cargo run --example chat 127.0.0.1:8000` serves; try it with `nc`. With no
//! argument it serves two scripted clients on loopback, checks what they hear, and exits.

use gmp::chan::{self, Receiver, Sender};
use gmp::go;
use gmp::io::SyncIo;
use gmp::net::{Conn, Listener, dial, listen};
use std::io::{self, BufRead, BufReader, Write};

/// Owns the list of members. Whoever has left, or is too far behind, is struck off it.
fn room(arrivals: Receiver<Sender<String>>, lines: Receiver<String>) {
    let mut members = Vec::new();
    loop {
        chan::select! {
            Ok(member) = arrivals.recv() => members.push(member),
            Ok(line) = lines.recv() => members.retain(|member| member.try_send(line.clone()).is_ok()),
            else => return,
        }
    }
}

fn member(name: String, conn: Conn, arrivals: Sender<Sender<String>>, lines: Sender<String>) {
    let (reader, writer) = conn.into_inner().into_split();
    let (reader, mut writer) = (BufReader::new(SyncIo::new(reader)), SyncIo::new(writer));
    let (inbox, unread) = chan::bounded(256);
    go(move || unread.iter().try_for_each(|line: String| writer.write_all(line.as_bytes())));

    let say = |line| lines.blocking_send(line).expect("the room outlives its members");
    arrivals.blocking_send(inbox.clone()).expect("the room outlives its members");
    say(format!("{name} has arrived\n"));
    reader.lines().map_while(Result::ok).for_each(|line| say(format!("{name}: {line}\n")));
    say(format!("{name} has left\n"));
    inbox.close();
}

fn serve(listener: Listener) -> io::Result<()> {
    let ((arrivals, arrived), (lines, said)) = (chan::bounded(0), chan::bounded(0));
    go(move || room(arrived, said));
    for guest in 1u64.. {
        let (conn, _) = listener.accept()?;
        let (arrivals, lines) = (arrivals.clone(), lines.clone());
        go(move || member(format!("guest {guest}"), conn, arrivals, lines));
    }
    Ok(())
}

#[gmp::main]
fn main() -> io::Result<()> {
    if let Some(address) = std::env::args().nth(1) {
        return serve(listen(address)?);
    }
    let listener = listen("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    go(move || serve(listener));

    let mut ann = dial(address)?;
    hear(&mut ann, "guest 1 has arrived\n")?;
    let mut bob = dial(address)?;
    hear(&mut bob, "guest 2 has arrived\n")?;
    bob.write_all(b"hello\n")?;
    hear(&mut bob, "guest 2: hello\n")?;
    drop(bob);
    hear(&mut ann, "guest 2 has arrived\nguest 2: hello\nguest 2 has left\n")
}

fn hear(client: &mut impl io::Read, expected: &str) -> io::Result<()> {
    let mut heard = vec![0; expected.len()];
    client.read_exact(&mut heard)?;
    assert_eq!(String::from_utf8_lossy(&heard), expected);
    io::stdout().write_all(&heard)
}
