//! Unmodified blocking libraries, each in thousands of goroutines that are all connected at once, on few threads.

gmp::park_blocking_calls!();

mod curl;
mod servers;

use gmp::debug::{BlockingCalls, stats};
use servers::Server;
use std::net::{TcpListener, TcpStream};
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{fs, thread};
use tungstenite::protocol::WebSocketConfig;

const GOROUTINES: usize = 10_000;
const MAX_THREADS: usize = 16;

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let runtime = gmp::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap();
    let main = runtime.go(move || {
        assert_eq!(stats().blocking_calls, BlockingCalls::Park);
        match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["ureq"] => ureq(),
            ["redis"] => redis(),
            ["r2d2"] => r2d2(),
            ["tungstenite"] => tungstenite(),
            ["curl"] => curl(),
            ["locks"] => locks(),
            ["readme"] => readme(),
            ["serve", address] => serve_websockets(address),
            _ => panic!("usage: clients ureq|redis|r2d2|tungstenite|curl|locks|readme"),
        }
    });
    runtime.block_on(main).unwrap();
}

/// Runs `count` goroutines. Each gets its number, and a function that returns once all have called it.
fn crowd(name: &str, count: usize, client: impl Fn(usize, &dyn Fn()) + Sync) {
    let threads = || {
        let status = fs::read_to_string("/proc/self/status").unwrap();
        status.lines().find_map(|line| line.strip_prefix("Threads:")?.trim().parse::<usize>().ok()).unwrap()
    };
    let (barrier, over, start) = (Barrier::new(count), AtomicBool::new(false), Instant::now());
    let most = thread::scope(|watchers| {
        let watcher = watchers.spawn(|| {
            let mut most = 0;
            while !over.load(Relaxed) {
                most = most.max(threads() - 1);
                thread::sleep(Duration::from_millis(2));
            }
            most
        });
        let (client, barrier) = (&client, &barrier);
        gmp::scope(|s| {
            for number in 0..count {
                // The others would wait at the barrier for ever.
                let or_exit = |outcome: thread::Result<()>| outcome.unwrap_or_else(|_| std::process::exit(1));
                let client = std::panic::AssertUnwindSafe(move || client(number, &|| _ = barrier.wait()));
                s.go(move || or_exit(std::panic::catch_unwind(client)));
            }
        });
        over.store(true, Relaxed);
        watcher.join().unwrap()
    });
    println!("{name}: {count} goroutines on at most {most} threads, in {:.1?}", start.elapsed());
    assert!(most <= MAX_THREADS);
}

fn ureq() {
    use ureq::tls::{Certificate, RootCerts, TlsConfig};
    let server = Server::nginx(true);
    let certificate = Certificate::from_pem(&fs::read(server.folder.join("cert.pem")).unwrap()).unwrap();
    let tls = TlsConfig::builder().root_certs(RootCerts::new_with_certs(&[certificate])).build();
    let config = ureq::Agent::config_builder().proxy(None).tls_config(tls);
    let config = config.input_buffer_size(16 << 10).output_buffer_size(16 << 10).build();
    crowd("ureq with rustls", GOROUTINES, |number, meet| {
        let agent = config.new_agent();
        for _ in 0..2 {
            let response = agent.get(format!("https://{}/{number}", server.address)).call();
            assert_eq!(response.unwrap().body_mut().read_to_string().unwrap(), format!("/{number}"));
            meet();
        }
    });
}

fn redis() {
    use redis::Commands;
    let server = Server::redis();
    let client = redis::Client::open(format!("redis://{}", server.address)).unwrap();
    crowd("redis", GOROUTINES, |number, meet| {
        let mut connection = client.get_connection().unwrap();
        meet();
        // Each waits in the server for its neighbour.
        let () = connection.rpush((number + 1) % GOROUTINES, number).unwrap();
        let (_, from): (usize, usize) = connection.blpop(number, 0.0).unwrap();
        assert_eq!((from + 1) % GOROUTINES, number);
    });
}

fn r2d2() {
    use redis::Commands;
    let server = Server::redis();
    let client = redis::Client::open(format!("redis://{}", server.address)).unwrap();
    let pool = r2d2::Pool::builder()
        .max_size(32)
        .connection_timeout(Duration::from_secs(240))
        .build(client)
        .unwrap();
    crowd("r2d2", GOROUTINES, |_, meet| {
        meet();
        let _: usize = pool.get().unwrap().incr("count", 1).unwrap();
    });
    assert_eq!(pool.get().unwrap().get::<_, usize>("count").unwrap(), GOROUTINES);
}

fn small_buffers() -> Option<WebSocketConfig> {
    Some(WebSocketConfig::default().read_buffer_size(4096))
}

fn tungstenite() {
    let server = Server::websockets();
    crowd("tungstenite", GOROUTINES, |number, meet| {
        let (url, stream) = (format!("ws://{}", server.address), TcpStream::connect(server.address).unwrap());
        let (mut socket, _) = tungstenite::client::client_with_config(url, stream, small_buffers()).unwrap();
        meet();
        socket.send(number.to_string().into()).unwrap();
        assert_eq!(socket.read().unwrap().to_text().unwrap(), number.to_string());
    });
}

fn serve_websockets(address: &str) {
    let listener = socket2::Socket::from(TcpListener::bind(address).unwrap());
    listener.listen(4096).unwrap();
    for stream in TcpListener::from(listener).incoming() {
        gmp::go(move || {
            let mut socket = tungstenite::accept_with_config(stream.unwrap(), small_buffers()).ok()?;
            loop {
                let message = socket.read().ok()?;
                if socket.send(message).is_err() {
                    return Some(());
                }
            }
        });
    }
}

/// A handle has two descriptors beside its connection, so only so many can be there at once.
fn curl() {
    const AT_ONCE: usize = 5_000;
    let (server, places, all_there) =
        (Server::nginx(false), gmp::sync::Semaphore::new(AT_ONCE), Barrier::new(AT_ONCE));
    crowd("libcurl", GOROUTINES, |number, meet| {
        meet();
        let (_place, mut handle) = (places.blocking_acquire().unwrap(), curl::Easy::new());
        let mut get =
            || assert_eq!(handle.get(&format!("http://{}/{number}", server.address)), format!("/{number}"));
        get();
        all_there.wait();
        get();
    });
}

fn locks() {
    let (count, changed, shared) =
        (parking_lot::Mutex::new(0), parking_lot::Condvar::new(), parking_lot::RwLock::new(0));
    crowd("parking_lot", GOROUTINES, |_, _| {
        let mut count = count.lock();
        thread::yield_now();
        *count += 1;
        if *count == GOROUTINES {
            changed.notify_all();
        }
        changed.wait_while(&mut count, |count| *count < GOROUTINES);
        drop(count);
        *shared.write() += 1;
    });
    assert_eq!(shared.into_inner(), GOROUTINES);

    let channels: Vec<_> = (0..GOROUTINES).map(|_| crossbeam_channel::bounded(0)).collect();
    crowd("crossbeam", GOROUTINES, |number, meet| {
        // A token goes down the line, so all wait at once.
        if number > 0 {
            assert_eq!(channels[number].1.recv_timeout(Duration::from_secs(240)), Ok(number - 1));
        }
        channels.get(number + 1).into_iter().for_each(|next| next.0.send(number).unwrap());
        meet();
    });
}

fn readme() {
    let (server, program) = (Server::nginx(false), std::env::current_exe().unwrap().with_file_name("readme"));
    let mut command = std::process::Command::new(program);
    command.arg(format!("http://{}/", server.address)).env("NO_PROXY", "127.0.0.1").env("GMP_MAXPROCS", "2");
    let said = String::from_utf8(command.output().unwrap().stdout).unwrap();
    print!("the README's example: {said}");
    let threads = said.strip_prefix("500 pages, on ").and_then(|rest| rest.strip_suffix(" threads\n"));
    assert!(threads.unwrap().parse::<usize>().unwrap() <= MAX_THREADS);
}
