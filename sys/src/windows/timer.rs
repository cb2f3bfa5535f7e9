//! The timer is a high-resolution waitable timer. Any other timed wait ends on a tick of 15.6 ms.

use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::ptr::null;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use windows_sys::Win32::System::Threading::{
    CREATE_WAITABLE_TIMER_HIGH_RESOLUTION, CancelWaitableTimer, CreateWaitableTimerExW, INFINITE,
    SetWaitableTimer, TIMER_ALL_ACCESS, WT_EXECUTEINWAITTHREAD, WaitForSingleObject,
};

use super::wait::Wait;
use crate::lock;

pub struct Timer {
    _calls: Option<Wait>,
    setting: Arc<Setting>,
}

struct Setting {
    timer: Arc<OwnedHandle>,
    due: Mutex<Option<Instant>>,
}

impl Timer {
    /// None before Windows 10 version 1803.
    pub fn new() -> io::Result<Option<Timer>> {
        const FLAGS: u32 = CREATE_WAITABLE_TIMER_HIGH_RESOLUTION;
        // SAFETY: both pointers may be null, and the handle is new.
        match unsafe { super::owned(CreateWaitableTimerExW(null(), null(), FLAGS, TIMER_ALL_ACCESS)) } {
            Ok(timer) => {
                let setting = Arc::new(Setting { timer: Arc::new(timer), due: Mutex::new(None) });
                Ok(Some(Timer { _calls: None, setting }))
            }
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// mio keeps its completion port to itself, so the way there is through `bell`.
    pub fn in_poll(_: &mio::Registry, _: mio::Token, bell: &Arc<mio::Waker>) -> io::Result<Option<Timer>> {
        let bell = bell.clone();
        Timer::try_calling(move || bell.wake().expect("the netpoller cannot wake its thread"))
    }

    pub fn calling(ring: impl Fn() + Send + Sync + 'static) -> Option<Timer> {
        Timer::try_calling(ring).ok()?
    }

    fn try_calling(ring: impl Fn() + Send + Sync + 'static) -> io::Result<Option<Timer>> {
        let Some(Timer { setting, .. }) = Timer::new()? else { return Ok(None) };
        let shared = setting.clone();
        let calls = Wait::new(setting.timer.clone(), WT_EXECUTEINWAITTHREAD, move || {
            if shared.has_expired() {
                ring();
            }
        })?;
        Ok(Some(Timer { _calls: Some(calls), setting }))
    }

    pub fn set(&self, nanos: Option<u64>) {
        let delay = nanos.map(Duration::from_nanos);
        let mut due = lock(&self.setting.due);
        *due = delay.and_then(|delay| Instant::now().checked_add(delay));
        self.setting.arm(delay);
    }

    pub fn wait(&self) {
        loop {
            // SAFETY: the handle is open.
            unsafe { WaitForSingleObject(self.setting.timer.as_raw_handle(), INFINITE) };
            if self.setting.has_expired() {
                return;
            }
        }
    }
}

impl Setting {
    fn arm(&self, delay: Option<Duration>) {
        // In units of 100 ns, and negative for a time that is relative.
        let units = delay.map(|delay| -(delay.as_nanos().div_ceil(100).max(1) as i64));
        // SAFETY: the handle is open, and the time is only read.
        let done = unsafe {
            match units {
                Some(units) => SetWaitableTimer(self.timer.as_raw_handle(), &units, 0, None, null(), 0),
                None => CancelWaitableTimer(self.timer.as_raw_handle()),
            }
        };
        super::check(done).expect("gmp cannot set its timer");
    }

    /// Called when the timer has been signalled. Its clock is not `Instant`'s, so that may be early, and then
    /// it is set for the rest.
    fn has_expired(&self) -> bool {
        let due = lock(&self.due);
        let rest = due.map_or(Duration::ZERO, |due| due.saturating_duration_since(Instant::now()));
        if !rest.is_zero() {
            self.arm(Some(rest));
        }
        rest.is_zero()
    }
}
