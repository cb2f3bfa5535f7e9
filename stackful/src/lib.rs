//! Stacks, the context switch and thread-local blocks for gmp's goroutines.
