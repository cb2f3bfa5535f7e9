//! `select!`, for futures.

use super::order::{Order, circle};
use std::future::poll_fn;
use std::task::{Context, Poll};

/// Awaits several futures on this task, and runs the handler of the first to finish.
///
/// This is tokio's `select!`, for async code. Goroutines have [`chan::select!`](crate::chan::select).
///
/// ```text
/// select! {
///     biased;                                        // optional
///     pattern = future, if condition => handler,     // up to 64; the condition is optional
///     else => handler,                               // optional
/// }
/// ```
///
/// All conditions are evaluated first, and then all futures, also those whose condition is false:
/// these are never polled. A future whose output does not fit its pattern is out as well, and the
/// rest go on. `else` runs when no branch is left. A branch may carry `#[cfg(...)]`.
///
/// Every future is dropped before the handler runs, so a handler can use what they borrowed, and
/// can `break`, `continue`, `return` or use `?`. Whatever a losing future held is dropped with it:
/// in a loop, use operations that are safe to cancel, or [`pin!`](crate::pin) the future outside
/// and pass `&mut future`.
///
/// Each poll starts at a random branch, or with `biased;` at the top. The branches share one task,
/// so one that blocks its thread holds up the others.
///
/// # Panics
///
/// If no branch is left and there is no `else`.
///
/// # Examples
///
/// ```
/// use gmp::time::{Duration, sleep};
///
/// # #[gmp::main] async fn main() {
/// let work = gmp::spawn(async { 6 * 7 });
/// let answer = gmp::select! {
///     Ok(answer) = work => Some(answer),
///     () = sleep(Duration::from_secs(60)) => None,
/// };
/// assert_eq!(answer, Some(42));
/// # }
/// ```
#[macro_export]
macro_rules! select {
    (biased; $($branches:tt)*) => {
        $crate::__arms!(__select Biased { $($branches)* })
    };
    ($($branches:tt)*) => {
        $crate::__arms!(__select Random { $($branches)* })
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __select {
    ($order:ident $branches:tt [$default:expr] $else:tt) => {
        ::core::compile_error!("`default` belongs to `chan::select!`; here, use `biased;` and a last branch that is ready")
    };
    ($order:ident $branches:tt [] []) => {
        $crate::__select!($order $branches [] [::core::panic!("all branches are disabled and there is no else branch")])
    };
    ($order:ident [] [] [$else:expr]) => {
        $else
    };
    (
        $order:ident
        [$((($index:tt $variant:ident) ($pattern:pat) ($future:expr) ($($on:expr)?) ($handler:expr)))*]
        [] [$else:expr]
    ) => {{
        enum __Winner<$($variant),*> {
            $($variant($variant),)*
        }
        #[allow(unused_mut)]
        let mut winner = {
            let live = 0u64 $(| (if $crate::__first!($($on,)? true) { 1u64 << $index } else { 0u64 }))*;
            // A tuple of its own, so that a borrowed temporary lives as long as the futures.
            let given = ($($future,)*);
            let mut futures = ($($crate::macros::IntoFuture::into_future(given.$index),)*);
            let futures = &mut futures;
            $crate::macros::select::<{ [$($index),*].len() as u32 }, _>(
                $crate::macros::$order,
                live,
                move |index, cx| match index {
                    $(#[allow(unreachable_code)] $index => {
                        // SAFETY: the tuple is shadowed, so it stays where it is until it is dropped.
                        let future = unsafe { $crate::macros::Pin::new_unchecked(&mut (*futures).$index) };
                        // The `return` also settles an output type that nothing else does, as in `_ = pending()`.
                        let output = $crate::macros::ready!($crate::macros::Future::poll(future, cx));
                        $crate::macros::Ready($crate::__if_fits!(output, $pattern, __Winner::$variant))
                    })*
                    _ => ::core::unreachable!(),
                },
            )
            .await
        };
        match winner {
            $($crate::macros::Some(__Winner::$variant($pattern)) => $handler,)*
            $crate::macros::None => $else,
            #[allow(unreachable_patterns)]
            _ => ::core::unreachable!(),
        }
    }};
}

/// Polls the branches whose bit is set in `live` until one gives `Some`, or all have given `None`.
#[inline]
pub fn select<const BRANCHES: u32, T>(
    mut order: impl Order,
    mut live: u64,
    mut poll_branch: impl FnMut(u32, &mut Context<'_>) -> Poll<Option<T>>,
) -> impl Future<Output = Option<T>> {
    poll_fn(move |cx| {
        // Out of budget, gmp's operations all look pending, and any other future would always win.
        if !gmp_executor::has_budget() {
            std::task::ready!(gmp_executor::poll_charge(cx)).refund();
        }
        for index in circle(&mut order, BRANCHES) {
            if live & (1 << index) != 0 {
                match poll_branch(index, cx) {
                    Poll::Ready(None) => live &= !(1 << index),
                    Poll::Ready(winner) => return Poll::Ready(winner),
                    Poll::Pending => {}
                }
            }
        }
        if live == 0 {
            return Poll::Ready(None);
        }
        gmp_executor::note_wait(gmp_executor::WaitReason::Select);
        Poll::Pending
    })
}
