//! Go's `WaitGroup`. [`scope`](crate::scope) and [`ErrGroup`](super::ErrGroup) are built on it.

use super::wait_queue::{Ticket, WaitQueue};
use crate::Wait;
use crate::debug::panics;
use gmp_executor::{WaitReason, poll_op};
use gmp_lock::Lock;
use std::any::Any;
use std::num::NonZeroU64;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{fmt, mem};

/// Waits for a number of goroutines to end. Clones share one count.
///
/// If a goroutine started by [`go`](Self::go) panics, so does [`wait`](Self::wait), once the others
/// have ended. Otherwise a group can be used again after its count has reached zero.
///
/// ```
/// # #[gmp::main] fn main() {
/// let (tx, rx) = gmp::chan::unbounded();
/// let group = gmp::sync::WaitGroup::new();
/// for n in 1..=3 {
///     let tx = tx.clone();
///     group.go(move || tx.try_send(n).unwrap());
/// }
/// group.wait();
/// assert_eq!(rx.len(), 3);
/// # }
/// ```
#[derive(Clone, Default)]
pub struct WaitGroup(Arc<Lock<State>>);

#[derive(Default)]
struct State {
    count: usize,
    waiters: WaitQueue<()>,
    failure: Option<Failure>,
    /// The goroutines whose panics a test would report, should nobody wait.
    unjoined: Vec<NonZeroU64>,
}

enum Failure {
    Panicked(Box<dyn Any + Send>),
    /// An earlier waiter has taken the payload.
    PassedOn,
    NeverRan,
}

/// The payload of a panic that only follows from another failure, which is the one to pass on.
pub(crate) struct Consequence;

impl Failure {
    /// Among failures of one rank, the first counts.
    fn rank(&self) -> u8 {
        match self {
            Self::Panicked(payload) if payload.is::<Consequence>() => 0,
            Self::NeverRan => 1,
            Self::Panicked(_) | Self::PassedOn => 2,
        }
    }
}

impl WaitGroup {
    /// A group whose count is zero.
    pub fn new() -> Self {
        Self::default()
    }

    /// Starts a goroutine, and counts it until it ends.
    ///
    /// # Panics
    ///
    /// Outside a runtime.
    #[track_caller]
    pub fn go(&self, work: impl FnOnce() + Send + 'static) {
        self.add(1);
        let job = Job { work, member: Member { group: self.clone(), failure: Some(Failure::NeverRan) } };
        drop(crate::go(move || job.run()));
    }

    /// Counts `n` more pieces of work, each to be ended by [`done`](Self::done).
    ///
    /// Prefer [`go`](Self::go): work that panics before its `done` leaves `wait` waiting.
    ///
    /// # Panics
    ///
    /// If the count overflows.
    #[track_caller]
    pub fn add(&self, n: usize) {
        let added = self.0.with(|state, _| state.count.checked_add(n).map(|count| state.count = count));
        added.expect("the count of a WaitGroup overflowed");
    }

    /// Ends one piece of work that [`add`](Self::add) counted.
    ///
    /// # Panics
    ///
    /// If the count is zero.
    #[track_caller]
    pub fn done(&self) {
        let ended = self.0.with(|state, wakeups| {
            state.count = state.count.checked_sub(1)?;
            if state.count == 0 {
                state.waiters.serve_all(wakeups);
            }
            Some(())
        });
        ended.expect("`WaitGroup::done` was called more often than `add` allows");
    }

    /// Parks the goroutine, or blocks the thread, until the count is zero.
    ///
    /// # Panics
    ///
    /// If one of the group's goroutines has panicked: the first waiter gets the first payload, and
    /// later ones a message. Also if one never ran, for want of a stack or because the runtime shut down.
    #[track_caller]
    pub fn wait(&self) {
        self.until_empty().wait();
        self.pass_failure_on();
    }

    /// [`wait`](Self::wait) as a future, for async code, a select or a deadline. Safe to cancel.
    #[must_use = "futures do nothing unless you `.await` or `.wait()` them"]
    #[expect(clippy::manual_async_fn, reason = "to carry the `must_use` note")]
    pub fn finished(&self) -> impl Future<Output = ()> + Send + '_ {
        async {
            self.until_empty().await;
            self.pass_failure_on();
        }
    }

    pub(crate) fn until_empty(&self) -> impl Future<Output = ()> + Send + '_ {
        UntilEmpty { state: &self.0, ticket: None }
    }

    /// Keeps the payload of a panic for [`pass_failure_on`](Self::pass_failure_on), unless there is an
    /// earlier one. Returns the one not kept, since dropping it may panic.
    pub(crate) fn note_panic(&self, payload: Box<dyn Any + Send>) -> impl Sized + use<> {
        self.note(Failure::Panicked(payload))
    }

    fn note(&self, failure: Failure) -> Option<Failure> {
        match &mut self.0.lock().failure {
            Some(earlier) if earlier.rank() >= failure.rank() => Some(failure),
            kept => kept.replace(failure),
        }
    }

    #[track_caller]
    pub(crate) fn pass_failure_on(&self) {
        let failure = self.0.lock().failure.as_mut().map(|failure| match failure {
            Failure::NeverRan => Failure::NeverRan,
            _ => mem::replace(failure, Failure::PassedOn),
        });
        if failure.is_some() {
            let unjoined = mem::take(&mut self.0.lock().unjoined);
            unjoined.into_iter().for_each(panics::joined);
        }
        match failure {
            None => {}
            Some(Failure::Panicked(payload)) => resume_unwind(payload),
            Some(Failure::PassedOn) => panic!("a goroutine of this group panicked"),
            Some(Failure::NeverRan) => {
                panic!(
                    "a goroutine of this group never ran: there was no stack for it, or the runtime shut down"
                )
            }
        }
    }
}

impl fmt::Debug for WaitGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = self.0.lock().count;
        f.debug_struct("WaitGroup").field("count", &count).finish()
    }
}

/// Ready once the count has been zero, even if it has risen again since.
struct UntilEmpty<'a> {
    state: &'a Lock<State>,
    ticket: Option<Ticket>,
}

impl Future for UntilEmpty<'_> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let Self { state, ticket } = self.get_mut();
        poll_op(cx, WaitReason::WaitGroup, |cx| {
            state.with(|state, wakeups| match ticket {
                Some(_) => state.waiters.poll(ticket, cx.waker(), wakeups),
                None if state.count == 0 => Poll::Ready(()),
                None => {
                    *ticket = Some(state.waiters.push(cx.waker(), ()));
                    Poll::Pending
                }
            })
        })
    }
}

impl Drop for UntilEmpty<'_> {
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket.take() {
            self.state.with(|state, wakeups| state.waiters.cancel(ticket, wakeups));
        }
    }
}

/// Whether it runs or is dropped, `work` is gone before `member` is. Scopes rely on that.
struct Job<F> {
    work: F,
    member: Member,
}

impl<F: FnOnce()> Job<F> {
    /// The member is the goroutine's output, so it leaves the group only once the scheduler has counted that as ended.
    fn run(self) -> Member {
        let Self { work, mut member } = self;
        member.failure = catch_unwind(AssertUnwindSafe(work)).err().map(|payload| {
            let id = panics::note(&*payload);
            member.group.0.lock().unjoined.extend(id);
            Failure::Panicked(payload)
        });
        member
    }
}

/// One unit of a group's count.
struct Member {
    group: WaitGroup,
    failure: Option<Failure>,
}

impl Drop for Member {
    fn drop(&mut self) {
        let _not_kept = self.failure.take().and_then(|failure| self.group.note(failure));
        self.group.done();
    }
}
