use std::hint::black_box;
use std::io::ErrorKind;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use gmp_stackful::{Stack, StackSpec, Stats, next_retirement, retire_idle, stats};

use crate::coroutine::{Coroutine, best};
use crate::support::alone;

const HOUR: Duration = Duration::from_secs(3600);

#[test]
fn a_stack_is_one_word() {
    assert_eq!(size_of::<Option<Stack>>(), size_of::<usize>());
}

#[test]
fn the_whole_size_is_usable() {
    fn descend(from: usize, depth: usize) {
        let local = 0u8;
        if from - std::ptr::from_ref(black_box(&local)).addr() < depth {
            descend(from, depth);
        }
        black_box(&local);
    }
    for size in [0, 1, 40_000, 1 << 20, (8 << 20) + 1] {
        let stack = Stack::new(best(size)).unwrap();
        assert_eq!(stack.spec(), best(size));
        let depth = size.max(32 << 10) - 2048;
        Coroutine::on(stack, move |_| descend(std::ptr::from_ref(&depth).addr(), depth)).finish();
    }
}

#[test]
fn an_absurd_size_is_an_error() {
    for size in [1 << 50, usize::MAX] {
        let error = Stack::new(best(size)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().contains("stack_size"), "{error}");
    }
}

#[test]
fn stacks_are_counted_through_their_lives() {
    alone(|| {
        let count = |in_use, pooled, retired, abandoned| {
            assert_eq!(stats(), Stats { in_use, pooled, retired, abandoned })
        };
        let [first, second, third] = [(); 3].map(|()| Stack::new(best(0)).unwrap());
        count(3, 0, 0, 0);
        assert_eq!(next_retirement(HOUR), None);
        let before = Instant::now();
        drop((first, second));
        third.abandon();
        count(0, 2, 0, 1);
        assert!((before + HOUR..=Instant::now() + HOUR).contains(&next_retirement(HOUR).unwrap()));
        assert_eq!(next_retirement(Duration::MAX), None);
        retire_idle(HOUR);
        retire_idle(Duration::MAX);
        count(0, 2, 0, 1);
        let _reused = Stack::new(best(0)).unwrap();
        retire_idle(Duration::ZERO);
        count(1, 0, 1, 1);
        Coroutine::on(Stack::new(best(0)).unwrap(), |_| ()).finish();
        count(1, 1, 0, 1);
    });
}

#[test]
fn stacks_made_at_once_do_not_overlap() {
    let make = |thread: usize| {
        let park = |index| {
            let mut coroutine = Coroutine::on(Stack::new(best(48 << 10)).unwrap(), move |yielder| {
                let pattern = black_box([(thread, index); 64]);
                yielder.suspend();
                assert_eq!(black_box(&pattern), &[(thread, index); 64]);
            });
            coroutine.resume();
            coroutine
        };
        (0..500).map(park).collect::<Vec<_>>().into_iter().for_each(Coroutine::finish);
        retire_idle(Duration::ZERO);
    };
    alone(|| thread::scope(|scope| (0..4).for_each(|thread| _ = scope.spawn(move || make(thread)))));
}

#[test]
fn an_abandoned_frame_stays_valid() {
    let (sender, receiver) = mpsc::channel();
    Coroutine::new(move |yielder| {
        let value = 0x5eed_u64;
        sender.send(std::ptr::from_ref(&value).expose_provenance()).unwrap();
        yielder.suspend();
    })
    .resume();
    Coroutine::new(|_| _ = black_box([0xff_u8; 8192])).finish();
    retire_idle(Duration::ZERO);
    // SAFETY: the frame was abandoned, and never returned.
    assert_eq!(unsafe { *std::ptr::with_exposed_provenance::<u64>(receiver.recv().unwrap()) }, 0x5eed);
}

#[test]
fn the_portable_paths_have_no_blocks() {
    alone(|| {
        gmp_stackful::force_portable();
        assert!(gmp_stackful::thread_local_blocks().unwrap_err().contains("portable"));
        let error = Stack::new(StackSpec { size: 0, own_thread_locals: true }).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        Coroutine::new(|yielder| yielder.suspend()).finish();
    });
}

/// These count the kernel's pages and mappings, which an emulator does not pass through.
#[cfg(target_os = "linux")]
mod scale {
    use super::*;
    use crate::limits::{leave_address_space, leave_mappings};

    #[test]
    fn running_out_of_mappings_leaves_room() {
        alone(|| {
            gmp_stackful::force_portable();
            leave_mappings(4000);
            let mut stacks = Vec::new();
            let error = loop {
                match Stack::new(best(0)) {
                    Ok(stack) => stacks.push(stack),
                    Err(error) => break error,
                }
            };
            assert!(error.to_string().contains("vm.max_map_count"), "{error}");
            assert!((1900..2100).contains(&stacks.len()), "{}", stacks.len());
            let threads: Vec<_> = (0..200).map(|_| thread::spawn(|| vec![1u8; 1 << 20])).collect();
            threads.into_iter().for_each(|thread| assert_eq!(thread.join().unwrap()[0], 1));
            stacks.pop();
            Stack::new(best(0)).unwrap();
        });
    }

    #[test]
    fn running_out_of_address_space_names_the_limit() {
        alone(|| {
            let spec = best(64 << 20);
            leave_address_space(1 << 30);
            let stacks: Vec<_> = std::iter::from_fn(|| Stack::new(spec).ok()).collect();
            assert!((14..16).contains(&stacks.len()), "{}", stacks.len());
            assert!(Stack::new(spec).unwrap_err().to_string().contains("RLIMIT_AS"));
            let small: Vec<_> = std::iter::from_fn(|| Stack::new(best(0)).ok()).collect();
            assert_eq!(thread::spawn(|| vec![1u8; 4 << 20]).join().unwrap()[0], 1, "{}", small.len());
        });
    }

    #[cfg(target_env = "gnu")]
    #[test]
    fn retirement_gives_pages_back() {
        use crate::limits::status;
        alone(|| {
            let before = status("VmRSS");
            let burst: Vec<_> = (0..1000)
                .map(|_| {
                    let mut coroutine = Coroutine::new(|yielder| {
                        black_box(&mut [1u8; 64 << 10]);
                        drop(black_box((1..200).map(|size| vec![1u8; size * 5]).collect::<Vec<_>>()));
                        yielder.suspend();
                    });
                    coroutine.resume();
                    coroutine
                })
                .collect();
            burst.into_iter().for_each(Coroutine::finish);
            let peak = status("VmRSS") - before;
            retire_idle(Duration::ZERO);
            let left = status("VmRSS") - before;
            assert!(left < peak / 10, "{left} bytes of {peak} are left");
        });
    }
}
