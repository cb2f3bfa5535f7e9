//! Where the C library's functions cannot be replaced.

#[doc(hidden)]
#[macro_export]
macro_rules! __interpose {
    () => {};
}

pub(super) fn are_interposed() -> bool {
    false
}
