//! The server that `bench.sh` measures. It prints its address, and ends when its standard input does.

use std::time::Duration;

use axum::{Router, routing::get};
use tokio::io;

#[cfg(feature = "patched")]
tokio::assert_gmp!();

async fn fast() -> &'static str {
    "hello\n"
}

/// Stands for a blocking call that nobody noticed: a synchronous client, a lock, a slow disk.
async fn blocking() -> &'static str {
    std::thread::sleep(Duration::from_millis(20));
    "done\n"
}

#[tokio::main]
async fn main() -> io::Result<()> {
    let socket = tokio::net::TcpSocket::new_v4()?;
    socket.bind(([127, 0, 0, 1], 0).into())?;
    let listener = socket.listen(1024)?; // Room for every client, however late it is accepted.
    println!("{}", listener.local_addr()?);
    let routes = Router::new().route("/fast", get(fast)).route("/blocking", get(blocking));
    tokio::spawn(axum::serve(listener, routes).into_future());
    io::copy(&mut io::stdin(), &mut io::sink()).await.map(drop)
}
