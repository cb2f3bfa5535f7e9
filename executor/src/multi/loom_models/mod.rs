//! Models that run this scheduler's own code under loom.

mod idle;
mod queue;
