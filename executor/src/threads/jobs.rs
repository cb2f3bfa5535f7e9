//! Keeps the blocking jobs that are under way within their limit.

use crate::shim::{Mutex, lock};
use crate::task::Runnable;
use crossbeam_utils::CachePadded;
use std::collections::VecDeque;

pub(super) struct Admission {
    limit: usize,
    state: CachePadded<Mutex<State>>,
}

#[derive(Default)]
struct State {
    under_way: usize,
    waiting: VecDeque<Runnable>,
}

impl Admission {
    pub(super) fn new(limit: usize) -> Admission {
        Admission { limit, state: CachePadded::default() }
    }

    /// Returns the job if it may start now.
    #[inline]
    pub(super) fn admit(&self, g: Runnable) -> Option<Runnable> {
        let mut state = lock(&self.state);
        if state.under_way == self.limit {
            state.waiting.push_back(g);
            return None;
        }
        state.under_way += 1;
        Some(g)
    }

    /// For a job that has ended. Returns the one that may start in its place.
    #[inline]
    pub(super) fn release(&self) -> Option<Runnable> {
        let mut state = lock(&self.state);
        let next = state.waiting.pop_front();
        state.under_way -= usize::from(next.is_none());
        next
    }

    pub(super) fn waiting(&self) -> usize {
        lock(&self.state).waiting.len()
    }

    pub(super) fn any(&self) -> bool {
        lock(&self.state).under_way > 0
    }
}
