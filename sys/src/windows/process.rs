//! Learning that a child has ended.

use std::io;
use std::os::windows::io::AsHandle;
use std::process::Child;
use std::sync::Arc;
use std::task::{Context, Poll};

use windows_sys::Win32::System::Threading::WT_EXECUTEONLYONCE;

use super::wait::Wait;
use crate::listener::{Listener, Tally};

/// Goes off when a child has ended. It needs no runtime.
#[derive(Debug)]
pub struct ExitNotice {
    listener: Listener,
    _wait: Wait,
}

impl ExitNotice {
    pub fn new(child: &Child) -> io::Result<ExitNotice> {
        let (process, tally) = (child.as_handle().try_clone_to_owned()?, Arc::<Tally>::default());
        let listener = tally.clone().listen();
        let wait = Wait::new(Arc::new(process), WT_EXECUTEONLYONCE, move || {
            tally.count();
            tally.wake();
        })?;
        Ok(ExitNotice { listener, _wait: wait })
    }

    pub fn poll(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.listener.poll(cx.waker()).map(Ok)
    }
}

/// Nothing is left of a process whose handles are closed, so nobody has to wait for it.
pub fn adopt(_pid: u32) {}
