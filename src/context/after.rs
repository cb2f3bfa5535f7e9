//! Go's `AfterFunc`.

use super::Context;
use crate::task::AbortHandle;
use gmp_executor::Label;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Can keep the function of [`Context::after_func`] from running. Dropping it does not.
#[derive(Clone, Debug)]
pub struct AfterFunc {
    context: Context,
    /// Set by whichever comes first, the start of the function or `stop`.
    is_decided: Arc<AtomicBool>,
    waiter: AbortHandle,
}

impl AfterFunc {
    #[track_caller]
    pub(super) fn new<F: FnOnce() + Send + 'static>(context: &Context, f: F) -> AfterFunc {
        let (is_decided, label) = (Arc::new(AtomicBool::new(false)), Label::of::<F>(None));
        let (watched, decision) = (context.clone(), is_decided.clone());
        let waiter = crate::spawn(async move {
            watched.done().await;
            if !decision.swap(true, Relaxed) {
                gmp_executor::go(None, f, label);
            }
        });
        AfterFunc { context: context.clone(), is_decided, waiter: waiter.abort_handle() }
    }

    /// Returns true if that has kept the function from running: its context had not ended, and this is the first call.
    pub fn stop(&self) -> bool {
        let stopped = !self.context.has_ended() && !self.is_decided.swap(true, Relaxed);
        if stopped {
            self.waiter.abort();
        }
        stopped
    }
}
