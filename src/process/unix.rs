//! Unix's side of a child: pipes on the netpoller, and a pidfd or `SIGCHLD`.

use std::io;
pub(super) use std::os::fd::OwnedFd as Owned;
use std::process::Child;
use std::task::{Context, Poll};

use gmp_sys::file::set_nonblocking;
use gmp_sys::process::{listen_for_children, pidfd};
use gmp_sys::signal::Listener;

use crate::io::Interest;
use crate::io::evented::Evented;
use crate::io::unix::Fd;
pub(super) use crate::net::unix::pipe::{Receiver, Sender};

#[track_caller]
pub(super) fn sender(pipe: Owned) -> io::Result<Sender> {
    set_nonblocking(&pipe, true)?;
    Sender::from_owned_fd_unchecked(pipe)
}

#[track_caller]
pub(super) fn receiver(pipe: Owned) -> io::Result<Receiver> {
    set_nonblocking(&pipe, true)?;
    Receiver::from_owned_fd_unchecked(pipe)
}

pub(super) fn release_sender(pipe: Sender) -> io::Result<Owned> {
    pipe.into_blocking_fd()
}

pub(super) fn release_receiver(pipe: Receiver) -> io::Result<Owned> {
    pipe.into_blocking_fd()
}

/// Goes off when a child may have ended.
#[derive(Debug)]
pub(super) enum ExitNotice {
    Pidfd(Evented<Fd<Owned>>),
    Sigchld(Listener),
}

impl ExitNotice {
    pub(super) fn new(child: &Child) -> io::Result<ExitNotice> {
        let usable = gmp_executor::current_shard(0).is_ok() && !crate::runtime::settings::debug().portable;
        let pidfd = usable.then(|| Evented::new(Fd(pidfd(child.id())?), Interest::READABLE).ok()).flatten();
        pidfd.map_or_else(ExitNotice::sigchld, |pidfd| Ok(ExitNotice::Pidfd(pidfd)))
    }

    fn sigchld() -> io::Result<ExitNotice> {
        listen_for_children().map(ExitNotice::Sigchld)
    }

    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let pidfd = match self {
            ExitNotice::Pidfd(pidfd) => pidfd,
            ExitNotice::Sigchld(listener) => return listener.poll(cx.waker()).map(Ok),
        };
        match std::task::ready!(pidfd.watch().poll_ready(cx, Interest::READABLE)) {
            // A traced child is readable before its tracer lets it be reaped, and has another edge then.
            Ok(event) => pidfd.watch().clear(event, event.ready),
            // The runtime that watched it has shut down.
            Err(_) => *self = ExitNotice::sigchld()?,
        }
        Poll::Ready(Ok(()))
    }
}
