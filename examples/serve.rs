//! Serves a directory over HTTP/1.1: `cargo run --release --example serve -- DIR [ADDR]`.
//!
//! Each connection is a goroutine that runs ordinary blocking code. Waiting on the socket parks it, and if
//! `std::fs` has to wait for the disk, the scheduler hands its P to another thread.
//!
//! Paths are checked after symbolic links are followed and before the file is opened, so do not serve a
//! directory in which someone you distrust can replace files meanwhile.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::path::{Component, Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use gmp::Wait;
use gmp::io::{AsyncWriteExt, SyncIo};
use gmp::net::{TcpListener, TcpStream};

/// The longest request line and headers, together.
const MAX_HEAD: usize = 16 * 1024;
/// How long a client may keep a read or a write waiting.
const PATIENCE: Duration = Duration::from_secs(60);

type Status = &'static str;
const BAD_REQUEST: Status = "400 Bad Request";
const FORBIDDEN: Status = "403 Forbidden";
const NOT_FOUND: Status = "404 Not Found";
const BAD_METHOD: Status = "405 Method Not Allowed";
const HEAD_TOO_LARGE: Status = "431 Request Header Fields Too Large";
const SERVER_ERROR: Status = "500 Internal Server Error";

#[gmp::main]
fn main() -> ExitCode {
    let args: Vec<_> = std::env::args_os().skip(1).collect();
    let (dir, addr) = match &args[..] {
        [dir] => (Path::new(dir), "127.0.0.1:8080".into()),
        [dir, addr] => (Path::new(dir), addr.to_string_lossy()),
        _ => return fail("usage: serve DIR [ADDR]".into()),
    };
    let root = match fs::read_dir(dir).and_then(|_| dir.canonicalize()) {
        Ok(root) => root,
        Err(error) => return fail(format!("cannot serve {}: {error}", dir.display())),
    };
    let (addr, listener) = match TcpListener::bind(&*addr).wait().and_then(|l| Ok((l.local_addr()?, l))) {
        Ok(bound) => bound,
        Err(error) => return fail(format!("cannot listen on {addr}: {error}")),
    };
    #[cfg(unix)]
    raise_descriptor_limit();
    println!("serving {} on http://{addr}", root.display());
    serve(listener, root.into())
}

fn fail(message: String) -> ExitCode {
    eprintln!("{message}");
    ExitCode::FAILURE
}

/// The usual soft limit of 1,024 is too few for a server. If this fails, the server runs within it.
#[cfg(unix)]
fn raise_descriptor_limit() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` outlives both calls.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            limit.rlim_cur = limit.rlim_max;
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
}

/// Serves `root`, a canonical path, for ever.
pub fn serve(listener: TcpListener, root: Arc<Path>) -> ! {
    loop {
        match listener.accept().wait() {
            Ok((stream, _)) => {
                let root = root.clone();
                // An error means that the client went away or stalled, and ends only its own connection.
                gmp::go(move || converse(stream, &root));
            }
            Err(error) => {
                // Most likely there are no descriptors left. Give other connections time to end.
                eprintln!("cannot accept a connection: {error}");
                gmp::time::sleep(Duration::from_millis(100)).wait();
            }
        }
    }
}

/// Answers the requests on one connection, in order.
fn converse(mut stream: TcpStream, root: &Path) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let (reader, writer) = stream.split();
    let (mut reader, mut writer) = (SyncIo::new(reader), SyncIo::new(writer));
    reader.set_read_timeout(Some(PATIENCE));
    writer.set_write_timeout(Some(PATIENCE));
    let mut writer = BufWriter::with_capacity(16 * 1024, writer);
    let (mut buf, mut filled) = (vec![0; MAX_HEAD], 0);

    loop {
        let mut headers = [httparse::EMPTY_HEADER; 100];
        let mut request = httparse::Request::new(&mut headers);
        let refusal = match request.parse(&buf[..filled]) {
            Ok(httparse::Status::Complete(len)) => {
                if !answer(&request, root, &mut writer)? {
                    break;
                }
                buf.copy_within(len..filled, 0);
                filled -= len;
                continue;
            }
            Ok(httparse::Status::Partial) if filled < MAX_HEAD => {
                // Flushing only here sends the answers to pipelined requests together.
                writer.flush()?;
                match reader.read(&mut buf[filled..])? {
                    0 if filled == 0 => return Ok(()),
                    0 => BAD_REQUEST,
                    n => {
                        filled += n;
                        continue;
                    }
                }
            }
            Ok(httparse::Status::Partial) | Err(httparse::Error::TooManyHeaders) => HEAD_TOO_LARGE,
            Err(_) => BAD_REQUEST,
        };
        Response::refusal(refusal).send(&mut writer, true, false)?;
        break;
    }

    // Closing with input unread would reset the connection, and could destroy the last answer on its way.
    writer.into_inner()?.into_inner().shutdown().wait()?;
    io::copy(&mut reader.take(1 << 20), &mut io::sink()).map(drop)
}

/// Answers one request. Returns whether the connection can carry another.
fn answer(request: &httparse::Request, root: &Path, out: &mut impl Write) -> io::Result<bool> {
    let values = |name: &'static str| {
        let headers = request.headers.iter().filter(move |header| header.name.eq_ignore_ascii_case(name));
        headers.flat_map(|header| header.value.split(|&byte| byte == b',')).map(<[u8]>::trim_ascii)
    };
    let asks_to = |option: &[u8]| values("connection").any(|value| value.eq_ignore_ascii_case(option));
    // Bodies are never read, so there is no telling where a request after one would start.
    let has_body =
        values("transfer-encoding").next().is_some() || values("content-length").any(|n| n != b"0");
    let keep_alive =
        !has_body && !asks_to(b"close") && (request.version == Some(1) || asks_to(b"keep-alive"));

    let response = match (request.method, request.path) {
        (Some("GET" | "HEAD"), Some(target)) if !has_body => look_up(root, target),
        (Some("GET" | "HEAD"), _) => Err(BAD_REQUEST),
        _ => Err(BAD_METHOD),
    };
    response.unwrap_or_else(Response::refusal).send(out, request.method != Some("HEAD"), keep_alive)?;
    Ok(keep_alive)
}

/// A file, or for a directory its `index.html` or else a list of its entries.
fn look_up(root: &Path, target: &str) -> Result<Response, Status> {
    let mut path = confine(root, &root.join(relative_path(target)?))?;
    let mut metadata = fs::metadata(&path).map_err(status_of)?;
    if metadata.is_dir() {
        path = match confine(root, &path.join("index.html")) {
            Err(NOT_FOUND) => return Ok(Response::text("200 OK", list(&path).map_err(status_of)?)),
            index => index?,
        };
        metadata = fs::metadata(&path).map_err(status_of)?;
    }
    // Opening a FIFO or a device could wait for ever.
    if !metadata.is_file() {
        return Err(FORBIDDEN);
    }
    let body = Box::new(File::open(&path).map_err(status_of)?);
    Ok(Response { status: "200 OK", content_type: content_type(&path), len: metadata.len(), body })
}

/// The path that a request's target names, decoded and without its query.
fn relative_path(target: &str) -> Result<PathBuf, Status> {
    let target = target.split_once('?').map_or(target, |(path, _query)| path);
    let encoded = match target.strip_prefix("http://") {
        Some(url) => url.split_once('/').map_or("", |(_host, path)| path),
        None => target.strip_prefix('/').ok_or(BAD_REQUEST)?,
    };
    let mut decoded = Vec::new();
    let mut bytes = encoded.bytes();
    while let Some(byte) = bytes.next() {
        let mut digit = || bytes.next().and_then(|digit| char::from(digit).to_digit(16)).ok_or(BAD_REQUEST);
        decoded.push(if byte == b'%' { (digit()? * 16 + digit()?) as u8 } else { byte });
    }
    if decoded.contains(&0) {
        return Err(BAD_REQUEST);
    }
    #[cfg(unix)]
    let path = PathBuf::from(<std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(decoded));
    #[cfg(windows)]
    let path = PathBuf::from(String::from_utf8(decoded).map_err(|_| BAD_REQUEST)?);
    let only_descends =
        path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    if only_descends { Ok(path) } else { Err(FORBIDDEN) }
}

/// Where `path` really leads, if that is inside `root`.
fn confine(root: &Path, path: &Path) -> Result<PathBuf, Status> {
    let path = path.canonicalize().map_err(status_of)?;
    if path.starts_with(root) { Ok(path) } else { Err(FORBIDDEN) }
}

fn list(dir: &Path) -> io::Result<String> {
    let names = fs::read_dir(dir)?.map(|entry| Ok(format!("{}\n", entry?.file_name().to_string_lossy())));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.sort();
    Ok(names.concat())
}

fn status_of(error: io::Error) -> Status {
    match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::InvalidFilename => NOT_FOUND,
        ErrorKind::PermissionDenied => FORBIDDEN,
        #[cfg(unix)]
        _ if error.raw_os_error() == Some(libc::ELOOP) => NOT_FOUND,
        _ => SERVER_ERROR,
    }
}

fn content_type(path: &Path) -> &'static str {
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("html") => "text/html; charset=utf-8",
        Some("txt" | "md" | "rs" | "toml") => "text/plain; charset=utf-8",
        Some("css") => "text/css",
        Some("js") => "text/javascript",
        Some("json") => "application/json",
        Some("jpg" | "jpeg") => "image/jpeg",
        Some("png") => "image/png",
        Some("svg") => "image/svg+xml",
        _ => "application/octet-stream",
    }
}

struct Response {
    status: Status,
    content_type: &'static str,
    len: u64,
    body: Box<dyn Read>,
}

impl Response {
    fn text(status: Status, text: String) -> Response {
        let len = text.len() as u64;
        Response {
            status,
            content_type: "text/plain; charset=utf-8",
            len,
            body: Box::new(io::Cursor::new(text)),
        }
    }

    fn refusal(status: Status) -> Response {
        Response::text(status, format!("{status}\n"))
    }

    fn send(self, out: &mut impl Write, with_body: bool, keep_alive: bool) -> io::Result<()> {
        let Response { status, content_type, len, body } = self;
        let connection = if keep_alive { "keep-alive" } else { "close" };
        let allow = if status == BAD_METHOD { "Allow: GET, HEAD\r\n" } else { "" };
        write!(out, "HTTP/1.1 {status}\r\nContent-Type: {content_type}\r\nContent-Length: {len}\r\n")?;
        write!(out, "Connection: {connection}\r\n{allow}\r\n")?;
        if with_body && io::copy(&mut body.take(len), out)? < len {
            // The file shrank. Only hanging up tells the client.
            return Err(ErrorKind::UnexpectedEof.into());
        }
        Ok(())
    }
}
