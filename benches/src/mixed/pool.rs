//! A synchronous connection pool, as a blocking database client has.

use std::sync::{Condvar, Mutex};
use std::time::Duration;

pub struct Pool {
    free: Mutex<usize>,
    returned: Condvar,
}

impl Pool {
    pub fn new(connections: usize) -> Pool {
        Pool { free: Mutex::new(connections), returned: Condvar::new() }
    }

    /// Runs `query` with a connection. False if none came free within `patience`.
    pub fn with_connection(&self, patience: Duration, query: impl FnOnce()) -> bool {
        let free = self.free.lock().unwrap();
        let (mut free, _) = self.returned.wait_timeout_while(free, patience, |free| *free == 0).unwrap();
        if *free == 0 {
            return false;
        }
        *free -= 1;
        drop(free);
        query();
        *self.free.lock().unwrap() += 1;
        self.returned.notify_one();
        true
    }
}
