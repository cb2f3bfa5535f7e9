//! Reaping the children that nobody waits for. It is done on the signal thread, so it needs no runtime.

use std::sync::{Arc, Mutex};
use std::task::{Wake, Waker};

use super::process::listen_for_children;
use crate::listener::Listener;
use crate::lock;

struct Orphans {
    pids: Vec<libc::pid_t>,
    sigchld: Option<Listener>,
}

static ORPHANS: Mutex<Orphans> = Mutex::new(Orphans { pids: Vec::new(), sigchld: None });

/// Takes over a child that has not been reaped.
pub fn adopt(pid: u32) {
    let (mut orphans, pid) = (lock(&ORPHANS), pid as libc::pid_t);
    if orphans.sigchld.is_none() {
        orphans.pids.push(pid);
        orphans.sweep();
    } else if !reap(pid) {
        orphans.pids.push(pid);
    }
}

impl Orphans {
    /// Listens first and asks second, so that no end falls between the two.
    fn sweep(&mut self) {
        // If this fails, for lack of a thread or a descriptor, the next orphan tries again.
        self.sigchld = self.sigchld.take().or_else(|| listen_for_children().ok());
        if let Some(sigchld) = &mut self.sigchld {
            let waker = Waker::from(Arc::new(Sweep));
            while sigchld.poll(&waker).is_ready() {}
        }
        self.pids.retain(|&pid| !reap(pid));
        if self.pids.is_empty() {
            self.sigchld = None;
        }
    }
}

struct Sweep;

impl Wake for Sweep {
    fn wake(self: Arc<Self>) {
        lock(&ORPHANS).sweep();
    }
}

/// Whether the child is gone, by this call or by someone else's.
fn reap(pid: libc::pid_t) -> bool {
    // SAFETY: the pointer for the status may be null.
    unsafe { libc::waitpid(pid, std::ptr::null_mut(), libc::WNOHANG) != 0 }
}
