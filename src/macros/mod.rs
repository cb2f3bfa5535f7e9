//! `select!`, `join!`, `try_join!` and `pin!`, and the items that their expansions name.
//!
//! This module is public only because those expansions land in other crates.

mod arms;
mod chan_select;
mod join;
mod order;
mod pin;
mod select;

pub use crate::calls::glibc as calls;
pub use crate::chan::select::{AnyFuture, Case, Given, Selected, select as chan_select};
pub use crate::debug::checks::Checks;
pub use gmp_executor::choose as thread_rng_n;
#[cfg(feature = "macros")]
pub use gmp_macros::{tokio_main, tokio_test};
pub use join::{Slot, infallible, join};
pub use order::{Biased, Random, Rotating};
pub use select::select;
pub use std::convert::{Infallible, identity};
pub use std::future::{Future, IntoFuture};
pub use std::option::Option::{None, Some};
pub use std::pin::Pin;
pub use std::result::Result::{self, Ok};
pub use std::task::{Poll::Ready, ready};
