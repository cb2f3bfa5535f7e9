//! The syntax of `chan::select!`. Its workings are in `chan/select.rs`.

/// Go's `select`: waits until one of several operations can go ahead, and runs its handler.
///
/// It waits as [`Wait::wait`](crate::Wait::wait) does, so it suits a goroutine or a plain thread. Async
/// code has [`select!`](crate::select).
///
/// ```text
/// chan::select! {
///     pattern = operation, if condition => handler,   // up to 64; the condition is optional
///     default => handler,                             // optional: runs if no arm is ready at once
///     else => handler,                                // optional: runs if every arm is off
/// }
/// ```
///
/// An operation is a channel's `send`, `send_from` or `recv`, or any other future, such as a `sleep`
/// or a context's `done`. Among the arms that are ready, each has the same chance.
///
/// Only the arm that fires sends or receives. If a `send` loses, its value is dropped; `send_from`
/// keeps it. Other futures that lose are dropped, so they should be safe to cancel. A send inside
/// another future, or behind a reference, counts as such a future, and may go ahead though it loses.
///
/// An arm is off, like Go's nil channel, if its condition is false, and its operation is then not
/// evaluated. So is a `send_from` with an empty slot. An arm whose output does not fit its pattern goes
/// off too, and the rest wait on: `Ok(value) = rx.recv()` ignores a channel that has closed.
///
/// A handler runs after every operation has been dropped. It can use what they borrowed, and can
/// `break`, `continue`, `return` or use `?`.
///
/// # Panics
///
/// If every arm is off, and there is neither `else` nor `default`.
///
/// # Examples
///
/// ```
/// use gmp::time::{Duration, sleep};
/// use gmp::{Wait, chan};
///
/// # #[gmp::main] fn main() {
/// let ((numbers, rx), (quit, has_quit)) = (chan::bounded(0), chan::bounded::<()>(0));
/// let reader = gmp::go(move || (rx.iter().take(3).sum::<u32>(), drop(quit)).0);
/// for n in 1.. {
///     chan::select! {
///         Ok(()) = numbers.send(n) => {}
///         _ = has_quit.recv() => break,
///         () = sleep(Duration::from_secs(60)) => panic!("the reader is stuck"),
///     }
/// }
/// assert_eq!(reader.wait().unwrap(), 6);
/// # }
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! __chan_select {
    ($($arms:tt)*) => {
        $crate::__arms!(__chan_select_arms () { $($arms)* })
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __chan_select_arms {
    (
        ()
        [$((($index:tt $variant:ident) ($pattern:pat) ($future:expr) ($($on:expr)?) ($handler:expr)))*]
        [$($default:expr)?] [$($else:expr)?]
    ) => {{
        enum __Winner<$($variant),*> {
            $($variant($variant),)*
            NoneReady,
            NoneOn,
        }
        // The operations are the subject of a `match`, so that a temporary which one borrows lasts.
        #[allow(unused_mut, unused_variables, clippy::let_unit_value)]
        let mut winner = match ($($crate::__first!($($on,)? true),)*) {
            on => match ($($crate::__chan_case!($future, on.$index $(, $on)?),)*) {
                cases => {
                    let mut cases = ($(::core::pin::pin!(cases.$index),)*);
                    loop {
                        let arms = &mut [$(($index, cases.$index.as_mut().arm())),*];
                        match $crate::macros::chan_select(arms, $crate::__chan_has!($($default)?)) {
                            $($crate::macros::Selected::Fired($index) => {
                                let output = cases.$index.as_mut().finish();
                                if let $crate::macros::Some(winner) =
                                    $crate::__if_fits!(output, $pattern, __Winner::$variant)
                                {
                                    break winner;
                                }
                            })*
                            $crate::macros::Selected::NoneOn if !$crate::__chan_has!($($default)?)
                                || $crate::__chan_has!($($else)?) => break __Winner::NoneOn,
                            _ => break __Winner::NoneReady,
                        }
                    }
                }
            },
        };
        match winner {
            $(__Winner::$variant($pattern) => $handler,)*
            $(__Winner::NoneReady => $default,)?
            $(__Winner::NoneOn => $else,)?
            #[allow(unreachable_patterns)]
            _ => ::core::panic!("every arm of `chan::select!` is off, and there is no `else` arm"),
        }
    }};
}

/// The `Case` of one arm. With a condition, whose value is `$is_on`, the future may go unevaluated.
#[doc(hidden)]
#[macro_export]
macro_rules! __chan_case {
    ($future:expr, $is_on:expr) => {
        $crate::macros::Case::new($crate::macros::Some(match $crate::macros::Given($future) {
            given => {
                #[allow(unused_imports)]
                use $crate::macros::AnyFuture as _;
                given.operation()
            }
        }))
    };
    ($future:expr, $is_on:expr, $condition:expr) => {
        if $is_on {
            $crate::__chan_case!($future, true)
        } else {
            $crate::macros::Case::new($crate::macros::None)
        }
    };
}

/// Whether there is an expression.
#[doc(hidden)]
#[macro_export]
macro_rules! __chan_has {
    () => {
        false
    };
    ($expression:expr) => {
        true
    };
}
