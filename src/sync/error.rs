//! The boilerplate of error types.

/// Implements `Display` and `Error` from a list of `pattern => message`.
macro_rules! error {
    ($name:ident $(<$t:ident $(: $bound:path)?>)? { $($case:pat => $message:literal $(, $arg:ident)?;)+ }) => {
        impl$(<$t>)? std::fmt::Display for $name$(<$t>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match self {
                    $($case => write!(f, $message $(, $arg)?),)+
                }
            }
        }

        impl$(<$t $(: $bound)?>)? std::error::Error for $name$(<$t>)? {}
    };
}

/// Implements `Debug` as the type's name alone, whatever `T` is.
macro_rules! opaque_debug {
    ($($name:ident<$($life:lifetime,)? T>),+) => {$(
        impl<T> std::fmt::Debug for $name<$($life,)? T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )+};
}

pub(super) use {error, opaque_debug};
