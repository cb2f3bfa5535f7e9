//! The syntax that `select!` and `chan::select!` share.

/// Reads `pattern = future, if condition => handler` arms, and calls the macro `$then` with
///
/// ```text
/// $mode [((index Variant) (pattern) (future) (condition) (handler))...] [default] [else]
/// ```
///
/// Each arm costs one level of recursion, so 64 of them fit in the compiler's default limit.
#[doc(hidden)]
#[macro_export]
macro_rules! __arms {
    ($then:ident $mode:tt { $($input:tt)* }) => {
        $crate::__arms!(@($then $mode) [] [] [] [
            (0 A0) (1 A1) (2 A2) (3 A3) (4 A4) (5 A5) (6 A6) (7 A7) (8 A8) (9 A9) (10 A10) (11 A11)
            (12 A12) (13 A13) (14 A14) (15 A15) (16 A16) (17 A17) (18 A18) (19 A19) (20 A20) (21 A21)
            (22 A22) (23 A23) (24 A24) (25 A25) (26 A26) (27 A27) (28 A28) (29 A29) (30 A30) (31 A31)
            (32 A32) (33 A33) (34 A34) (35 A35) (36 A36) (37 A37) (38 A38) (39 A39) (40 A40) (41 A41)
            (42 A42) (43 A43) (44 A44) (45 A45) (46 A46) (47 A47) (48 A48) (49 A49) (50 A50) (51 A51)
            (52 A52) (53 A53) (54 A54) (55 A55) (56 A56) (57 A57) (58 A58) (59 A59) (60 A60) (61 A61)
            (62 A62) (63 A63) one_too_many
        ] $($input)*)
    };

    (@$call:tt $arms:tt $default:tt $else:tt [] $($rest:tt)*) => {
        ::core::compile_error!("a select has at most 64 arms")
    };
    (@($then:ident $mode:tt) $arms:tt $default:tt $else:tt $names:tt) => {
        $crate::$then!($mode $arms $default $else)
    };

    // As in `match`, a handler that is a block needs no comma. So each kind of arm has three rules.
    (@$call:tt $arms:tt [] $else:tt $names:tt default => $handler:block, $($rest:tt)*) => {
        $crate::__arms!(@$call $arms [$handler] $else $names $($rest)*)
    };
    (@$call:tt $arms:tt [] $else:tt $names:tt default => $handler:block $($rest:tt)*) => {
        $crate::__arms!(@$call $arms [$handler] $else $names $($rest)*)
    };
    (@$call:tt $arms:tt [] $else:tt $names:tt default => $handler:expr $(, $($rest:tt)*)?) => {
        $crate::__arms!(@$call $arms [$handler] $else $names $($($rest)*)?)
    };
    (@$call:tt $arms:tt $default:tt [] $names:tt else => $handler:expr $(,)?) => {
        $crate::__arms!(@$call $arms $default [$handler] $names)
    };
    (@$call:tt $arms:tt $default:tt $else:tt $names:tt default => $($rest:tt)*) => {
        ::core::compile_error!("a select has at most one `default` arm")
    };
    (@$call:tt $arms:tt $default:tt $else:tt $names:tt else => $($rest:tt)*) => {
        ::core::compile_error!("the `else` arm of a select comes last")
    };
    (
        @$call:tt [$($arms:tt)*] $default:tt $else:tt [$name:tt $($names:tt)*]
        $(#[cfg($cfg:meta)])* $pattern:pat = $future:expr $(, if $on:expr)? => $handler:block, $($rest:tt)*
    ) => {{
        #[cfg(all($($cfg),*))]
        { $crate::__arms!(@$call [$($arms)* ($name ($pattern) ($future) ($($on)?) ($handler))] $default $else [$($names)*] $($rest)*) }
        #[cfg(not(all($($cfg),*)))]
        { $crate::__arms!(@$call [$($arms)*] $default $else [$name $($names)*] $($rest)*) }
    }};
    (
        @$call:tt [$($arms:tt)*] $default:tt $else:tt [$name:tt $($names:tt)*]
        $(#[cfg($cfg:meta)])* $pattern:pat = $future:expr $(, if $on:expr)? => $handler:block $($rest:tt)*
    ) => {{
        #[cfg(all($($cfg),*))]
        { $crate::__arms!(@$call [$($arms)* ($name ($pattern) ($future) ($($on)?) ($handler))] $default $else [$($names)*] $($rest)*) }
        #[cfg(not(all($($cfg),*)))]
        { $crate::__arms!(@$call [$($arms)*] $default $else [$name $($names)*] $($rest)*) }
    }};
    (
        @$call:tt [$($arms:tt)*] $default:tt $else:tt [$name:tt $($names:tt)*]
        $(#[cfg($cfg:meta)])* $pattern:pat = $future:expr $(, if $on:expr)? => $handler:expr $(, $($rest:tt)*)?
    ) => {{
        #[cfg(all($($cfg),*))]
        { $crate::__arms!(@$call [$($arms)* ($name ($pattern) ($future) ($($on)?) ($handler))] $default $else [$($names)*] $($($rest)*)?) }
        #[cfg(not(all($($cfg),*)))]
        { $crate::__arms!(@$call [$($arms)*] $default $else [$name $($names)*] $($($rest)*)?) }
    }};
}

/// `Some($wrap($value))` if the value fits the pattern, and otherwise `None`.
///
/// A pattern moves what it binds only after its guard has passed. This guard notes that it
/// was reached and then fails, which leaves the value whole, whatever the pattern is.
#[doc(hidden)]
#[macro_export]
macro_rules! __if_fits {
    ($value:expr, $pattern:pat, $wrap:path) => {{
        #[allow(unused_variables, unused_mut, unused_assignments, unreachable_code, unreachable_patterns)]
        {
            let (mut value, mut fits) = ($value, false);
            match value {
                $pattern
                    if {
                        fits = true;
                        false
                    } =>
                {
                    ::core::unreachable!()
                }
                _ => {}
            }
            if fits { $crate::macros::Some($wrap(value)) } else { $crate::macros::None }
        }
    }};
}

/// The first of the expressions that is there.
#[doc(hidden)]
#[macro_export]
macro_rules! __first {
    ($first:expr $(, $rest:expr)*) => {
        $first
    };
}
