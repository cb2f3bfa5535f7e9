//! Learning that a process has ended. Only `try_wait` is believed: the rest says when to ask it again.

use std::io;
use std::process::{Child, ExitStatus};
use std::task::{Context, Poll};

use gmp_executor::{WaitReason, note_wait, poll_op};

use super::os::ExitNotice;

/// A child that is reaped in the end, whatever becomes of this.
#[derive(Debug)]
pub(super) struct Process {
    state: State,
    pub(super) kill_on_drop: bool,
}

#[derive(Debug)]
enum State {
    /// The notice is set by the first wait, on the runtime that waits. It and its waker are dropped before the child.
    Running(Option<ExitNotice>, Child),
    Ended(ExitStatus),
}

impl Process {
    pub(super) fn new(child: Child) -> Process {
        Process { state: State::Running(None, child), kill_on_drop: false }
    }

    /// None once it is known to have ended.
    pub(super) fn running(&self) -> Option<&Child> {
        match &self.state {
            State::Running(_, child) => Some(child),
            State::Ended(_) => None,
        }
    }

    pub(super) fn kill(&mut self) -> io::Result<()> {
        match &mut self.state {
            State::Running(_, child) => child.kill(),
            State::Ended(_) => Ok(()),
        }
    }

    pub(super) fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        let status = match &mut self.state {
            State::Running(_, child) => child.try_wait()?,
            State::Ended(status) => Some(*status),
        };
        Ok(status.inspect(|&status| self.state = State::Ended(status)))
    }

    pub(super) fn poll_wait(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<ExitStatus>> {
        loop {
            if let Some(status) = self.try_wait()? {
                return poll_op(cx, WaitReason::Process, |_| Poll::Ready(Ok(status)));
            }
            let State::Running(notice, child) = &mut self.state else { continue };
            match notice {
                None => *notice = Some(ExitNotice::new(child)?),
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
        if let Some(pid) = self.running().map(Child::id) {
            gmp_sys::process::adopt(pid);
        }
    }
}
