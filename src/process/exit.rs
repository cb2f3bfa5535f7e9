//! Learning that a process has ended. Only `waitpid` is believed: the rest says when to ask it again.

use std::io;
use std::os::fd::OwnedFd;
use std::process::{Child, ExitStatus};
use std::task::{Context, Poll};

use gmp_executor::{WaitReason, note_wait, poll_op};

use super::orphans;
use crate::io::Interest;
use crate::io::evented::Evented;
use crate::io::unix::Fd;
use crate::signal::relay::Listener;

/// A child that is reaped in the end, whatever becomes of this.
#[derive(Debug)]
pub(super) struct Process {
    state: State,
    pub(super) kill_on_drop: bool,
}

#[derive(Debug)]
enum State {
    /// The notice is set by the first wait, on the runtime that waits.
    Running(Child, Option<ExitNotice>),
    Ended(ExitStatus),
}

impl Process {
    pub(super) fn new(child: Child) -> Process {
        Process { state: State::Running(child, None), kill_on_drop: false }
    }

    pub(super) fn id(&self) -> Option<u32> {
        match &self.state {
            State::Running(child, _) => Some(child.id()),
            State::Ended(_) => None,
        }
    }

    pub(super) fn kill(&mut self) -> io::Result<()> {
        match &mut self.state {
            State::Running(child, _) => child.kill(),
            State::Ended(_) => Ok(()),
        }
    }

    pub(super) fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        let status = match &mut self.state {
            State::Running(child, _) => child.try_wait()?,
            State::Ended(status) => Some(*status),
        };
        Ok(status.inspect(|&status| self.state = State::Ended(status)))
    }

    pub(super) fn poll_wait(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<ExitStatus>> {
        loop {
            if let Some(status) = self.try_wait()? {
                return poll_op(cx, WaitReason::Process, |_| Poll::Ready(Ok(status)));
            }
            let State::Running(child, notice) = &mut self.state else { continue };
            match notice {
                None => *notice = Some(ExitNotice::new(child.id())?),
                Some(notice) => {
                    if notice.poll(cx)?.is_pending() {
                        note_wait(WaitReason::Process);
                        return Poll::Pending;
                    }
                }
            }
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // An error means that something else has reaped it, and that its id may be another's by now.
        if !matches!(self.try_wait(), Ok(None)) {
            return;
        }
        if self.kill_on_drop {
            drop(self.kill());
        }
        if let Some(pid) = self.id() {
            orphans::adopt(pid);
        }
    }
}

/// Goes off when a child may have ended.
#[derive(Debug)]
enum ExitNotice {
    Pidfd(Evented<Fd<OwnedFd>>),
    Sigchld(Listener),
}

impl ExitNotice {
    fn new(pid: u32) -> io::Result<ExitNotice> {
        let usable = gmp_executor::current_netpoller().is_ok() && !crate::runtime::settings::debug().portable;
        let pidfd = usable.then(|| Evented::new(Fd(pidfd_open(pid)?), Interest::READABLE).ok()).flatten();
        pidfd.map_or_else(ExitNotice::sigchld, |pidfd| Ok(ExitNotice::Pidfd(pidfd)))
    }

    fn sigchld() -> io::Result<ExitNotice> {
        Listener::new(libc::SIGCHLD).map(ExitNotice::Sigchld)
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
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

/// None before Linux 5.3, in a sandbox that forbids it, and at the limit on descriptors.
#[cfg(target_os = "linux")]
fn pidfd_open(pid: u32) -> Option<OwnedFd> {
    // SAFETY: the call takes two integers.
    let fd = unsafe { libc::syscall(libc::SYS_pidfd_open, pid, 0) };
    // SAFETY: the descriptor is new, and nobody else has it.
    (fd >= 0).then(|| unsafe { std::os::fd::FromRawFd::from_raw_fd(fd as std::os::fd::RawFd) })
}

#[cfg(not(target_os = "linux"))]
fn pidfd_open(_: u32) -> Option<OwnedFd> {
    None
}
