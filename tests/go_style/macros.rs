//! What tokio's suite leaves out of `select!`, `join!` and `pin!`.
#![forbid(unsafe_code)]

use crate::Defer;
use std::cell::RefCell;
use std::future::{pending, ready};

#[gmp::test]
async fn any_pattern_can_test_an_output_without_consuming_it() {
    let one = 1;
    let joined = gmp::select! {
        biased;
        Ok(text) | Err(text @ "left") = ready(Err("right")) => text.to_owned(),
        Some((&1, mut text)) = ready(Some((&one, String::from("a")))) => {
            text.push('b');
            text
        }
    };
    assert_eq!(joined, "ab");
}

#[gmp::test]
async fn losers_are_dropped_before_the_handler_runs() {
    let events = RefCell::new(Vec::new());
    let guard = Defer(|| events.borrow_mut().push("dropped"));
    gmp::select! {
        () = async move { let _guard = guard; pending().await } => {}
        () = ready(()) => events.borrow_mut().push("handled"),
    }
    assert_eq!(*events.borrow(), ["dropped", "handled"]);
}

#[gmp::test]
async fn an_unbiased_select_reaches_every_branch() {
    let mut wins = [0; 3];
    for _ in 0..300 {
        wins[gmp::select! { n = ready(0) => n, n = ready(1) => n, n = ready(2) => n }] += 1;
    }
    assert!(wins.iter().all(|&wins| wins > 0), "{wins:?}");
}

#[gmp::test]
async fn the_callers_names_do_not_clash_with_the_macros() {
    let (futures, live, winner, slots, index, cx) = (1, 2, 3, 4, 5, 6);
    let sum = gmp::select! { (value,) = async { gmp::join!(ready(futures + live + slots)) } => value + winner + index + cx };
    assert_eq!(sum, 21);
}
