//! UDP.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::task::{Context, Poll};

use socket2::SockRef;

use super::ToSocketAddrs;
use super::addr::{resolve, to_inet, try_each};
use super::datagram::{INCOMING, datagram_socket};
use super::socket::{ip_options, options, watched};
use super::transfer::{self, Recv};
use crate::io::evented::{Evented, Source};
use crate::io::{Interest, ReadBuf};

/// A UDP socket. Every method takes `&self`, so tasks can share one in an [`Arc`](std::sync::Arc).
///
/// ```
/// # #[gmp::main] async fn main() -> std::io::Result<()> {
/// let socket = gmp::net::UdpSocket::bind("127.0.0.1:0").await?;
/// socket.send_to(b"ping", socket.local_addr()?).await?;
///
/// let mut buf = [0; 1500];
/// let (n, _sender) = socket.recv_from(&mut buf).await?;
/// assert_eq!(&buf[..n], b"ping");
/// # Ok(()) }
/// ```
pub struct UdpSocket {
    io: Evented<mio::net::UdpSocket>,
}

impl Source for mio::net::UdpSocket {
    #[inline]
    fn attempt<R>(&self, f: impl FnOnce() -> io::Result<R>) -> io::Result<R> {
        self.try_io(f)
    }
}

watched!(UdpSocket(mio::net::UdpSocket), std::net::UdpSocket, Interest::BOTH);
datagram_socket!(UdpSocket(mio::net::UdpSocket), SocketAddr, to_inet);

impl UdpSocket {
    /// Binds to the first of `addr`'s addresses that works. Port 0 asks the system for a free one.
    pub async fn bind<A: ToSocketAddrs>(addr: A) -> io::Result<UdpSocket> {
        Self::fresh(try_each(resolve(addr).await?, mio::net::UdpSocket::bind)?)
    }

    /// Chooses the peer that [`send`](Self::send) sends to, and receives from nobody else.
    pub async fn connect<A: ToSocketAddrs>(&self, addr: A) -> io::Result<()> {
        try_each(resolve(addr).await?, |addr| self.io.get_ref().connect(addr))
    }

    /// Sends `buf` as one datagram to the first of `addr`'s addresses.
    pub async fn send_to<A: ToSocketAddrs>(&self, buf: &[u8], addr: A) -> io::Result<usize> {
        let Some(target) = resolve(addr).await?.next() else {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "no addresses to send data to"));
        };
        self.io.async_io(Interest::WRITABLE, |io| io.send_to(buf, target)).await
    }

    /// The polling form of [`send_to`](Self::send_to).
    pub fn poll_send_to(
        &self,
        cx: &mut Context<'_>,
        buf: &[u8],
        target: SocketAddr,
    ) -> Poll<io::Result<usize>> {
        self.io.poll_io(cx, Interest::WRITABLE, |io| io.send_to(buf, target))
    }

    /// [`send_to`](Self::send_to), or `WouldBlock`.
    #[inline]
    pub fn try_send_to(&self, buf: &[u8], target: SocketAddr) -> io::Result<usize> {
        self.io.try_io(Interest::WRITABLE, |io| io.send_to(buf, target))
    }

    /// Like [`recv`](Self::recv), but leaves the datagram to be received again.
    pub async fn peek(&self, buf: &mut [u8]) -> io::Result<usize> {
        self.io.async_io(INCOMING, |io| io.peek(buf)).await
    }

    /// The polling form of [`peek`](Self::peek).
    pub fn poll_peek(&self, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        self.io.poll_io(cx, INCOMING, |io| transfer::recv(io, buf, Recv::Peek)).map_ok(drop)
    }

    /// [`peek`](Self::peek), or `WouldBlock`.
    #[inline]
    pub fn try_peek(&self, buf: &mut [u8]) -> io::Result<usize> {
        self.io.try_io(Interest::READABLE, |io| io.peek(buf))
    }

    /// Like [`recv_from`](Self::recv_from), but leaves the datagram to be received again.
    pub async fn peek_from(&self, buf: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        self.io.async_io(INCOMING, |io| io.peek_from(buf)).await
    }

    /// The polling form of [`peek_from`](Self::peek_from).
    pub fn poll_peek_from(
        &self,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<SocketAddr>> {
        self.io.poll_io(cx, INCOMING, |io| Ok(Self::receive_from(io, buf, Recv::Peek)?.1))
    }

    /// [`peek_from`](Self::peek_from), or `WouldBlock`.
    #[inline]
    pub fn try_peek_from(&self, buf: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        self.io.try_io(Interest::READABLE, |io| io.peek_from(buf))
    }

    /// Waits for a datagram and returns its sender, leaving it to be received.
    pub async fn peek_sender(&self) -> io::Result<SocketAddr> {
        self.io.async_io(INCOMING, next_sender).await
    }

    /// The polling form of [`peek_sender`](Self::peek_sender).
    pub fn poll_peek_sender(&self, cx: &mut Context<'_>) -> Poll<io::Result<SocketAddr>> {
        self.io.poll_io(cx, INCOMING, next_sender)
    }

    /// [`peek_sender`](Self::peek_sender), or `WouldBlock`.
    #[inline]
    pub fn try_peek_sender(&self) -> io::Result<SocketAddr> {
        self.io.try_io(Interest::READABLE, next_sender)
    }

    /// Joins an IPv4 group on the interface that has the address `interface`. If that is unspecified, the
    /// system chooses.
    pub fn join_multicast_v4(&self, multiaddr: Ipv4Addr, interface: Ipv4Addr) -> io::Result<()> {
        self.io.get_ref().join_multicast_v4(&multiaddr, &interface)
    }

    /// Undoes [`join_multicast_v4`](Self::join_multicast_v4).
    pub fn leave_multicast_v4(&self, multiaddr: Ipv4Addr, interface: Ipv4Addr) -> io::Result<()> {
        self.io.get_ref().leave_multicast_v4(&multiaddr, &interface)
    }

    options! {
        /// Joins an IPv6 group on the interface with the index `interface`. If that is 0, the system chooses.
        fn join_multicast_v6(multiaddr: &Ipv6Addr, interface: u32) -> () = join_multicast_v6;
        /// Undoes [`join_multicast_v6`](Self::join_multicast_v6).
        fn leave_multicast_v6(multiaddr: &Ipv6Addr, interface: u32) -> () = leave_multicast_v6;
        /// Whether this socket may send to a broadcast address (`SO_BROADCAST`).
        fn broadcast() -> bool = broadcast;
        /// Sets [`broadcast`](Self::broadcast).
        fn set_broadcast(on: bool) -> () = set_broadcast;
        /// Whether this host hears the IPv4 multicasts that this socket sends (`IP_MULTICAST_LOOP`).
        fn multicast_loop_v4() -> bool = multicast_loop_v4;
        /// Sets [`multicast_loop_v4`](Self::multicast_loop_v4).
        fn set_multicast_loop_v4(on: bool) -> () = set_multicast_loop_v4;
        /// Whether this host hears the IPv6 multicasts that this socket sends (`IPV6_MULTICAST_LOOP`).
        fn multicast_loop_v6() -> bool = multicast_loop_v6;
        /// Sets [`multicast_loop_v6`](Self::multicast_loop_v6).
        fn set_multicast_loop_v6(on: bool) -> () = set_multicast_loop_v6;
        /// The time-to-live of the IPv4 multicasts that this socket sends (`IP_MULTICAST_TTL`).
        fn multicast_ttl_v4() -> u32 = multicast_ttl_v4;
        /// Sets [`multicast_ttl_v4`](Self::multicast_ttl_v4).
        fn set_multicast_ttl_v4(ttl: u32) -> () = set_multicast_ttl_v4;
    }

    ip_options!(ttl, routing);
}

fn next_sender(io: &mio::net::UdpSocket) -> io::Result<SocketAddr> {
    SockRef::from(io).peek_sender().and_then(to_inet)
}
