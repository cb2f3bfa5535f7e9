//! Blocking libraries, unmodified, each in a thousand goroutines that also park and change threads.

#[allow(dead_code)]
#[path = "../../../goroutines/moving.rs"]
mod moving;

use gmp::Wait;
use gmp::sync::Barrier;
use moving::{change_thread, crowd};
use rayon::prelude::*;
use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;

const COUNT: usize = 1000;

/// Returns a function that parks until all goroutines have called it, and then changes threads.
fn meeting() -> impl Fn() + Copy + Send + 'static {
    let barrier: &Barrier = Box::leak(Box::new(Barrier::new(COUNT)));
    move || {
        barrier.wait().wait();
        change_thread();
    }
}

#[test]
fn sqlite_with_a_callback_that_parks() {
    let meet = meeting();
    crowd(COUNT, move |index| {
        // With this flag, SQLite holds a recursive pthread mutex during the callback.
        let flags = rusqlite::OpenFlags::SQLITE_OPEN_READ_WRITE | rusqlite::OpenFlags::SQLITE_OPEN_FULL_MUTEX;
        let database = Connection::open_in_memory_with_flags(flags).unwrap();
        let double = move |call: &rusqlite::functions::Context| {
            meet();
            Ok(call.get::<i64>(0)? * 2)
        };
        database.create_scalar_function("double", 1, FunctionFlags::SQLITE_UTF8, double).unwrap();
        database.execute("create table numbers (n)", []).unwrap();
        database.execute("insert into numbers values (?1), (1)", [index as i64]).unwrap();
        let sum = database.query_row("select sum(double(n)) from numbers", [], |row| row.get(0));
        assert_eq!(sum, Ok(2 * index as i64 + 2));
    });
}

#[test]
fn ureq_against_a_loopback_server() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let server = thread::spawn(move || {
        for peer in listener.incoming().take(2 * COUNT) {
            let peer = peer.unwrap();
            let lines = BufReader::new(&peer).lines().map(Result::unwrap);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let path = head[0].split(' ').nth(1).unwrap();
            let reply = format!(
                "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{path}",
                path.len()
            );
            (&peer).write_all(reply.as_bytes()).unwrap();
        }
    });
    let meet = meeting();
    crowd(COUNT, move |index| {
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        for request in 0..2 {
            let path = format!("/{index}/{request}");
            let mut response = agent.get(format!("http://{address}{path}")).call().unwrap();
            meet();
            assert_eq!(response.body_mut().read_to_string().unwrap(), path);
        }
    });
    server.join().unwrap();
}

#[test]
fn rayon_with_a_scope_that_parks() {
    let meet = meeting();
    crowd(COUNT, move |index| {
        let sum = || (0..1000).into_par_iter().map(|n| n * index).sum::<usize>();
        let mut in_scope = 0;
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| in_scope = sum());
            meet();
            assert_eq!(rayon::current_thread_index(), None);
        });
        assert_eq!((in_scope, sum()), (499_500 * index, 499_500 * index));
    });
}
