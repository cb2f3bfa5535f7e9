//! Seeing inside a running program.
