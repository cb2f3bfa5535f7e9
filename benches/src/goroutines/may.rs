//! may, under the names that the workloads use.

pub use may::coroutine::{sleep, yield_now as gosched};

use may::coroutine::JoinHandle;
use may::net::{TcpListener, TcpStream};
use may::sync::mpsc::{Receiver, Sender};
use std::net::SocketAddr;

pub fn go<T: Send + 'static>(f: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    // SAFETY: the workloads keep no thread-local across a park, and fit in may's default stack.
    unsafe { may::coroutine::spawn(f) }
}

pub fn join<T>(handle: JoinHandle<T>) -> T {
    handle.join().unwrap()
}

/// may's channels are all unbounded. That makes no difference where one value is in flight.
pub fn channel<T>(_capacity: usize) -> (Sender<T>, Receiver<T>) {
    may::sync::mpsc::channel()
}

pub fn send<T>(sender: &Sender<T>, value: T) {
    sender.send(value).unwrap();
}

pub fn recv<T>(receiver: &Receiver<T>) -> Option<T> {
    receiver.recv().ok()
}

/// A loopback address, and a function that accepts its next connection.
pub fn listen() -> (SocketAddr, impl Fn() -> TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    (listener.local_addr().unwrap(), move || without_delay(listener.accept().unwrap().0))
}

pub fn connect(address: SocketAddr) -> TcpStream {
    without_delay(TcpStream::connect(address).unwrap())
}

fn without_delay(stream: TcpStream) -> TcpStream {
    stream.set_nodelay(true).unwrap();
    stream
}
