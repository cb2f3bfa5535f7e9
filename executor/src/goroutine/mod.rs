//! A G with a stack of its own, and how sequential code waits, on such a stack or on a thread's.

mod bell;
pub mod call;
mod in_place;
pub mod interrupt;
mod layout;
mod routine;
mod run;
mod sleepers;
mod switch;
mod wait;

pub(crate) use in_place::{gopark_in_place, run_in_place};
pub use routine::GoOptions;
pub(crate) use routine::{Custom, Routine, parked_stack};
pub(crate) use run::{execute, start_trace};
pub(crate) use switch::{Carrier, G0, Left, enter, gopark};
pub(crate) use wait::wait_inside;
pub use wait::{blocking, gosched, may_block_in_place, wait};
