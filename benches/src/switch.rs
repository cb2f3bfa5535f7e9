//! The bare switch to another stack and back, with no scheduler. may's is the `generator` crate.

use crate::catalog::Entrant;
use crate::measure::nanos_each;
use gmp_stackful::{Context, Stack, StackSpec, enter_thread, switch};
use std::time::Instant;

pub fn run(entrant: Entrant, trips: usize) -> Option<f64> {
    match entrant {
        Entrant::Goroutines => Some(stackful(trips, true)),
        Entrant::Shared => Some(stackful(trips, false)),
        Entrant::May => Some(generator(trips)),
        _ => None,
    }
}

struct Sides {
    caller: Context,
    callee: Context,
    trips: usize,
}

unsafe extern "C" fn callee(mut message: *mut ()) -> ! {
    loop {
        let sides = message.cast::<Sides>();
        // SAFETY: every message is the caller's `Sides`, and the caller is suspended in `switch`.
        unsafe {
            (*sides).trips += 1;
            message = switch(&raw mut (*sides).callee, (*sides).caller, message);
        }
    }
}

fn stackful(trips: usize, own_thread_locals: bool) -> f64 {
    let _thread = enter_thread();
    let mut stack = Stack::new(StackSpec { size: 1 << 20, own_thread_locals }).expect("a stack");
    let entry = stack.prepare(callee);
    let entry = if own_thread_locals { entry } else { entry.with_current_thread_locals() };
    let sides = &raw mut *Box::leak(Box::new(Sides { caller: Context::EMPTY, callee: entry, trips: 0 }));
    let start = Instant::now();
    // SAFETY: the callee is new or suspended each time, and its frame has nothing to drop.
    let done = unsafe {
        for _ in 0..trips {
            switch(&raw mut (*sides).caller, (*sides).callee, sides.cast());
        }
        (*sides).trips
    };
    assert_eq!(done, trips);
    nanos_each(start, trips)
}

fn generator(trips: usize) -> f64 {
    let ones = generator::Gn::new_scoped(move |mut scope| {
        (1..trips).for_each(|_| scope.yield_with(1));
        1
    });
    let start = Instant::now();
    assert_eq!(ones.sum::<usize>(), trips);
    nanos_each(start, trips)
}
