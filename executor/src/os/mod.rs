//! What the scheduler asks of the operating system, with the portable forms beside Linux's.

pub(crate) mod fence;
pub(crate) mod probe;
pub(crate) mod thread;
pub(crate) mod usage;
