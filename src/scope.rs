//! Goroutines that borrow.

use crate::Wait;
use crate::context::Context;
use crate::context::ambient::{Ambient, Reach, under, under_all};
use crate::sync::{Consequence, WaitGroup, oneshot};
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::task::{self, Poll};
use std::{fmt, mem};

/// Runs `body`, whose goroutines may borrow from the caller, and returns when all of them have ended.
///
/// It waits as [`Wait::wait`] does, so it suits a goroutine or a plain thread. Nothing leaves it
/// early: not a panic, a forgotten handle or the runtime's shutdown. Shutdown abandons parked
/// goroutines, so a scope that has one of those never returns.
///
/// Once `body` or a goroutine has panicked, the others are [interrupted](Context::within) where they would wait for a
/// channel, a socket or a context. So a consumer ends when its producer panics, even if the `Sender` was only borrowed.
///
/// # Panics
///
/// After the wait, with the first panic of `body` or of any goroutine, whether or not its handle was
/// waited on. Also if a goroutine never ran, for want of a stack or because the runtime shut down.
///
/// # Examples
///
/// ```
/// use gmp::Wait;
///
/// # #[gmp::main] fn main() {
/// let mut numbers = [1, 2, 3, 4];
/// let (left, right) = numbers.split_at_mut(2);
/// let sum: i32 = gmp::scope(|s| {
///     s.go(|| left.reverse());
///     s.go(|| right.iter().sum()).wait()
/// });
/// assert_eq!((numbers, sum), ([2, 1, 3, 4], 7));
/// # }
/// ```
///
/// What a goroutine borrows has to outlive the scope:
///
/// ```compile_fail,E0373
/// gmp::scope(|s| {
///     let short_lived = 1;
///     s.go(|| short_lived + 1);
/// });
/// ```
#[track_caller]
pub fn scope<'env, T>(body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> T) -> T {
    let inherited = Ambient::with(|ambient| ambient.contexts());
    let scope = Scope { group: WaitGroup::new(), failed: Context::new(), inherited, lifetimes: PhantomData };
    let no_way_out = AbortOnDrop;
    let result = scope.attempt(|| body(&scope));
    scope.group.until_empty().wait();
    mem::forget(no_way_out);

    scope.group.pass_failure_on();
    result.unwrap_or_else(|_| unreachable!("the body's panic, or an earlier one, has been passed on"))
}

struct AbortOnDrop;

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        eprintln!("gmp: a scope could not wait for the goroutines that borrow from it");
        std::process::abort();
    }
}

/// Starts goroutines that may borrow anything that outlives `'env`. Made by [`scope`].
pub struct Scope<'scope, 'env: 'scope> {
    group: WaitGroup,
    /// Cancelled by the first failure.
    failed: Context,
    /// What the caller of `scope` was within.
    inherited: Vec<(Context, Reach)>,
    /// Invariant in both: a shorter `'scope` would admit borrows that end before the wait.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

/// Fails the scope if its goroutine is dropped without having run.
struct Unstarted<'a>(&'a Context);

impl Drop for Unstarted<'_> {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl<'scope> Scope<'scope, '_> {
    /// Calls `f`. Its panic is noted before the others are interrupted, which may make them panic too. The error is a
    /// payload that was not kept.
    fn attempt<T>(&self, f: impl FnOnce() -> T) -> Result<T, impl Sized> {
        catch_unwind(AssertUnwindSafe(|| under(&self.failed, Reach::Waits, f))).map_err(|panic| {
            let not_kept = self.group.note_panic(panic);
            self.failed.cancel();
            not_kept
        })
    }

    /// Starts a goroutine that ends before the scope does. It may start others through the same scope.
    ///
    /// # Panics
    ///
    /// Outside a runtime.
    #[track_caller]
    pub fn go<T: Send + 'scope>(
        &'scope self,
        work: impl FnOnce() -> T + Send + 'scope,
    ) -> ScopedJoinHandle<'scope, T> {
        let (sender, output) = oneshot::channel();
        let unstarted = Unstarted(&self.failed);
        let job: Box<dyn FnOnce() + Send + 'scope> = Box::new(move || {
            mem::forget(unstarted);
            _ = under_all(&self.inherited, || self.attempt(|| drop(sender.send(work()))));
        });
        // SAFETY: only the lifetime changes. The group counts the job until it has been run or
        // dropped, and `scope` cannot be left before the count is zero. The count cannot rise after
        // that, since only the body and counted jobs can reach `self`. The output is dropped by the
        // job, or else belongs to the handle, which is bound by `'scope`.
        let job: Box<dyn FnOnce() + Send + 'static> = unsafe { mem::transmute(job) };
        self.group.go(job);
        ScopedJoinHandle { output, scope: PhantomData }
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Scope").field(&self.group).finish()
    }
}

/// A future for the output of a scoped goroutine, which runs whether or not this is waited on.
///
/// If the goroutine panics, so does the wait.
pub struct ScopedJoinHandle<'scope, T> {
    output: oneshot::Receiver<T>,
    scope: PhantomData<&'scope ()>,
}

impl<T> Future for ScopedJoinHandle<'_, T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<T> {
        let output = self.output.poll_uninterrupted(cx);
        if output.is_pending() {
            gmp_executor::note_wait(gmp_executor::WaitReason::Join);
        }
        output.map(|output| output.unwrap_or_else(|_| resume_unwind(Box::new(Consequence))))
    }
}

impl<T> fmt::Debug for ScopedJoinHandle<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScopedJoinHandle").finish_non_exhaustive()
    }
}
