//! A group of goroutines that fails as one.
