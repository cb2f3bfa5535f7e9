// The body of both the executable and the shared library. Cargo would do without LTO for a library that
// the executable could link to.

mod churn;
#[path = "../../../goroutines/moving.rs"]
mod moving;
#[path = "../../../goroutines/thread_locals.rs"]
mod thread_locals;

/// Aborts the process if any check fails.
#[unsafe(no_mangle)]
pub extern "C" fn check_goroutines() {
    assert_eq!(gmp::goroutine_mode(), gmp::GoroutineMode::OwnThreadLocals);
    thread_locals::an_address_that_the_compiler_keeps();
    thread_locals::a_reference_inside_with();
    thread_locals::the_current_thread();
    thread_locals::errno();
    thread_locals::pthread_keys();
    thread_locals::panicking_after_a_destructor_parked();
    thread_locals::the_reentrant_lock_of_std();
    thread_locals::a_recursive_pthread_mutex();
    thread_locals::an_rc_from_a_thread_local_has_one_user();
    churn::allocate_fail_and_yield();
    println!("thread-locals, errno and the heap stayed right");
}
