//! The checks of the shared library, as an executable.

include!("checks.rs");

fn main() {
    check_goroutines();
}
