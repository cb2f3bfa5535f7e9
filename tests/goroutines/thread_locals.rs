//! Eight programs that go wrong if a coroutine moves between threads and uses their thread-locals.
//!
//! `tests/foreign` also calls them from an executable and a shared library that are built with fat LTO.

use crate::moving::{change_thread, crowd};
use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::panic::{catch_unwind, resume_unwind};
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{LazyLock, Mutex};
use std::{io, ptr, thread};

const GOROUTINES: usize = 12;
const MOVES: usize = 10;

#[cfg_attr(test, test)]
pub fn an_address_that_the_compiler_keeps() {
    thread_local!(static VALUE: Cell<usize> = const { Cell::new(0) });
    #[inline(never)]
    fn looked_up_afresh() -> usize {
        VALUE.get()
    }
    crowd(GOROUTINES, |index| {
        VALUE.set(index << 16);
        for moves in 1..=MOVES {
            change_thread();
            VALUE.set(VALUE.get() + 1);
            assert_eq!(std::hint::black_box(looked_up_afresh as fn() -> usize)(), (index << 16) + moves);
        }
    });
}

#[cfg_attr(test, test)]
pub fn a_reference_inside_with() {
    thread_local!(static LOG: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) });
    crowd(GOROUTINES, |index| {
        LOG.with_borrow_mut(|log| {
            log.clear();
            for _ in 0..MOVES {
                log.push(index);
                change_thread();
                assert!(LOG.with(|cell| ptr::eq(cell.as_ptr(), log)));
            }
        });
        assert_eq!(LOG.take(), [index; MOVES]);
    });
}

#[cfg_attr(test, test)]
pub fn the_current_thread() {
    static LIVE: LazyLock<Mutex<HashSet<thread::ThreadId>>> = LazyLock::new(Mutex::default);
    crowd(GOROUTINES, |_| {
        let own = thread::current();
        assert!(LIVE.lock().unwrap().insert(own.id()), "two live goroutines have one id");
        for _ in 0..MOVES {
            change_thread();
            assert_eq!(thread::current().id(), own.id());
            own.unpark();
            thread::park();
        }
        LIVE.lock().unwrap().remove(&own.id());
    });
}

#[cfg(unix)]
#[cfg_attr(test, test)]
pub fn errno() {
    #[cfg(target_os = "android")]
    use libc::__errno as location;
    #[cfg(target_os = "linux")]
    use libc::__errno_location as location;
    #[cfg(any(target_vendor = "apple", target_os = "freebsd"))]
    use libc::__error as location;
    /// Above every real error, which parking may leave behind as any library call may.
    const MARKS: i32 = 10_000;
    // SAFETY: C compilers keep this address for a whole function too. Closing -1 only fails.
    crowd(GOROUTINES, |index| unsafe {
        let (errno, mark) = (location(), MARKS + index as i32);
        for _ in 0..MOVES {
            errno.write(mark);
            change_thread();
            let found = io::Error::last_os_error().raw_os_error().unwrap();
            assert!(found == mark || (1..MARKS).contains(&found), "{found} in place of {mark}");
            assert_eq!((libc::close(-1), errno.read()), (-1, libc::EBADF));
        }
    });
}

#[cfg(unix)]
#[cfg_attr(test, test)]
pub fn pthread_keys() {
    let mut key = 0;
    // SAFETY: `key` is writable.
    assert_eq!(unsafe { libc::pthread_key_create(&mut key, None) }, 0);
    // SAFETY: the key exists, and its values are never followed.
    crowd(GOROUTINES, move |index| unsafe {
        assert_eq!(libc::pthread_setspecific(key, ptr::without_provenance(index + 1)), 0);
        for _ in 0..MOVES {
            change_thread();
            assert_eq!(libc::pthread_getspecific(key).addr(), index + 1);
        }
    });
}

#[cfg_attr(test, test)]
pub fn panicking_after_a_destructor_parked() {
    struct Parks<'a>(&'a AtomicUsize);
    impl Drop for Parks<'_> {
        fn drop(&mut self) {
            change_thread();
            self.0.fetch_add(thread::panicking().into(), SeqCst);
        }
    }
    crowd(GOROUTINES, |_| {
        let seen_panicking = AtomicUsize::new(0);
        for _ in 0..MOVES {
            let unwind = || {
                let _parks = Parks(&seen_panicking);
                resume_unwind(Box::new(()))
            };
            assert!(catch_unwind(unwind).is_err());
            drop(Parks(&seen_panicking));
        }
        assert_eq!(seen_panicking.into_inner(), MOVES);
    });
}

/// Moves while it holds a lock, which must keep the others out and let the owner in again.
fn hold_while_moving(inside: &AtomicUsize, lock_again: impl FnOnce()) {
    assert_eq!(inside.fetch_add(1, SeqCst), 0, "the lock admitted two goroutines");
    change_thread();
    lock_again();
    inside.fetch_sub(1, SeqCst);
}

#[cfg_attr(test, test)]
pub fn the_reentrant_lock_of_std() {
    static INSIDE: AtomicUsize = AtomicUsize::new(0);
    crowd(GOROUTINES, |_| {
        for _ in 0..MOVES {
            let _held = io::stderr().lock();
            hold_while_moving(&INSIDE, || drop(io::stderr().lock()));
        }
    });
}

#[cfg(unix)]
#[cfg_attr(test, test)]
pub fn a_recursive_pthread_mutex() {
    use std::cell::UnsafeCell;
    struct Recursive(UnsafeCell<libc::pthread_mutex_t>);
    // SAFETY: a pthread mutex is made for sharing.
    unsafe impl Sync for Recursive {}
    static MUTEX: Recursive = Recursive(UnsafeCell::new(libc::PTHREAD_MUTEX_INITIALIZER));
    static INSIDE: AtomicUsize = AtomicUsize::new(0);

    // SAFETY: the mutex is static, and initialised before any goroutine uses it.
    unsafe {
        let mut attributes = std::mem::zeroed();
        libc::pthread_mutexattr_init(&mut attributes);
        libc::pthread_mutexattr_settype(&mut attributes, libc::PTHREAD_MUTEX_RECURSIVE);
        assert_eq!(libc::pthread_mutex_init(MUTEX.0.get(), &attributes), 0);
        let lock = || assert_eq!(libc::pthread_mutex_lock(MUTEX.0.get()), 0);
        let unlock = || assert_eq!(libc::pthread_mutex_unlock(MUTEX.0.get()), 0);
        crowd(GOROUTINES, move |_| {
            for _ in 0..MOVES {
                lock();
                hold_while_moving(&INSIDE, lock);
                unlock();
                unlock();
            }
        });
    }
}

/// Clones an `Rc` out of a thread-local and yields, every other time inside `with`.
pub fn clone_rcs(goroutines: usize, yields: usize) {
    thread_local!(static USER: Rc<Cell<Option<usize>>> = Rc::default());
    crowd(goroutines, move |index| {
        let first = USER.with(Rc::clone);
        assert_eq!(first.replace(Some(index)), None, "another goroutine is using this cell");
        let mut clones = Vec::new();
        for round in 0..yields {
            let pause = if round == index % yields { change_thread } else { gmp::gosched };
            if round % 2 == 0 {
                pause();
            }
            USER.with(|user| {
                clones.push(user.clone());
                if round % 2 == 1 {
                    pause();
                }
                assert_eq!((user.get(), Rc::strong_count(user)), (Some(index), round + 3));
            });
        }
        drop(clones);
        assert_eq!((first.take(), Rc::strong_count(&first)), (Some(index), 2));
    });
}

#[cfg_attr(test, test)]
pub fn an_rc_from_a_thread_local_has_one_user() {
    clone_rcs(100, 100);
}
