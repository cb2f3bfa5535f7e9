//! The definitions that ours hide: glibc's, or those of a preloaded library.

use libc::*;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

#[inline]
fn find(address: &AtomicPtr<c_void>, name: &str) -> *mut c_void {
    if address.load(Relaxed).is_null() {
        // SAFETY: the name ends in a zero.
        address.store(unsafe { dlsym(RTLD_NEXT, name.as_ptr().cast()) }, Relaxed);
    }
    address.load(Relaxed)
}

/// Arguments after a `;` are variadic. The functions may unwind, because `pthread_cancel` makes them.
macro_rules! functions {
    ($($name:ident($($arg:ident: $type:ty),* $(; $dots:tt $($rest:ident: $rest_type:ty),+)?) -> $result:ty;)+) => {
        struct Addresses {
            $($name: AtomicPtr<c_void>,)+
        }

        static ADDRESSES: Addresses = Addresses { $($name: AtomicPtr::new(ptr::null_mut()),)+ };

        /// Ahead of need, since a signal handler or the child of a fork cannot.
        pub(super) fn look_up_all() {
            $(find(&ADDRESSES.$name, concat!(stringify!($name), "\0"));)+
        }

        $(
            #[inline]
            pub(super) unsafe fn $name($($arg: $type),* $($(, $rest: $rest_type)+)?) -> $result {
                type Function = unsafe extern "C-unwind" fn($($type),* $(, $dots)?) -> $result;
                let address = find(&ADDRESSES.$name, concat!(stringify!($name), "\0"));
                // SAFETY: that is its signature, and the caller keeps its contract.
                unsafe {
                    let function = std::mem::transmute::<*mut c_void, Option<Function>>(address);
                    function.unwrap_or_else(|| abort())($($arg),* $($(, $rest)+)?)
                }
            }
        )+
    };
}

functions! {
    accept4(fd: c_int, address: *mut sockaddr, len: *mut socklen_t, flags: c_int) -> c_int;
    accept(fd: c_int, address: *mut sockaddr, len: *mut socklen_t) -> c_int;
    connect(fd: c_int, address: *const sockaddr, len: socklen_t) -> c_int;
    socket(domain: c_int, kind: c_int, protocol: c_int) -> c_int;
    close(fd: c_int) -> c_int;
    dup2(old: c_int, new: c_int) -> c_int;
    dup3(old: c_int, new: c_int, flags: c_int) -> c_int;
    epoll_ctl(epoll: c_int, op: c_int, fd: c_int, event: *mut epoll_event) -> c_int;
    fcntl(fd: c_int, command: c_int; ... argument: c_long) -> c_int;
    ioctl(fd: c_int, request: c_ulong; ... argument: c_long) -> c_int;
    setsockopt(fd: c_int, level: c_int, name: c_int, value: *const c_void, len: socklen_t) -> c_int;

    read(fd: c_int, buf: *mut c_void, len: usize) -> isize;
    readv(fd: c_int, parts: *const iovec, count: c_int) -> isize;
    recv(fd: c_int, buf: *mut c_void, len: usize, flags: c_int) -> isize;
    recvfrom(fd: c_int, buf: *mut c_void, len: usize, flags: c_int, from: *mut sockaddr, size: *mut socklen_t) -> isize;
    recvmsg(fd: c_int, message: *mut msghdr, flags: c_int) -> isize;
    write(fd: c_int, buf: *const c_void, len: usize) -> isize;
    writev(fd: c_int, parts: *const iovec, count: c_int) -> isize;
    send(fd: c_int, buf: *const c_void, len: usize, flags: c_int) -> isize;
    sendto(fd: c_int, buf: *const c_void, len: usize, flags: c_int, to: *const sockaddr, size: socklen_t) -> isize;
    sendmsg(fd: c_int, message: *const msghdr, flags: c_int) -> isize;
    poll(fds: *mut pollfd, count: nfds_t, timeout: c_int) -> c_int;
    ppoll(fds: *mut pollfd, count: nfds_t, timeout: *const timespec, mask: *const sigset_t) -> c_int;
    __chk_fail() -> !;

    clock_nanosleep(clock: clockid_t, flags: c_int, time: *const timespec, left: *mut timespec) -> c_int;
    nanosleep(time: *const timespec, left: *mut timespec) -> c_int;
    sched_yield() -> c_int;
    sleep(seconds: c_uint) -> c_uint;
    usleep(microseconds: c_uint) -> c_int;
    syscall(number: c_long; ... a: c_long, b: c_long, c: c_long, d: c_long, e: c_long, f: c_long) -> c_long;

    fork() -> pid_t;
    waitid(kind: idtype_t, id: id_t, info: *mut siginfo_t, options: c_int) -> c_int;
    waitpid(pid: pid_t, status: *mut c_int, options: c_int) -> pid_t;
    sigaction(signal: c_int, new: *const sigaction, old: *mut sigaction) -> c_int;
    signal(signal: c_int, handler: sighandler_t) -> sighandler_t;
    sigset(signal: c_int, handler: sighandler_t) -> sighandler_t;
    sysv_signal(signal: c_int, handler: sighandler_t) -> sighandler_t;
}
