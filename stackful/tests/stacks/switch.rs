use std::backtrace::Backtrace;
use std::hint::black_box;
use std::panic::catch_unwind;
use std::ptr;
use std::sync::mpsc;

use gmp_stackful::{Context, Stack, enter_thread, switch};

use crate::coroutine::{Coroutine, Yielder, best};

/// Keeps more integers and floats alive across `pause` than there are registers.
fn churn(seed: u64, mut pause: impl FnMut()) -> (u64, f64) {
    let mut integers: [u64; 16] = std::array::from_fn(|index| seed + index as u64);
    let mut floats = integers.map(|value| value as f64);
    for _ in 0..100 {
        for index in 0..16 {
            integers[index] = integers[index].wrapping_mul(31) ^ integers[(index + 1) % 16];
            floats[index] = floats[index] * 0.5 + floats[(index + 1) % 16];
        }
        pause();
    }
    (integers.into_iter().fold(0, u64::wrapping_add), floats.into_iter().sum())
}

#[test]
fn values_survive_on_both_sides() {
    let mut coroutine = Coroutine::new(|yielder| assert_eq!(churn(1, || yielder.suspend()), churn(1, || ())));
    assert_eq!(churn(2, || assert!(coroutine.resume())), churn(2, || ()));
    assert!(!coroutine.resume());
}

#[test]
fn stacks_switch_to_each_other() {
    struct Ring {
        contexts: [Context; 4],
        visits: Vec<usize>,
    }
    unsafe extern "C" fn entry(mut message: *mut ()) -> ! {
        // SAFETY: every member of the ring sends the ring to the next, which is suspended.
        unsafe {
            let own = (*message.cast::<Ring>()).visits.len() + 1;
            loop {
                let ring = message.cast::<Ring>();
                (*ring).visits.push(own);
                message = switch(&raw mut (*ring).contexts[own], (*ring).contexts[(own + 1) % 4], message);
            }
        }
    }
    let _thread = enter_thread();
    let mut stacks = [(); 3].map(|()| Stack::new(best(0)).unwrap());
    let mut ring = Ring { contexts: [Context::EMPTY; 4], visits: Vec::new() };
    for (context, stack) in ring.contexts[1..].iter_mut().zip(&mut stacks) {
        *context = stack.prepare(entry);
        if !stack.spec().own_thread_locals {
            *context = context.with_current_thread_locals();
        }
    }
    let message = ptr::from_mut(&mut ring);
    for _ in 0..2 {
        // SAFETY: the first stack is suspended, and the last switches back here.
        let answer =
            unsafe { switch(&raw mut (*message).contexts[0], (*message).contexts[1], message.cast()) };
        assert_eq!(answer, message.cast());
    }
    assert_eq!(ring.visits, [1, 2, 3, 1, 2, 3]);
}

#[test]
fn frames_are_aligned() {
    Coroutine::new(|_| assert_eq!(ptr::from_ref(black_box(&black_box(0u128))).addr() % 16, 0)).finish();
}

#[test]
fn a_panic_unwinds_within_the_stack() {
    Coroutine::new(|_| assert!(catch_unwind(|| std::panic::resume_unwind(Box::new(()))).is_err())).finish();
}

#[test]
fn a_running_backtrace_ends_at_the_base() {
    let (sender, receiver) = mpsc::channel();
    Coroutine::new(move |_| sender.send(Backtrace::force_capture()).unwrap()).finish();
    let text = receiver.recv().unwrap().to_string();
    let last =
        text.lines().rfind(|line| !line.trim().starts_with("at ") && !line.ends_with("<unknown>")).unwrap();
    assert!(text.contains("entry") && last.contains("stack_base"), "{text}");
}

#[test]
fn a_parked_backtrace_has_every_frame() {
    #[inline(never)]
    fn descend(depth: usize, yielder: &Yielder) {
        if depth == 0 {
            yielder.suspend()
        } else {
            descend(black_box(depth - 1), yielder)
        }
        black_box(depth);
    }
    let trace = |depth| {
        let mut coroutine = Coroutine::new(move |yielder| descend(depth, yielder));
        assert_eq!(coroutine.backtrace(), []);
        coroutine.resume();
        let addresses = coroutine.backtrace();
        coroutine.finish();
        addresses
    };
    let (shallow, deep) = (trace(0), trace(10));
    assert_eq!(deep.len(), shallow.len() + 10);
    assert_eq!((&deep[..2], &deep[12..]), shallow.split_at(2));
    assert!(deep[2..12].iter().all(|&address| address == deep[2]));
    assert!(shallow.len() >= 4, "suspend, descend, entry and the base: {shallow:x?}");
    assert_eq!(trace(2000).len(), 1024);
}
