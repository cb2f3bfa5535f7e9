//! Waiting for a group of tasks.
