//! What the primitives allocate, and when they give it back.

use crate::probe::Probe;
use futures::FutureExt;
use gmp::sync::{Mutex, Semaphore, broadcast, mpsc};
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local! {
    static LIVE_BYTES: Cell<isize> = const { Cell::new(0) };
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes to `System` unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.set(LIVE_BYTES.get().wrapping_add_unsigned(layout.size()));
        ALLOCATIONS.set(ALLOCATIONS.get().wrapping_add(1));
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.set(LIVE_BYTES.get().wrapping_sub_unsigned(layout.size()));
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// How many more bytes this thread holds after `f`.
fn growth(f: impl FnOnce()) -> isize {
    let before = LIVE_BYTES.get();
    f();
    LIVE_BYTES.get() - before
}

#[test]
fn a_huge_capacity_costs_nothing_until_it_is_used() {
    let mut kept = None;
    let bytes = growth(|| {
        let ends = kept.insert((mpsc::channel(Semaphore::MAX_PERMITS), broadcast::channel(usize::MAX / 2)));
        ends.0.0.try_send(1_u64).unwrap();
        ends.1.0.send(1_u64).unwrap();
    });
    assert!(bytes < 1024, "{bytes}");
}

#[test]
fn a_buffer_goes_back_after_a_burst() {
    let (tx, mut rx) = mpsc::unbounded_channel();
    let burst = || (0..20_000_u64).for_each(|n| tx.send(n).unwrap());
    let held = growth(burst);
    assert!(held >= 160_000);
    assert_eq!(growth(|| while rx.try_recv().is_ok() {}), -held);

    burst();
    let mut all = Vec::with_capacity(20_000);
    assert_eq!(growth(|| assert_eq!(rx.recv_many(&mut all, usize::MAX).now_or_never(), Some(20_000))), -held);
}

#[test]
fn every_kind_of_channel_keeps_little_of_any_burst() {
    fn check<const SIZE: usize>(burst: usize, left: usize) {
        let (value, mpsc, chan) = ([0_u8; SIZE], mpsc::channel(burst), gmp::chan::bounded(burst));
        let (mut mpsc, mut broadcast) = (mpsc, broadcast::channel(burst));
        let mut kinds: [&mut dyn FnMut(bool); 3] = [
            &mut |send| if send { mpsc.0.try_send(value).unwrap() } else { _ = mpsc.1.try_recv().unwrap() },
            &mut |send| if send { chan.0.try_send(value).unwrap() } else { _ = chan.1.try_recv().unwrap() },
            &mut |send| {
                _ = if send { broadcast.0.send(value).is_ok() } else { broadcast.1.try_recv().is_ok() }
            },
        ];
        for (kind, step) in kinds.iter_mut().enumerate() {
            let kept = growth(|| {
                for left in [0, 0, left] {
                    (0..burst).for_each(|_| step(true));
                    (left..burst).for_each(|_| step(false));
                }
            });
            let allowed = if left == 0 { (32 * SIZE).max(1024) } else { 65 << 10 };
            assert!(kept <= allowed as isize, "kind {kind} kept {kept} bytes of {burst} times {SIZE}");
        }
    }
    for (burst, left) in [(10, 0), (100, 0), (256, 0), (1024, 0), (50_000, 3)] {
        check::<8>(burst, left);
        check::<64>(burst, left);
        check::<200>(burst, left);
    }
}

#[test]
fn a_burst_that_comes_again_is_given_its_room_in_two_steps() {
    let (tx, mut rx) = mpsc::unbounded_channel();
    let mut round = || {
        (0..4000_u64).for_each(|n| tx.send(n).unwrap());
        (0..4000).for_each(|n| assert_eq!(rx.try_recv(), Ok(n)));
    };
    round();
    let before = ALLOCATIONS.get();
    round();
    assert_eq!(ALLOCATIONS.get() - before, 2);
}

#[test]
fn a_wait_queue_goes_back_after_a_burst() {
    let semaphore = Semaphore::new(0);
    assert_eq!(growth(|| drop(Vec::from_iter((0..1000).map(|_| Probe::waiting(semaphore.acquire()))))), 0);
}

#[test]
fn steady_traffic_allocates_nothing() {
    let (tx, mut rx) = mpsc::channel(128);
    let mutex = Mutex::new(0);
    let mut round = || {
        (0..128).for_each(|n| tx.send(n).now_or_never().unwrap().unwrap());
        (0..128).for_each(|_| {
            *mutex.lock().now_or_never().unwrap() += rx.recv().now_or_never().unwrap().unwrap()
        });
    };
    round();
    let before = ALLOCATIONS.get();
    round();
    assert_eq!(ALLOCATIONS.get(), before);
}

#[test]
fn hot_futures_are_small() {
    let sizes = [size_of_val(&Semaphore::new(0).acquire()), size_of_val(&Mutex::new(()).lock())];
    assert!(sizes.iter().all(|&size| size <= 24), "{sizes:?}");
    assert!(size_of_val(&mpsc::channel(1).0.send([0_u8; 1000])) <= 1040);
}
