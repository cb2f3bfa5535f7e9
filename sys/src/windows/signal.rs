//! A signal is one of the console's control events. Their handler gets a thread of its own from the system.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::io;
use std::sync::{Arc, Mutex, Weak};

use windows_sys::Win32::System::Console::{self as console, SetConsoleCtrlHandler};

pub use crate::listener::Listener;
use crate::listener::Tally;
use crate::lock;

pub const CTRL_C: c_int = console::CTRL_C_EVENT as c_int;
pub const CTRL_BREAK: c_int = console::CTRL_BREAK_EVENT as c_int;
pub const CTRL_CLOSE: c_int = console::CTRL_CLOSE_EVENT as c_int;
pub const CTRL_LOGOFF: c_int = console::CTRL_LOGOFF_EVENT as c_int;
pub const CTRL_SHUTDOWN: c_int = console::CTRL_SHUTDOWN_EVENT as c_int;
pub const QUIT: c_int = CTRL_BREAK;

/// A tally lives as long as its listeners.
static EVENTS: Mutex<BTreeMap<c_int, Weak<Tally>>> = Mutex::new(BTreeMap::new());

pub fn listen(event: c_int) -> io::Result<Listener> {
    // The system may hold a lock of its own while it calls the handler, so `EVENTS` is not held for the call.
    static INSTALLED: Mutex<bool> = Mutex::new(false);
    let listener = {
        let mut events = lock(&EVENTS);
        let tally = events.get(&event).and_then(Weak::upgrade).unwrap_or_default();
        events.insert(event, Arc::downgrade(&tally));
        tally.listen()
    };
    let mut installed = lock(&INSTALLED);
    if !*installed {
        // SAFETY: `handle` may be called on any thread, at any time.
        super::check(unsafe { SetConsoleCtrlHandler(Some(handle), 1) })?;
        *installed = true;
    }
    Ok(listener)
}

/// Returns zero to leave the event to the next handler, and in the end to its default action.
extern "system" fn handle(event: u32) -> i32 {
    let Some(tally) = lock(&EVENTS).get(&(event as c_int)).and_then(Weak::upgrade) else { return 0 };
    tally.count();
    tally.wake();
    // After the other events, the process ends as soon as the handler returns.
    if !matches!(event as c_int, CTRL_C | CTRL_BREAK) {
        loop {
            std::thread::park();
        }
    }
    1
}
