//! Goroutines with the scheduler, the allocator and their own code optimised as one. In a shared library
//! the address of a thread-local costs a call, so the compiler is all the keener to keep it.

include!("checks.rs");
