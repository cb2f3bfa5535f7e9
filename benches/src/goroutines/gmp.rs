//! gmp, under the names that the workloads use.

pub use gmp::chan::bounded as channel;
pub use gmp::gosched;

use gmp::Wait;
use gmp::chan::{Receiver, Sender};
use gmp::io::SyncIo;
use gmp::net::{TcpListener, TcpStream};
use std::net::SocketAddr;
use std::time::Duration;

pub fn join<T>(handle: gmp::task::JoinHandle<T>) -> T {
    handle.wait().unwrap()
}

pub fn sleep(duration: Duration) {
    gmp::time::sleep(duration).wait();
}

pub fn send<T>(sender: &Sender<T>, value: T) {
    sender.send(value).wait().unwrap();
}

pub fn recv<T>(receiver: &Receiver<T>) -> Option<T> {
    receiver.recv().wait().ok()
}

/// A loopback address, and a function that accepts its next connection.
pub fn listen() -> (SocketAddr, impl Fn() -> SyncIo<TcpStream>) {
    let listener = TcpListener::bind("127.0.0.1:0").wait().unwrap();
    (listener.local_addr().unwrap(), move || without_delay(listener.accept().wait().unwrap().0))
}

pub fn connect(address: SocketAddr) -> SyncIo<TcpStream> {
    without_delay(TcpStream::connect(address).wait().unwrap())
}

fn without_delay(stream: TcpStream) -> SyncIo<TcpStream> {
    stream.set_nodelay(true).unwrap();
    SyncIo::new(stream)
}
