//! What retiring a block does for glibc's `malloc`.

use std::hint::black_box;
use std::mem;
use std::time::Duration;

use gmp_stackful::{Stack, retire_idle};

use crate::blocks::in_fork;
use crate::coroutine::{Coroutine, best};
use crate::support::{alone, child, finished};

fn alone_with(environment: &[(&str, &str)], body: impl FnOnce()) {
    finished(child(body).envs(environment.iter().copied()).output());
}

#[test]
fn retirement_leaks_no_heap() {
    alone(|| {
        let cycle = |times| {
            for _ in 0..times {
                Coroutine::new(|_| drop((1..200).map(|size| vec![1u8; size * 5]).collect::<Vec<_>>()))
                    .finish();
                retire_idle(Duration::ZERO);
            }
            // SAFETY: no preconditions.
            unsafe { libc::mallinfo2().uordblks }
        };
        let (warm, later) = (cycle(50), cycle(1000));
        assert!(later < warm + 16_000, "{warm} bytes grew to {later}");
        // One block's cache, if it stayed, would be larger than this thread's and all else together.
        let blocks: Vec<_> = (0..100).map(|_| Stack::new(best(1 << 20)).unwrap()).collect();
        for stack in blocks {
            Coroutine::on(stack, |_| drop((1..200).map(|size| vec![1u8; size * 5]).collect::<Vec<_>>()))
                .finish();
        }
        assert!(cycle(1) < later + 500_000);
    });
}

/// The tunable adds bins to the cache from glibc 2.42 on.
#[test]
fn retirement_leaks_no_heap_when_malloc_caches_large_chunks() {
    let tunables = [("GLIBC_TUNABLES", "glibc.malloc.tcache_max=65536")];
    alone_with(&tunables, || {
        let cycle = |times| {
            for _ in 0..times {
                Coroutine::new(|_| drop(black_box([8, 20_000].map(|size| vec![1u8; size])))).finish();
                retire_idle(Duration::ZERO);
            }
            // SAFETY: no preconditions.
            unsafe { libc::mallinfo2().uordblks }
        };
        let (warm, later) = (cycle(50), cycle(200));
        assert!(later < warm + 100_000, "{warm} bytes grew to {later}");
    });
}

/// From glibc 2.43 on, such a block points at a static dummy in place of a cache.
#[test]
fn a_block_retires_after_malloc_found_no_memory_for_its_cache() {
    let starve_and_retire = || {
        let boxed = Box::new(1u64);
        let mut coroutine = Coroutine::new(move |yielder| {
            drop(black_box(boxed));
            yielder.suspend();
        });
        let _thread = gmp_stackful::enter_thread();
        // SAFETY: this limits only the child, and only for a moment. The chunks are never used.
        let errors = unsafe {
            let mut limit = mem::zeroed();
            let read = libc::getrlimit(libc::RLIMIT_DATA, &mut limit);
            let lowered = libc::setrlimit(libc::RLIMIT_DATA, &libc::rlimit { rlim_cur: 4096, ..limit });
            // Bounded, as an emulator ignores the limit.
            (0..100_000).take_while(|_| !black_box(libc::malloc(600)).is_null()).for_each(drop);
            coroutine.resume();
            [read, lowered, libc::setrlimit(libc::RLIMIT_DATA, &limit)]
        };
        coroutine.finish();
        retire_idle(Duration::ZERO);
        errors == [0; 3] && gmp_stackful::next_retirement(Duration::ZERO).is_none()
    };
    // The fork leaves behind the harness's own thread, which would starve too.
    alone_with(&[("GLIBC_TUNABLES", "glibc.malloc.arena_max=1")], || in_fork(starve_and_retire));
}
