//! Time as a number of nanoseconds, and a runtime's clock, which tests can pause.
//!
//! Only a paused clock gets past 285 years. From there on the number counts milliseconds, so that a test
//! can sleep for as long as it likes.

use crate::timer::Window;
use std::sync::atomic::{AtomicBool, Ordering::*};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
static ANY_WAS_PAUSED: AtomicBool = AtomicBool::new(false);

const MILLISECOND: u64 = 1_000_000;
const SECOND: u64 = 1_000 * MILLISECOND;
/// Where the scale turns from nanoseconds to milliseconds.
const FAR: u64 = 9_000_000_000 * SECOND;
/// The end of the scale. `u64::MAX` means never.
const LAST: u64 = u64::MAX - 1;

/// The first point on the scale that is not before `since_epoch`.
#[inline]
fn to_scale(since_epoch: Duration) -> u64 {
    #[cold]
    fn far(since_epoch: Duration) -> u64 {
        let millis = (since_epoch - Duration::from_nanos(FAR)).as_nanos().div_ceil(MILLISECOND.into());
        FAR + millis.min((LAST - FAR).into()) as u64
    }
    if since_epoch.as_secs() < FAR / SECOND { since_epoch.as_nanos() as u64 } else { far(since_epoch) }
}

fn from_scale(time: u64) -> Duration {
    Duration::from_nanos(time.min(FAR)) + Duration::from_millis(time.saturating_sub(FAR))
}

/// Real monotonic time, in nanoseconds since a process-wide epoch. Without a clock it stands at zero.
#[inline]
pub fn nanotime() -> u64 {
    if gmp_sys::HAS_CLOCK { EPOCH.elapsed().as_nanos() as u64 } else { 0 }
}

/// `instant` on the scale of [`nanotime`]. Times before the epoch are zero.
#[inline]
pub fn to_nanos(instant: Instant) -> u64 {
    to_scale(instant.saturating_duration_since(*EPOCH))
}

/// The inverse of [`to_nanos`].
pub fn to_instant(nanos: u64) -> Instant {
    *EPOCH + from_scale(nanos)
}

/// The time that a runtime's timers go by. It is [`nanotime`] until it is first paused.
#[derive(Debug)]
pub struct Clock {
    pausable: bool,
    /// Until this is set, `setting` need not be consulted.
    ever_paused: AtomicBool,
    setting: Mutex<Setting>,
    pub(crate) window: Window,
}

#[derive(Clone, Copy, Debug)]
enum Setting {
    /// It stopped at `since`, and has been moved on to `at`.
    Paused { at: u64, since: u64 },
    /// It read `at` when the real time was `real`.
    Running { at: u64, real: u64 },
}

impl Setting {
    fn now(self) -> u64 {
        match self {
            Setting::Paused { at, .. } => at,
            Setting::Running { at, real } => {
                to_scale(from_scale(at) + Duration::from_nanos(nanotime() - real))
            }
        }
    }
}

impl Clock {
    /// A clock that runs, unless it is `pausable` and `start_paused`.
    pub fn new(pausable: bool, start_paused: bool) -> Arc<Clock> {
        let clock = Clock {
            pausable,
            ever_paused: false.into(),
            setting: Setting::Running { at: 0, real: 0 }.into(),
            window: Window::default(),
        };
        if pausable && start_paused {
            clock.set_paused(true);
        }
        Arc::new(clock)
    }

    fn setting(&self) -> MutexGuard<'_, Setting> {
        self.setting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Its setting, if it has ever been paused.
    #[inline]
    fn altered(&self) -> Option<Setting> {
        #[cold]
        fn read(clock: &Clock) -> Setting {
            *clock.setting()
        }
        self.ever_paused.load(Acquire).then(|| read(self))
    }

    /// Whether its runtime can tell when it is idle, which pausing needs.
    pub fn is_pausable(&self) -> bool {
        self.pausable
    }

    /// Its reading.
    #[inline]
    pub fn now(&self) -> u64 {
        self.altered_now().unwrap_or_else(nanotime)
    }

    /// Its reading, if it has ever been paused.
    pub fn altered_now(&self) -> Option<u64> {
        self.ever_paused.load(Acquire).then(|| self.setting().now())
    }

    /// Whether any clock in the process has ever been paused.
    #[inline]
    pub fn any_was_paused() -> bool {
        ANY_WAS_PAUSED.load(Acquire)
    }

    /// When a timer for `deadline` fires: on a paused clock, at a whole millisecond from the pause.
    #[inline]
    pub(crate) fn firing_time(&self, deadline: u64) -> u64 {
        match self.altered() {
            Some(Setting::Paused { since, .. }) if since < deadline && deadline < FAR - MILLISECOND => {
                since + (deadline - since).next_multiple_of(MILLISECOND)
            }
            _ => deadline,
        }
    }

    /// Whether it stands still.
    #[inline]
    pub fn is_paused(&self) -> bool {
        self.paused_at().is_some()
    }

    /// Its reading, if it stands still.
    #[inline]
    pub(crate) fn paused_at(&self) -> Option<u64> {
        match self.altered()? {
            Setting::Paused { at, .. } => Some(at),
            Setting::Running { .. } => None,
        }
    }

    /// Stops it, or lets it run on from its present reading.
    pub fn set_paused(&self, paused: bool) {
        let mut setting = self.setting();
        let at = setting.now();
        *setting = if paused {
            Setting::Paused { at, since: at }
        } else {
            Setting::Running { at, real: nanotime() }
        };
        self.ever_paused.store(true, Release);
        ANY_WAS_PAUSED.store(true, Release);
    }

    /// Moves a paused clock forward. It never goes back, and never reaches `u64::MAX`.
    pub fn advance_to(&self, when: u64) {
        if let Setting::Paused { at, .. } = &mut *self.setting() {
            *at = when.clamp(*at, LAST);
        }
    }

    /// Moves a paused clock forward by `duration`.
    pub fn advance_by(&self, duration: Duration) {
        self.advance_to(to_scale(from_scale(self.now()).saturating_add(duration)));
    }

    /// The real time by which to look at it again for `when`: at once if it is paused, as it may jump.
    #[inline]
    pub fn to_real(&self, when: u64) -> u64 {
        let Some(setting) = self.altered().filter(|_| when != u64::MAX) else { return when };
        match setting {
            Setting::Running { at, real } => {
                real.saturating_add(to_scale(from_scale(when).saturating_sub(from_scale(at))))
            }
            Setting::Paused { .. } => 0,
        }
    }
}
