//! A million rounds of an allocation, a failing system call and a yield.

use crate::moving::{change_thread, crowd};
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;
use std::{io, ptr};

type Parcel = [usize; 11];

/// Keeps freed parcels in an unlocked list for each thread, as jemalloc does, where LTO can inline it.
struct Caching;

#[global_allocator]
static ALLOCATOR: Caching = Caching;

thread_local!(static FREE: Cell<*mut u8> = const { Cell::new(ptr::null_mut()) });

// SAFETY: the list holds only blocks of one layout from `System`, each large enough for a link.
unsafe impl GlobalAlloc for Caching {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's, and a block on the list begins with its link.
        unsafe {
            if layout != Layout::new::<Parcel>() || FREE.get().is_null() {
                return System.alloc(layout);
            }
            FREE.replace(FREE.get().cast::<*mut u8>().read())
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's.
        unsafe {
            if layout != Layout::new::<Parcel>() {
                return System.dealloc(block, layout);
            }
            block.cast::<*mut u8>().write(FREE.replace(block));
        }
    }
}

pub fn allocate_fail_and_yield() {
    crowd(50, |index| {
        let id = gmp::task::id();
        for round in 0..20_000 {
            let stamp = index << 32 | round;
            let parcels: [Box<Parcel>; 2] = black_box([Box::new([stamp; 11]), Box::new([!stamp; 11])]);
            // SAFETY: both calls only fail.
            let (result, expected) = unsafe {
                match (index + round) % 2 {
                    0 => (libc::close(-1), libc::EBADF),
                    _ => (libc::access(c"".as_ptr(), libc::F_OK), libc::ENOENT),
                }
            };
            assert_eq!((result, io::Error::last_os_error().raw_os_error()), (-1, Some(expected)));
            if round % 200 == index {
                change_thread();
            } else {
                gmp::gosched();
            }
            assert_eq!((*parcels[0], *parcels[1], gmp::task::id()), ([stamp; 11], [!stamp; 11], id));
        }
    });
}
