//! `join!` and `try_join!`. The first is the second with an error that cannot happen.

use super::order::{Order, circle};
use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

/// Awaits several futures together on this task, and gives a tuple of their outputs.
///
/// Each poll starts one future further on, or with a leading `biased;` always at the first. The
/// futures share one task, so one that blocks its thread holds up the others: to run them in
/// parallel, [`spawn`](crate::spawn) them and join the handles.
///
/// ```
/// # #[gmp::main] async fn main() {
/// let (tx, rx) = gmp::chan::bounded(0);
/// assert_eq!(gmp::join!(tx.send('a'), rx.recv()), (Ok(()), Ok('a')));
/// # }
/// ```
#[macro_export]
macro_rules! join {
    (biased; $($future:expr),* $(,)?) => {
        $crate::macros::infallible($crate::__join!(($crate::macros::Biased, $crate::macros::Ok) (0u32) [] $($future,)*))
    };
    ($($future:expr),* $(,)?) => {
        $crate::macros::infallible($crate::__join!(($crate::macros::Rotating(0), $crate::macros::Ok) (0u32) [] $($future,)*))
    };
}

/// Like [`join!`], for futures that give a `Result`: the first `Err` ends it and drops the rest.
///
/// ```
/// # #[gmp::main] async fn main() {
/// let never = std::future::pending::<Result<u8, _>>();
/// assert_eq!(gmp::try_join!(never, async { Err::<u8, _>("no") }), Err("no"));
/// # }
/// ```
#[macro_export]
macro_rules! try_join {
    (biased; $($future:expr),* $(,)?) => {
        $crate::__join!(($crate::macros::Biased, $crate::macros::identity) (0u32) [] $($future,)*)
    };
    ($($future:expr),* $(,)?) => {
        $crate::__join!(($crate::macros::Rotating(0), $crate::macros::identity) (0u32) [] $($future,)*)
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __join {
    // Numbers the next future, and names it: hygiene makes each `slot` a different variable.
    ($how:tt ($($count:tt)*) [$($named:tt)*] $future:expr, $($rest:tt)*) => {
        $crate::__join!($how ($($count)* + 1) [$($named)* (slot ($($count)*) $future)] $($rest)*)
    };
    (($order:expr, $to_result:path) ($count:expr) [$(($slot:ident ($index:expr) $future:expr))*]) => {{
        let mut slots = ($($crate::macros::Slot::new($future),)*);
        let borrowed = &mut slots;
        let outcome = $crate::macros::join::<{ $count }, _>($order, move |_index, _cx| {
            let ($($slot,)*) = &mut *borrowed;
            $(if _index == $index {
                // SAFETY: only this macro can name `slots`, and it never moves them.
                return unsafe { $crate::macros::Pin::new_unchecked($slot) }.poll(_cx, $to_result);
            })*
            ::core::unreachable!()
        })
        .await;
        let ($($slot,)*) = &mut slots;
        #[allow(unreachable_code)]
        // SAFETY: as above.
        let outputs = outcome.map(|()| ($(unsafe { $crate::macros::Pin::new_unchecked($slot) }.take(),)*));
        outputs
    }};
}

pin_project_lite::pin_project! {
    /// A future, and later what it gave.
    #[project = Projection]
    #[project_replace = Replaced]
    #[allow(missing_docs)]
    pub enum Slot<F, T> {
        Running { #[pin] future: F },
        Finished { value: T },
        Empty,
    }
}

impl<F: Future, T> Slot<F, T> {
    /// A slot for a future that has not been polled.
    pub fn new(future: impl IntoFuture<IntoFuture = F>) -> Self {
        Self::Running { future: future.into_future() }
    }

    /// Polls the future unless it has finished. Keeps a success and returns a failure.
    pub fn poll<E>(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        to_result: impl FnOnce(F::Output) -> Result<T, E>,
    ) -> Poll<Result<(), E>> {
        if let Projection::Running { future } = self.as_mut().project() {
            let value = to_result(ready!(future.poll(cx)))?;
            self.set(Self::Finished { value });
        }
        Poll::Ready(Ok(()))
    }

    /// What the future gave.
    pub fn take(self: Pin<&mut Self>) -> T {
        match self.project_replace(Self::Empty) {
            Replaced::Finished { value } => value,
            _ => unreachable!("a join ends well only when every future has"),
        }
    }
}

/// Polls every branch until all have succeeded or one has failed.
#[inline]
pub fn join<const BRANCHES: u32, E>(
    mut order: impl Order,
    mut poll_branch: impl FnMut(u32, &mut Context<'_>) -> Poll<Result<(), E>>,
) -> impl Future<Output = Result<(), E>> {
    poll_fn(move |cx| {
        let mut finished = true;
        for index in circle(&mut order, BRANCHES) {
            finished &= poll_branch(index, cx)?.is_ready();
        }
        if finished { Poll::Ready(Ok(())) } else { Poll::Pending }
    })
}

/// The value of a result that has no other case.
pub fn infallible<T>(Ok(value): Result<T, Infallible>) -> T {
    value
}
