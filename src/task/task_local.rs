//! Values that follow a future from thread to thread.

use pin_project_lite::pin_project;
use std::cell::RefCell;
use std::fmt;
use std::marker::PhantomPinned;
use std::pin::Pin;
use std::task::{Context, Poll};

/// Declares statics of type [`LocalKey`](crate::task::LocalKey).
///
/// ```
/// gmp::task_local! {
///     static REQUEST: u32;
/// }
///
/// # #[gmp::main] async fn main() {
/// let seen = gmp::spawn(REQUEST.scope(7, async { REQUEST.get() }));
/// assert_eq!(seen.await.unwrap(), 7);
/// # }
/// ```
#[macro_export]
macro_rules! task_local {
    ($($(#[$attribute:meta])* $visibility:vis static $name:ident: $type:ty);* $(;)?) => {$(
        $(#[$attribute])*
        $visibility static $name: $crate::task::LocalKey<$type> = {
            ::std::thread_local! {
                static __SLOT: ::std::cell::RefCell<::std::option::Option<$type>> =
                    const { ::std::cell::RefCell::new(::std::option::Option::None) };
            }
            $crate::task::LocalKey::__new(__SLOT)
        };
    )*};
}

/// A value that is set for the length of a future or a closure. [`task_local!`](crate::task_local) makes one.
///
/// Tasks that are spawned meanwhile do not inherit it.
pub struct LocalKey<T: 'static>(std::thread::LocalKey<RefCell<Option<T>>>);

impl<T: 'static> LocalKey<T> {
    #[doc(hidden)]
    pub const fn __new(slot: std::thread::LocalKey<RefCell<Option<T>>>) -> Self {
        LocalKey(slot)
    }

    /// Has the value be `value` whenever `future` is polled, and while it is dropped.
    ///
    /// Polling the result panics inside [`LocalKey::with`] on the same key.
    pub fn scope<F: Future>(&'static self, value: T, future: F) -> TaskLocalFuture<T, F> {
        TaskLocalFuture { key: self, value: Some(value), future: Some(future), pinned: PhantomPinned }
    }

    /// Has the value be `value` while `f` runs. A goroutine may park inside `f`.
    ///
    /// # Panics
    /// Inside [`LocalKey::with`] on the same key.
    #[track_caller]
    pub fn sync_scope<F: FnOnce() -> R, R>(&'static self, value: T, f: F) -> R {
        entered(self.lend(&mut Some(value), f))
    }

    /// Swaps `value` into the thread's slot around `f`, or says why it cannot.
    #[inline]
    fn lend<R>(&'static self, value: &mut Option<T>, f: impl FnOnce() -> R) -> Result<R, &'static str> {
        struct Loan<'a, T>(&'a RefCell<Option<T>>, &'a mut Option<T>);
        impl<T> Drop for Loan<'_, T> {
            #[inline]
            fn drop(&mut self) {
                std::mem::swap(&mut *self.0.borrow_mut(), self.1);
            }
        }
        let outcome = self.0.try_with(|slot| {
            std::mem::swap(&mut *slot.try_borrow_mut().or(Err("its value is borrowed"))?, value);
            let _loan = Loan(slot, value);
            Ok(f())
        });
        outcome.unwrap_or(Err("its thread is ending"))
    }

    /// Calls `f` with the value.
    ///
    /// # Panics
    /// Outside a scope.
    #[track_caller]
    pub fn with<F: FnOnce(&T) -> R, R>(&'static self, f: F) -> R {
        match self.try_with(f) {
            Ok(result) => result,
            Err(_) => panic!("task-local value not set: use it inside `scope` or `sync_scope`"),
        }
    }

    /// Calls `f` with the value, or fails outside a scope.
    #[inline]
    pub fn try_with<F: FnOnce(&T) -> R, R>(&'static self, f: F) -> Result<R, AccessError> {
        self.0.try_with(|slot| slot.borrow().as_ref().map(f)).ok().flatten().ok_or(AccessError)
    }
}

impl<T: Clone + 'static> LocalKey<T> {
    /// A clone of the value.
    ///
    /// # Panics
    /// Outside a scope.
    #[track_caller]
    pub fn get(&'static self) -> T {
        self.with(T::clone)
    }

    /// A clone of the value, or an error outside a scope.
    pub fn try_get(&'static self) -> Result<T, AccessError> {
        self.try_with(T::clone)
    }
}

#[inline]
#[track_caller]
fn entered<R>(outcome: Result<R, &'static str>) -> R {
    match outcome {
        Ok(result) => result,
        Err(reason) => panic!("cannot enter a task-local scope while {reason}"),
    }
}

impl<T: 'static> fmt::Debug for LocalKey<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalKey").finish_non_exhaustive()
    }
}

pin_project! {
    /// The future of [`LocalKey::scope`].
    pub struct TaskLocalFuture<T, F> where T: 'static {
        key: &'static LocalKey<T>,
        value: Option<T>,
        #[pin]
        future: Option<F>,
        #[pin]
        pinned: PhantomPinned,
    }

    impl<T: 'static, F> PinnedDrop for TaskLocalFuture<T, F> {
        fn drop(this: Pin<&mut Self>) {
            let mut this = this.project();
            if this.future.is_some() {
                // If the scope cannot be entered, the future is dropped outside it.
                this.key.lend(this.value, || this.future.set(None)).ok();
            }
        }
    }
}

impl<T: 'static, F> TaskLocalFuture<T, F> {
    /// Takes the value out, even after the future has ended. From then on the future sees none.
    pub fn take_value(self: Pin<&mut Self>) -> Option<T> {
        self.project().value.take()
    }
}

impl<T: 'static, F: Future> Future for TaskLocalFuture<T, F> {
    type Output = F::Output;

    #[inline]
    #[track_caller]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let mut this = self.project();
        let poll = entered(this.key.lend(this.value, || {
            let poll = this.future.as_mut().as_pin_mut()?.poll(cx);
            if poll.is_ready() {
                this.future.set(None);
            }
            Some(poll)
        }));
        poll.expect("`TaskLocalFuture` polled after completion")
    }
}

impl<T: fmt::Debug + 'static, F> fmt::Debug for TaskLocalFuture<T, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskLocalFuture").field("value", &self.value).finish_non_exhaustive()
    }
}

/// A task-local value was asked for outside its scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AccessError;

impl fmt::Display for AccessError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad("task-local value not set")
    }
}

impl std::error::Error for AccessError {}
