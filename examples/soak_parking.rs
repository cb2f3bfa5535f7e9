//! `soak`, with the blocking calls of `std` parking their goroutines:
//! `cargo run --release --example soak_parking -- SECONDS [SEED]`.

gmp::park_blocking_calls!();

#[path = "soak/mod.rs"]
mod soak;

fn main() {
    soak::run();
}
