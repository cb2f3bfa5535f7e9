//! Three stages joined by channels: count, square, add up.
//!
//! A stage that returns drops its `Sender`, which ends the next stage's loop. A stage
//! that panics does too, and then `scope` panics: a short sum never passes for the whole.

use gmp::chan;

#[gmp::main]
fn main() {
    let (numbers, to_square) = chan::bounded(0);
    let (squares, to_add) = chan::bounded(0);

    let sum: u64 = gmp::scope(|s| {
        s.go(move || (1..=1000).try_for_each(|n: u64| numbers.blocking_send(n)));
        s.go(move || to_square.iter().try_for_each(|n| squares.blocking_send(n * n)));
        to_add.iter().sum()
    });

    println!("the squares of 1 to 1000 add up to {sum}");
    assert_eq!(sum, 1000 * 1001 * 2001 / 6);
}
