//! Polling by hand.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};

/// A waker that calls `f`.
pub fn waker(f: impl Fn() + Send + Sync + 'static) -> Waker {
    struct Call<F>(F);

    impl<F: Fn()> Wake for Call<F> {
        fn wake(self: Arc<Self>) {
            self.0();
        }
    }

    Arc::new(Call(f)).into()
}

/// A future that gets a new waker at each poll, and knows whether the latest one has been woken.
pub struct Probe<'a, T> {
    future: Pin<Box<dyn Future<Output = T> + 'a>>,
    woken: Arc<AtomicBool>,
}

impl<'a, T> Probe<'a, T> {
    pub fn new(future: impl Future<Output = T> + 'a) -> Self {
        Probe { future: Box::pin(future), woken: Arc::default() }
    }

    /// Polls `future` once, which must leave it waiting.
    #[track_caller]
    pub fn waiting(future: impl Future<Output = T> + 'a) -> Self {
        let mut probe = Probe::new(future);
        assert!(probe.poll().is_pending());
        probe
    }

    pub fn poll(&mut self) -> Poll<T> {
        self.woken = Arc::default();
        let woken = self.woken.clone();
        self.poll_with(&waker(move || woken.store(true, SeqCst)))
    }

    pub fn poll_with(&mut self, waker: &Waker) -> Poll<T> {
        self.future.as_mut().poll(&mut Context::from_waker(waker))
    }

    pub fn is_woken(&self) -> bool {
        self.woken.load(SeqCst)
    }
}
