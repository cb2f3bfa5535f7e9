//! Starting a task that has a name.

use super::{JoinHandle, LocalSet, local, spawn};
use crate::runtime::Handle;
use gmp_executor::Label;
use std::io;

/// Starts a task with a name, which dumps and tokio-console show. It needs `--cfg tokio_unstable`.
///
/// The methods return `io::Result` as tokio's do, and never an error. They panic where their plain forms do.
///
/// ```
/// # #[gmp::main] async fn main() -> std::io::Result<()> {
/// let task = gmp::task::Builder::new().name("answer").spawn(async { 6 * 7 })?;
/// assert_eq!(task.await?, 42);
/// # Ok(()) }
/// ```
#[derive(Debug, Default)]
pub struct Builder<'a> {
    name: Option<&'a str>,
}

impl<'a> Builder<'a> {
    /// A builder with no name yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the task.
    pub fn name(&self, name: &'a str) -> Self {
        Self { name: Some(name) }
    }

    /// Starts it as [`spawn`](fn@super::spawn) does.
    #[track_caller]
    pub fn spawn<Fut>(self, future: Fut) -> io::Result<JoinHandle<Fut::Output>>
    where
        Fut: Future + Send + 'static,
        Fut::Output: Send + 'static,
    {
        let label = Label::of::<Fut>(self.name);
        // Not shared with `spawn`: a common function would be one more frame to copy the future to.
        if const { size_of::<Fut>() > spawn::BOX_ABOVE } {
            Ok(spawn::future_on(None, Box::pin(future), label))
        } else {
            Ok(spawn::future_on(None, future, label))
        }
    }

    /// Starts it as [`Handle::spawn`] does.
    #[track_caller]
    pub fn spawn_on<Fut>(self, future: Fut, handle: &Handle) -> io::Result<JoinHandle<Fut::Output>>
    where
        Fut: Future + Send + 'static,
        Fut::Output: Send + 'static,
    {
        Ok(spawn::future_on(Some(&handle.sched), future, Label::of::<Fut>(self.name)))
    }

    /// Starts it as [`spawn_local`](super::spawn_local) does.
    #[track_caller]
    pub fn spawn_local<Fut>(self, future: Fut) -> io::Result<JoinHandle<Fut::Output>>
    where
        Fut: Future + 'static,
        Fut::Output: 'static,
    {
        Ok(local::spawn_labelled(future, Label::of::<Fut>(self.name)))
    }

    /// Starts it as [`LocalSet::spawn_local`] does.
    #[track_caller]
    pub fn spawn_local_on<Fut>(self, future: Fut, local_set: &LocalSet) -> io::Result<JoinHandle<Fut::Output>>
    where
        Fut: Future + 'static,
        Fut::Output: 'static,
    {
        Ok(JoinHandle::started(Some(local_set.0.spawn(future, Label::of::<Fut>(self.name)))))
    }

    /// Starts it as [`spawn_blocking`](super::spawn_blocking) does.
    #[track_caller]
    pub fn spawn_blocking<Function, Output>(self, function: Function) -> io::Result<JoinHandle<Output>>
    where
        Function: FnOnce() -> Output + Send + 'static,
        Output: Send + 'static,
    {
        self.spawn_blocking_on(function, &Handle::current())
    }

    /// Starts it as [`Handle::spawn_blocking`] does.
    #[track_caller]
    pub fn spawn_blocking_on<Function, Output>(
        self,
        function: Function,
        handle: &Handle,
    ) -> io::Result<JoinHandle<Output>>
    where
        Function: FnOnce() -> Output + Send + 'static,
        Output: Send + 'static,
    {
        let label = Label::of::<Function>(self.name);
        Ok(JoinHandle::started(gmp_executor::spawn_blocking(Some(&handle.sched), function, label)))
    }
}
