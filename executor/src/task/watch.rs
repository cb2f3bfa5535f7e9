//! Following one G through its life, for the hooks, histograms and spans of `--cfg tokio_unstable`.
//!
//! Without that cfg a G has no room for a watcher, and nothing here makes any code.

use super::running::Running;
use super::{Header, Kind, Site, contain};
use std::any::Any;
use std::num::NonZeroU64;
use std::panic::Location;

/// Whether this build has `--cfg tokio_unstable`.
pub(crate) const UNSTABLE: bool = cfg!(tokio_unstable);

/// What a spawner says of a new G.
#[derive(Clone, Copy, Debug)]
pub struct Label<'a> {
    /// Where it is spawned.
    pub site: Site,
    /// Only a watcher keeps this.
    pub name: Option<&'a str>,
    /// Of its future or closure, in bytes.
    pub size: usize,
}

impl<'a> Label<'a> {
    /// For a G with the body `F`, spawned by the caller.
    #[inline]
    #[track_caller]
    pub fn of<F>(name: Option<&'a str>) -> Label<'a> {
        Label { site: Location::caller(), name, size: size_of::<F>() }
    }
}

/// A G that is being made. Shutdown cannot see it yet, and so does not wait for it.
#[derive(Clone, Copy, Debug)]
pub struct Birth<'a> {
    /// Its id.
    pub id: NonZeroU64,
    /// What it is.
    pub kind: Kind,
    /// What its spawner said.
    pub label: Label<'a>,
}

/// What a watcher is told of its G.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notice {
    /// A run is about to start, on this stack.
    Resumed,
    /// That run has ended.
    Suspended,
    /// It has ended, whether it ever ran or not. Its wakers may live on.
    Ended,
    /// One of its wakers is used up by a wake.
    Wake,
    /// One of its wakers wakes it, and lives on.
    WakeByRef,
    /// It gains a waker. This alone may come under a lock, so it must run no code of the user's.
    CloneWaker,
    /// It loses one.
    DropWaker,
}

/// Follows one G. Its methods may run code of the user's.
pub trait Watcher: Send + Sync {
    /// Any thread may call this.
    fn see(&self, notice: Notice);

    /// Whether [`Notice::Wake`] runs code of the user's.
    fn reports_wakes(&self) -> bool;

    /// The G's name, for dumps.
    fn name(&self) -> Option<&str>;
}

/// Gives a new G its watcher, if it needs one.
pub trait Watchers: Send + Sync {
    /// Itself, for its maker to take back.
    fn as_any(&self) -> &dyn Any;

    /// On the spawner's thread.
    fn watch(&self, birth: &Birth<'_>) -> Option<Box<dyn Watcher>>;
}

/// The place for a G's watcher.
pub(super) struct Watch(#[cfg(tokio_unstable)] Option<Box<dyn Watcher>>);

#[cfg(tokio_unstable)]
impl Watch {
    #[inline]
    pub(super) fn new(watchers: Option<&dyn Watchers>, birth: Birth<'_>) -> Watch {
        let mut watcher = None;
        watchers.into_iter().for_each(|watchers| aside(|| watcher = watchers.watch(&birth)));
        Watch(watcher)
    }

    #[inline]
    fn get(&self) -> Option<&dyn Watcher> {
        self.0.as_deref()
    }
}

#[cfg(not(tokio_unstable))]
impl Watch {
    #[inline]
    pub(super) fn new(_: Option<&dyn Watchers>, _: Birth<'_>) -> Watch {
        Watch()
    }

    #[inline]
    fn get(&self) -> Option<&dyn Watcher> {
        None
    }
}

impl Header {
    #[inline]
    pub(crate) fn watcher(&self) -> Option<&dyn Watcher> {
        self.watch.get()
    }

    #[inline(always)]
    pub(super) fn tell(&self, notice: Notice) {
        if let Some(watcher) = self.watcher() {
            aside(|| watcher.see(notice));
        }
    }
}

impl Running {
    /// Tells the watcher of the goroutine whose stack this is.
    #[inline(always)]
    pub(crate) fn tell_goroutine(notice: Notice) {
        if let Some(g) = UNSTABLE.then(|| Running::get().goroutine()).flatten() {
            // SAFETY: a goroutine outlives its own frames.
            unsafe { g.as_ref() }.tell(notice);
        }
    }
}

/// Runs `f` as the code of no G, so that it can neither park the goroutine under it nor unwind into it.
fn aside(f: impl FnOnce()) {
    let running = Running::get();
    let (g, yielded) = (running.g.take(), running.yielded.take());
    contain(f);
    running.g.set(g);
    running.yielded.set(yielded);
}
