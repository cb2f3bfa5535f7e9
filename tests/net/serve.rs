//! The `serve` example, spoken to in raw HTTP.

#[path = "../../examples/serve.rs"]
#[allow(dead_code)] // Its `main`.
mod example;

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::os::unix::fs::symlink;
use std::time::Duration;
use std::{fs, thread};

use gmp::net::TcpListener;
use gmp::runtime::Runtime;

use crate::support::{alone, out_of_descriptors};

struct Server {
    addr: SocketAddr,
    _runtime: Runtime,
    dir: tempfile::TempDir,
}

impl Server {
    fn start() -> Server {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap().join("site");
        fs::create_dir_all(root.join("docs")).unwrap();
        fs::create_dir(root.join("trap")).unwrap();
        let files =
            [("a.txt", "alpha"), ("b é.txt", "beta"), ("docs/index.html", "<p>"), ("../site2", "secret")];
        files.iter().for_each(|(name, text)| fs::write(root.join(name), text).unwrap());
        let links = [
            ("in", "a.txt"),
            ("out", "../site2"),
            ("up", ".."),
            ("trap/index.html", "../../site2"),
            ("loop", "loop"),
        ];
        links.iter().for_each(|(name, target)| symlink(target, root.join(name)).unwrap());

        let runtime = Runtime::new().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let addr = listener.local_addr().unwrap();
        runtime.go(move || example::serve(listener, root.into()));
        Server { addr, _runtime: runtime, dir }
    }

    fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(self.addr).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        stream
    }

    /// Sends `requests`, ends the input, and returns all that comes back.
    fn exchange(&self, requests: &str) -> String {
        let mut stream = self.connect();
        stream.write_all(requests.as_bytes()).unwrap();
        stream.shutdown(Shutdown::Write).unwrap();
        read_to_end(stream)
    }
}

fn read_to_end(mut stream: TcpStream) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    text
}

fn get(target: &str) -> String {
    format!("GET {target} HTTP/1.1\r\nHost: test\r\n\r\n")
}

fn head_of_text(len: usize, connection: &str) -> String {
    let content_type = "Content-Type: text/plain; charset=utf-8";
    format!("HTTP/1.1 200 OK\r\n{content_type}\r\nContent-Length: {len}\r\nConnection: {connection}\r\n\r\n")
}

#[test]
fn files_and_directories_are_served() {
    let server = Server::start();
    let large: String = (0..400_000).map(|n| format!("{n} ")).collect();
    fs::write(server.dir.path().join("site/large"), &large).unwrap();

    for (target, body) in [
        ("/a.txt?query=/../x", "alpha"),
        ("http://test/a.txt", "alpha"),
        ("/b%20%C3%a9.txt", "beta"),
        ("/in", "alpha"),
        ("/docs/", "<p>"),
        ("/", "a.txt\nb é.txt\ndocs\nin\nlarge\nloop\nout\ntrap\nup\n"),
        ("/large", &large),
    ] {
        let response = server.exchange(&get(target));
        let (head, got) = response.split_once("\r\n\r\n").unwrap();
        assert!(head.starts_with("HTTP/1.1 200 ") && got == body, "{target}: {head}");
    }
}

#[test]
fn a_connection_carries_pipelined_and_split_requests_until_told_to_close() {
    let server = Server::start();
    let mut stream = server.connect();
    write!(stream, "{}HEAD /a.txt HTTP/1.1\r\n\r\nGET /a.t", get("/a.txt")).unwrap();
    let expected = format!("{0}alpha{0}", head_of_text(5, "keep-alive"));
    let mut got = vec![0; expected.len()];
    stream.read_exact(&mut got).unwrap();
    assert_eq!(String::from_utf8(got).unwrap(), expected);

    write!(stream, "xt HTTP/1.1\r\nConnection: Close\r\n\r\n{}", get("/ignored")).unwrap();
    assert_eq!(read_to_end(stream), head_of_text(5, "close") + "alpha");
    assert_eq!(server.exchange(&"GET /in HTTP/1.0\r\n\r\n".repeat(2)), head_of_text(5, "close") + "alpha");
}

#[test]
fn bad_requests_and_paths_that_lead_outside_are_refused() {
    let server = Server::start();
    let absolute = format!("/{}/site2", server.dir.path().display());
    let outside =
        ["/../site2", "/%2e%2e%2fsite2", "/docs/../../nothing", "/out", "/up/site2", "/trap/", &absolute];
    let missing = ["/nothing", "/a.txt/x", "/loop", &format!("/{}", "x".repeat(5000))];
    let malformed = ["/%", "/%+1", "/%zz", "/a.txt%00", "a.txt", "/a b"];

    let mut cases = vec![
        ("\x01\x02 nonsense\r\n\r\n".to_owned(), 400),
        ("GET /a.txt HTTP/1.1\r\nHost".to_owned(), 400),
        (format!("GET /a.txt HTTP/1.1\r\nContent-Length: 35\r\n\r\n{}", get("/a.txt")), 400),
        (format!("POST /a.txt HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n{}", get("/a.txt")), 405),
        (get(&"/x".repeat(50_000)), 431),
        (format!("GET / HTTP/1.1\r\n{}\r\n", "A: b\r\n".repeat(200)), 431),
    ];
    cases.extend(outside.map(|target| (get(target), 403)));
    cases.extend(missing.map(|target| (get(target), 404)));
    cases.extend(malformed.map(|target| (get(target), 400)));
    for (request, status) in cases {
        let response = server.exchange(&request);
        assert!(response.starts_with(&format!("HTTP/1.1 {status} ")), "{request:.80}: {response}");
        assert_eq!(response.matches("HTTP/1.1").count(), 1, "{request:.80}: {response}");
    }
}

#[test]
fn the_server_outlives_accept_errors() {
    alone(|| {
        let server = Server::start();
        let socket = socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None).unwrap();
        futures::executor::block_on(out_of_descriptors(async {
            socket.connect(&server.addr.into()).unwrap();
            thread::sleep(Duration::from_millis(200));
        }));
        assert!(server.exchange(&get("/a.txt")).ends_with("alpha"));
    });
}
