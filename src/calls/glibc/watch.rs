//! What is remembered of a descriptor from one call to the next: its kind, its place in a netpoller, and its timeouts.
//!
//! All of it is a cache. It is dropped when the descriptor is closed or changed through one of our symbols, and a wait
//! that has relied on it for long asks the kernel again: `fclose` and raw system calls go unseen.

use super::reminder::Reminder;
use super::{Outcome, Stop, WOULD_BLOCK, check, next};
use gmp_executor::call::Caller;
use gmp_executor::critical::{self, Critical};
use gmp_lock::Lock;
use gmp_reactor::{Netpoller, Registered, Registration};
use gmp_sys::cache;
use libc::c_int;
use mio::unix::SourceFd;
use mio::{Interest, Registry, Token};
use std::cell::Cell;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering::*};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

const SLOTS_IN_PAGE: usize = 1024;

/// A descriptor beyond these blocks.
static PAGES: [OnceLock<Box<[Slot]>>; 4096] = [const { OnceLock::new() }; 4096];
/// Counts the changes to any descriptor's flags and timeouts, since its duplicates share them.
static CHANGES: AtomicU64 = AtomicU64::new(0);

static ANY_UPPER_LAYER: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// While a watch is being made: the epoll instance that it has gone to.
    static REGISTERING: Cell<Option<c_int>> = const { Cell::new(None) };
}

#[derive(Default)]
struct Slot {
    /// Advances when the number passes to another file, or our place in a netpoller to another owner.
    generation: AtomicU64,
    /// A `Kind`, or zero.
    kind: AtomicU8,
    /// False if `watches` is empty.
    is_watched: AtomicBool,
    /// One for each runtime that has waited.
    watches: Lock<Vec<Arc<Watch>>>,
    reminder: Reminder,
}

impl Slot {
    #[inline]
    fn of(fd: c_int) -> Option<&'static Slot> {
        let fd = usize::try_from(fd).ok()?;
        Some(&PAGES.get(fd / SLOTS_IN_PAGE)?.get()?[fd % SLOTS_IN_PAGE])
    }

    fn make(fd: c_int) -> Option<&'static Slot> {
        let page = PAGES.get(usize::try_from(fd).ok()? / SLOTS_IN_PAGE)?;
        page.get_or_init(|| std::iter::repeat_with(Slot::default).take(SLOTS_IN_PAGE).collect());
        Slot::of(fd)
    }

    /// Critical code can only advance the generation, and leaves the watches to the next user.
    fn reset(&self, why: Reset) {
        self.kind.store(0, Relaxed);
        match self.is_watched.load(Acquire) {
            true if critical::is_marked() => _ = self.generation.fetch_add(1, AcqRel),
            true => self.drop_watches(why),
            false => {}
        }
    }

    /// Wakes whoever waits.
    fn drop_watches(&self, why: Reset) {
        let _critical = Critical::enter();
        let mut watches = {
            let mut watches = self.watches.lock();
            self.is_watched.store(false, Release);
            std::mem::take(&mut *watches)
        };
        if why == Reset::Closing {
            // They leave their netpollers now, or else a duplicate would keep them there.
            watches.retain(|watch| Arc::strong_count(watch) > 1);
        }
        self.generation.fetch_add(1, AcqRel);
        for watch in watches {
            watch.is_closed.store(why == Reset::Closing, Release);
            let mut waiters = Vec::new();
            watch.registration().wake_all(&mut waiters);
            waiters.into_iter().for_each(std::task::Waker::wake);
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Reset {
    /// The descriptor is about to be closed.
    Closing,
    /// Its number, or its place in the netpoller, is already someone else's.
    Stale,
}

/// Before `fd` is closed.
#[inline]
pub(super) fn forget(fd: c_int) {
    Slot::of(fd).into_iter().for_each(|slot| slot.reset(Reset::Closing));
}

/// The same, for a caller's own descriptor.
pub(super) fn forget_own(caller: &Caller, fd: c_int) {
    caller.aside(|| Slot::of(fd).into_iter().for_each(|slot| slot.drop_watches(Reset::Closing)));
}

/// For a descriptor that is new.
#[inline]
pub(super) fn renew(fd: c_int) {
    Slot::of(fd).into_iter().for_each(|slot| slot.reset(Reset::Stale));
}

/// Hears of each `epoll_ctl`, and so learns which instance a netpoller is.
#[inline]
pub(super) fn note_epoll(epoll: c_int) {
    if REGISTERING.get().is_some() {
        REGISTERING.set(Some(epoll));
    }
}

/// Gives up our watch on `fd`, if that is why `epoll` has refused someone else's. Returns whether it did.
pub(super) fn give_way(epoll: c_int, fd: c_int) -> bool {
    let is_in_the_way =
        |slot: &Slot| slot.watches.lock().iter().any(|watch| watch.epoll == epoll && watch.is_current());
    let is_ours = REGISTERING.get().is_none() && Slot::of(fd).is_some_and(is_in_the_way);
    if is_ours {
        renew(fd);
    }
    is_ours
}

/// After a descriptor's flags or timeouts have been set.
pub(super) fn note_change() {
    CHANGES.fetch_add(1, Release);
}

/// After a protocol has been put on top of any TCP socket.
pub(super) fn note_upper_layer() {
    ANY_UPPER_LAYER.store(true, Relaxed);
}

/// What `read` and `write` need to know.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Socket = 1,
    Other,
    /// It is never remembered: taking a file for a pipe could cut a read short.
    Pipe,
}

impl Kind {
    pub(super) fn of(caller: &Caller, fd: c_int) -> Kind {
        let slot = Slot::of(fd).or_else(|| caller.aside(|| Slot::make(fd)));
        match slot.map(|slot| slot.kind.load(Relaxed)) {
            Some(0) => {}
            Some(1) => return Kind::Socket,
            _ => return Kind::Other,
        }
        let kind = match status(fd).map(|status| status.st_mode & libc::S_IFMT) {
            Ok(libc::S_IFSOCK) => Kind::Socket,
            Ok(libc::S_IFIFO) => return Kind::Pipe,
            Ok(_) => Kind::Other,
            Err(_) => return Kind::Other,
        };
        slot.into_iter().for_each(|slot| slot.kind.store(kind as u8, Relaxed));
        kind
    }
}

pub(super) fn status(fd: c_int) -> Outcome<libc::stat> {
    // SAFETY: zeros are a valid `stat`, which the call fills in.
    unsafe {
        let mut status = std::mem::zeroed();
        check(libc::fstat(fd, &mut status)).map(|_| status)
    }
}

pub(super) fn flags(fd: c_int) -> Outcome<c_int> {
    // SAFETY: this command takes no argument.
    check(unsafe { next::fcntl(fd, libc::F_GETFL, 0) })
}

/// An option at the level of sockets, whose value is a `T`.
///
/// # Safety
/// Any bytes are a valid `T`.
unsafe fn option<T>(fd: c_int, name: c_int) -> Option<T> {
    // SAFETY: the caller's. The kernel writes no more than `len` bytes.
    unsafe {
        let (mut value, mut len) = (std::mem::zeroed::<T>(), size_of::<T>() as libc::socklen_t);
        (libc::getsockopt(fd, libc::SOL_SOCKET, name, (&raw mut value).cast(), &mut len) == 0)
            .then_some(value)
    }
}

/// None unless `fd` is a socket.
pub(super) fn int_option(fd: c_int, name: c_int) -> Option<c_int> {
    // SAFETY: it is an integer.
    unsafe { option(fd, name) }
}

/// Which way a call goes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    In,
    Out,
}

/// How long a call may wait, which is for ever if None. Fails if it may not wait at all.
pub(super) fn timeout(fd: c_int, direction: Direction) -> Outcome<Option<Duration>> {
    if flags(fd)? & libc::O_NONBLOCK != 0 {
        return Err(WOULD_BLOCK);
    }
    let name = if direction == Direction::In { libc::SO_RCVTIMEO } else { libc::SO_SNDTIMEO };
    // SAFETY: it is two integers.
    let time = unsafe { option::<libc::timeval>(fd, name) };
    Ok(time
        .map(|time| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000))
        .filter(|time| !time.is_zero()))
}

/// The count of changes when [`timeout`] was asked, and its answer.
pub(super) type Known = (u64, Option<Duration>);

pub(super) fn changes() -> u64 {
    CHANGES.load(Acquire)
}

/// A descriptor's place in one netpoller.
pub(super) struct Watch {
    registered: Registered<Number>,
    /// The address of the netpoller's shard, which `registered` keeps.
    shard: usize,
    epoll: c_int,
    inode: (libc::dev_t, libc::ino_t),
    is_tcp: bool,
    is_closed: AtomicBool,
    /// For each direction.
    timeouts: Lock<[Option<Known>; 2]>,
}

impl Watch {
    /// The one that `fd` has in the caller's netpoller already.
    #[inline]
    pub(super) fn find(caller: &Caller, fd: c_int) -> Option<Arc<Watch>> {
        let slot = Slot::of(fd).filter(|slot| slot.is_watched.load(Acquire))?;
        let shard = caller.with_netpoller(|poller| poller.shard(fd as usize).map(Arc::as_ptr))??.addr();
        slot.watches.lock().iter().find(|watch| watch.shard == shard && watch.is_current()).cloned()
    }

    /// The same, or else a new one.
    pub(super) fn of(caller: &Caller, fd: c_int) -> Outcome<Arc<Watch>> {
        Watch::find(caller, fd).map_or_else(
            || {
                let poller = caller.with_netpoller(Arc::clone).ok_or(Stop::Block)?;
                caller.aside(|| Watch::register(&poller, fd))
            },
            Ok,
        )
    }

    pub(super) fn register(poller: &Netpoller, fd: c_int) -> Outcome<Arc<Watch>> {
        let (slot, status) = (Slot::make(fd).ok_or(Stop::Block)?, status(fd)?);
        let shard = poller.shard(fd as usize).ok_or(Stop::Block)?.clone();
        let (address, mut watches) = (Arc::as_ptr(&shard).addr(), slot.watches.lock());
        watches.retain(|watch| watch.is_current() && !watch.registration().is_shut_down());
        if let Some(watch) = watches.iter().find(|watch| watch.shard == address) {
            return Ok(watch.clone());
        }
        let number = Number { fd, slot, generation: slot.generation.load(Acquire) };
        REGISTERING.set(Some(-1));
        let registered =
            Registered::new(shard, number, Interest::READABLE | Interest::WRITABLE | Interest::PRIORITY);
        let epoll = REGISTERING.take().expect("set above");
        // The one error that is not the kernel's is that the runtime has shut down.
        let refusal =
            |error: io::Error| error.raw_os_error().map_or(Stop::Error(libc::ECANCELED), |_| Stop::Block);
        let watch = Arc::new(Watch {
            registered: registered.map_err(refusal)?,
            shard: address,
            epoll,
            inode: (status.st_dev, status.st_ino),
            is_tcp: int_option(fd, libc::SO_PROTOCOL) == Some(libc::IPPROTO_TCP),
            is_closed: false.into(),
            timeouts: Lock::default(),
        });
        watches.push(watch.clone());
        slot.is_watched.store(true, Release);
        Ok(watch)
    }

    #[inline]
    pub(super) fn registration(&self) -> &Registration {
        self.registered.registration()
    }

    /// Makes a function that asks the processor for what the next call will need, and itself waits for none of it.
    #[inline]
    pub(super) fn prefetcher(&self) -> impl Fn() + Send {
        let slot = self.registered.source().slot;
        move || {
            cache::prefetch(self);
            cache::prefetch(slot);
        }
    }

    #[inline]
    pub(super) fn reminder(&self) -> &'static Reminder {
        &self.registered.source().slot.reminder
    }

    #[inline]
    pub(super) fn is_current(&self) -> bool {
        self.registered.source().is_current()
    }

    /// Whether it is a stream whose reads do not stop at the end of a record, as those of kernel TLS do.
    #[inline]
    pub(super) fn is_plain_tcp(&self) -> bool {
        self.is_tcp && !ANY_UPPER_LAYER.load(Relaxed)
    }

    /// Whether its descriptor was closed while someone had this.
    #[inline]
    pub(super) fn is_closed(&self) -> bool {
        self.is_closed.load(Acquire)
    }

    /// Asks the kernel whether its number still names the same file, and forgets the timeouts. Call it aside.
    pub(super) fn verify(&self) {
        let number = self.registered.source();
        *self.timeouts.lock() = [None; 2];
        if self.is_current()
            && status(number.fd).map(|status| (status.st_dev, status.st_ino)) != Ok(self.inode)
        {
            number.slot.kind.store(0, Relaxed);
            number.slot.drop_watches(Reset::Stale);
        }
    }

    #[inline]
    pub(super) fn known(&self, direction: Direction) -> Option<Known> {
        self.timeouts.lock()[direction as usize].filter(|&(then, _)| then == changes())
    }

    pub(super) fn learn(&self, direction: Direction, known: Known) {
        self.timeouts.lock()[direction as usize] = Some(known);
    }
}

/// A descriptor that is someone else's, and whose number may come to mean another.
struct Number {
    fd: c_int,
    slot: &'static Slot,
    generation: u64,
}

impl Number {
    #[inline]
    fn is_current(&self) -> bool {
        self.slot.generation.load(Acquire) == self.generation
    }
}

impl mio::event::Source for Number {
    fn register(&mut self, registry: &Registry, token: Token, interest: Interest) -> io::Result<()> {
        SourceFd(&self.fd).register(registry, token, interest)
    }

    fn reregister(&mut self, registry: &Registry, token: Token, interest: Interest) -> io::Result<()> {
        SourceFd(&self.fd).reregister(registry, token, interest)
    }

    fn deregister(&mut self, registry: &Registry) -> io::Result<()> {
        if self.is_current() { SourceFd(&self.fd).deregister(registry) } else { Ok(()) }
    }
}
