//! Starting goroutines.

use crate::runtime::Handle;
use crate::task::JoinHandle;
use gmp_executor::{GoOptions, Label};
use std::io;

/// Starts `f` as a goroutine: sequential code with a stack and thread-locals of its own.
///
/// It waits for any future with [`.wait()`](crate::Wait::wait), which parks it and frees its thread, and
/// it may also simply block. A panic ends this goroutine alone and reaches its handle, as does the lack
/// of a stack. As in a thread pool, it may inherit the thread-locals of a goroutine that has ended.
///
/// ```
/// use gmp::Wait;
///
/// #[gmp::main]
/// fn main() {
///     let squares: Vec<_> = (1..=3).map(|n| gmp::go(move || n * n)).collect();
///     assert_eq!(squares.into_iter().map(|square| square.wait().unwrap()).sum::<i32>(), 14);
/// }
/// ```
///
/// It may outlive its caller, so it cannot borrow:
///
/// ```compile_fail,E0373
/// let name = String::from("gopher");
/// gmp::go(|| name.len());
/// ```
///
/// # Panics
/// Outside a runtime.
#[inline]
#[track_caller]
pub fn go<F, T>(f: F) -> JoinHandle<T>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    JoinHandle::started(gmp_executor::go(None, f, Label::of::<F>(None)))
}

/// Lets the other runnable tasks of this P go first. Outside a goroutine, it yields the thread.
#[inline]
pub fn gosched() {
    gmp_executor::gosched();
}

/// Starts a goroutine with other than the default settings.
///
/// ```
/// use gmp::{GoBuilder, Wait};
///
/// #[gmp::main]
/// fn main() -> std::io::Result<()> {
///     let parser = GoBuilder::new().name("parser").stack_size(16 << 20).go(|| "parsed")?;
///     assert_eq!(parser.wait()?, "parsed");
///     Ok(())
/// }
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "this starts nothing until you call `go`"]
pub struct GoBuilder(GoOptions);

impl GoBuilder {
    /// The settings of [`go`].
    pub fn new() -> GoBuilder {
        GoBuilder::default()
    }

    /// Names the goroutine in dumps, traces and the message for a stack overflow.
    pub fn name(mut self, name: impl Into<String>) -> GoBuilder {
        self.0.name = Some(name.into().into());
        self
    }

    /// The size of its stack in bytes, 1 MiB by default. Only the pages that it touches cost memory.
    pub fn stack_size(mut self, bytes: usize) -> GoBuilder {
        self.0.stack_size = bytes;
        self
    }

    /// Go's LockOSThread: the goroutine gets a thread to itself, uses that thread's own thread-locals,
    /// and takes the thread with it when it ends. For libraries that depend on the kernel's idea of a thread.
    pub fn lock_os_thread(mut self) -> GoBuilder {
        self.0.lock_os_thread = true;
        self
    }

    /// Gives the goroutine no thread-locals of its own, which saves a page of memory.
    /// It uses those of whichever thread runs it, and that may change at each park.
    ///
    /// # Safety
    /// No code in the goroutine, in any library or in the allocator, may use the address or the state
    /// of a thread-local across a park. The compiler may keep such an address on its own, so no function
    /// that parks, once others are inlined into it, may touch a thread-local. That includes `errno`,
    /// `thread::current`, reentrant locks such as stdout's, and parking while a panic unwinds.
    pub unsafe fn share_thread_locals(mut self) -> GoBuilder {
        // SAFETY: the caller's promise.
        unsafe { self.0.share_thread_locals() };
        self
    }

    /// Its thread-locals are never reused or dropped, as those of a program's main thread are not.
    pub(crate) fn last_on_its_thread_locals(mut self) -> GoBuilder {
        self.0.last_on_its_thread_locals = true;
        self
    }

    /// Starts `f` on the current runtime. Its stack, and its thread if it needs one, are reserved at once.
    ///
    /// # Errors
    /// If there is no memory, mapping or thread for it. The error names the limit.
    ///
    /// # Panics
    /// Outside a runtime.
    #[track_caller]
    pub fn go<F, T>(self, f: F) -> io::Result<JoinHandle<T>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.go_on(f, &Handle::current())
    }

    /// Like [`GoBuilder::go`], on the runtime of `handle`.
    #[track_caller]
    pub fn go_on<F, T>(self, f: F, handle: &Handle) -> io::Result<JoinHandle<T>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        Ok(JoinHandle::started(Some(handle.sched.go_with(self.0, f, Label::of::<F>(None))?)))
    }
}

/// How goroutines get thread-locals of their own in this process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum GoroutineMode {
    /// Each stack carries its own, and goroutines move freely between threads.
    OwnThreadLocals,
    /// The fallback: each goroutine has a thread. As sound, but slower, and bound by the thread cap.
    LockedThread,
}

/// Which way goroutines run here. It never changes.
pub fn goroutine_mode() -> GoroutineMode {
    crate::runtime::settings::debug();
    if gmp_executor::thread_local_blocks().is_ok() {
        GoroutineMode::OwnThreadLocals
    } else {
        GoroutineMode::LockedThread
    }
}
