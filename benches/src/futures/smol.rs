//! smol, under the names that the workloads use.

pub use smol::{fs, io, net};
use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

static EXECUTOR: smol::Executor = smol::Executor::new();

pub fn start_workers(count: usize) {
    for _ in 0..count {
        std::thread::spawn(|| smol::block_on(EXECUTOR.run(std::future::pending::<()>())));
    }
}

pub fn spawn<T: Send + 'static>(future: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
    JoinHandle(Some(EXECUTOR.spawn(future)))
}

/// Detaches its task when dropped, where smol's own handle would cancel it.
pub struct JoinHandle<T>(Option<smol::Task<T>>);

impl<T> Future for JoinHandle<T> {
    type Output = Result<T, Infallible>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let output = std::task::ready!(Pin::new(self.0.as_mut().unwrap()).poll(cx));
        self.0 = None;
        Poll::Ready(Ok(output))
    }
}

impl<T> Drop for JoinHandle<T> {
    fn drop(&mut self) {
        if let Some(task) = self.0.take() {
            task.detach();
        }
    }
}

pub mod task {
    pub use smol::future::yield_now;

    pub fn spawn_blocking<T: Send + 'static>(
        job: impl FnOnce() -> T + Send + 'static,
    ) -> super::JoinHandle<T> {
        super::JoinHandle(Some(smol::unblock(job)))
    }
}

pub mod time {
    use std::time::Duration;

    pub fn sleep(duration: Duration) -> smol::Timer {
        smol::Timer::after(duration)
    }

    pub async fn timeout<T>(
        limit: Duration,
        future: impl Future<Output = T>,
    ) -> Result<T, std::time::Instant> {
        smol::future::or(async { Ok(future.await) }, async { Err(sleep(limit).await) }).await
    }
}

pub mod sync {
    pub use smol::lock::{Mutex, Semaphore};

    pub mod mpsc {
        pub use smol::channel::Sender;

        pub struct Receiver<T>(smol::channel::Receiver<T>);

        impl<T> Receiver<T> {
            pub async fn recv(&mut self) -> Option<T> {
                self.0.recv().await.ok()
            }
        }

        pub fn channel<T>(capacity: usize) -> (Sender<T>, Receiver<T>) {
            let (sender, receiver) = smol::channel::bounded(capacity);
            (sender, Receiver(receiver))
        }
    }
}
