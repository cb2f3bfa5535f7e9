//! `std::io` on goroutines, with deadlines.

use std::io::{BufRead, Cursor, ErrorKind, Read, Seek, SeekFrom, Write};
use std::time::Duration;

use gmp::Wait;
use gmp::io::{BufReader, SyncIo, duplex};
use gmp::time::{Instant, sleep};

use crate::support::tcp_pair;

const SHORT: Duration = Duration::from_millis(20);
const LONG: Duration = Duration::from_secs(3600);

fn timed_out<T>(result: std::io::Result<T>) -> bool {
    result.is_err_and(|error| error.kind() == ErrorKind::TimedOut)
}

#[gmp::test(worker_threads = 1)]
fn goroutines_on_one_p_talk_through_a_tiny_pipe() {
    let (a, b) = duplex(3);
    let sent: Vec<_> = (0..200).map(|n| format!("line {n}")).collect();
    let lines = sent.clone();
    let writer = gmp::go(move || {
        let mut a = SyncIo::new(a);
        lines.iter().for_each(|line| writeln!(a, "{line}").unwrap());
        a.shutdown().map(|()| a)
    });

    let received: Vec<_> = SyncIo::new(BufReader::new(b)).lines().map(Result::unwrap).collect();
    assert_eq!(received, sent);
    writer.wait().unwrap().unwrap();
}

#[test]
fn it_needs_no_runtime_without_a_deadline() {
    let mut file = SyncIo::new(Cursor::new(Vec::new()));
    file.write_all(b"hello world").unwrap();
    assert_eq!(file.seek(SeekFrom::End(-5)).unwrap(), 6);
    assert_eq!(std::io::read_to_string(file).unwrap(), "world");
}

#[gmp::test]
fn a_read_that_timed_out_loses_nothing() {
    let (stream, mut peer) = tcp_pair().wait();
    let mut stream = SyncIo::new(stream);
    stream.set_read_timeout(SHORT);
    for _ in 0..2 {
        let start = Instant::now();
        assert!(timed_out(stream.read(&mut [0; 8])));
        assert!(start.elapsed() >= SHORT);
    }

    peer.write_all(b"late").unwrap();
    drop(peer);
    stream.set_read_timeout(Duration::MAX);
    assert_eq!(std::io::read_to_string(stream).unwrap(), "late");
}

#[gmp::test]
fn a_deadline_that_has_passed_fails_even_a_ready_call_in_its_own_direction() {
    let (a, b) = duplex(64);
    let (mut a, mut b) = (SyncIo::new(a), SyncIo::new(BufReader::new(b)));
    a.write_all(b"ready").unwrap();

    b.set_read_deadline(Instant::now());
    assert!(timed_out(b.read(&mut [0; 8])) && timed_out(b.fill_buf()));
    b.write_all(b"x").unwrap();
    b.set_deadline(Instant::now());
    assert!(timed_out(b.write(b"x")) && timed_out(b.flush()) && timed_out(b.shutdown()));

    b.set_deadline(None);
    assert_eq!(b.fill_buf().unwrap(), b"ready");
}

#[gmp::test]
fn the_earlier_of_a_deadline_and_a_timeout_applies() {
    let (stream, _peer) = duplex(1);
    let mut stream = SyncIo::new(stream);
    for (deadline, timeout) in [(SHORT, LONG), (LONG, SHORT)] {
        stream.set_read_deadline(Instant::now() + deadline);
        stream.set_read_timeout(timeout);
        assert!(timed_out(stream.read(&mut [0])));
    }
}

#[gmp::test]
fn a_deadline_stops_a_peer_that_trickles() {
    let (a, b) = duplex(1);
    gmp::go(move || {
        let mut a = SyncIo::new(a);
        while a.write_all(b".").is_ok() {
            sleep(Duration::from_millis(1)).wait();
        }
    });
    let mut b = SyncIo::new(b);
    b.set_read_deadline(Instant::now() + SHORT);
    assert!(timed_out(b.read_to_end(&mut Vec::new())));
}

#[gmp::test]
fn a_write_that_timed_out_wrote_nothing() {
    let (a, b) = tcp_pair().wait();
    let b = gmp::net::TcpStream::from_std(b).unwrap();
    let mut a = SyncIo::new(a);
    a.set_write_timeout(SHORT);
    let mut sent = 0;
    let error = loop {
        match a.write(&[0; 50_000]) {
            Ok(n) => sent += n,
            Err(error) => break error,
        }
    };
    assert_eq!(error.kind(), ErrorKind::TimedOut);

    let reader = gmp::go(move || std::io::read_to_string(SyncIo::new(b)).unwrap());
    a.set_write_timeout(None);
    a.write_all(b"end").unwrap();
    drop(a);
    assert!(reader.wait().unwrap() == "\0".repeat(sent) + "end");
}
