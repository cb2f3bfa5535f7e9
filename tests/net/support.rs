#[path = "../support/mod.rs"]
mod shared;

use std::net;
use std::time::Duration;

use gmp::net::{TcpListener, TcpStream};
pub use shared::*;

#[cfg(unix)]
pub fn set_descriptor_limit(soft: libc::rlim_t) {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` outlives the call.
    assert_eq!(unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) }, 0);
    assert!(
        soft <= limit.rlim_max,
        "this test needs {soft} descriptors; the hard limit is {}",
        limit.rlim_max
    );
    limit.rlim_cur = soft;
    // SAFETY: `limit` outlives the call.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &limit) }, 0);
}

/// Runs `during` while no descriptor can be opened. Holding all that are left would miss one that sysmon or
/// `malloc` has open for a moment.
#[cfg(unix)]
pub async fn out_of_descriptors<T>(during: impl Future<Output = T>) -> T {
    set_descriptor_limit(0);
    let result = during.await;
    set_descriptor_limit(64);
    result
}

/// Turns a hang into a failure.
pub async fn promptly<T>(future: impl Future<Output = T>) -> T {
    gmp::time::timeout(Duration::from_secs(30), future).await.expect("a wake-up was lost")
}

/// An accepted stream and its blocking peer.
pub async fn tcp_pair() -> (TcpStream, net::TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let peer = net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    peer.set_nodelay(true).unwrap();
    (listener.accept().await.unwrap().0, peer)
}
