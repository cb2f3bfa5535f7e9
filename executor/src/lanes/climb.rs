//! Finds by trial how many threads a convoy can use: twice as many must finish clearly more runs in a
//! second, and half as many hardly fewer. Pure, like the governor.

use super::look::Look;
use crate::units::MILLISECOND;

/// A rate is measured over at least this long, and this many runs, and two for each thread.
const EPOCH: (u64, usize) = (4 * MILLISECOND, 16);
/// The range of the pause after a trial that failed. It doubles with each.
const PAUSE: (u64, u64) = (32 * MILLISECOND, 1024 * MILLISECOND);

#[derive(Default)]
pub(super) struct Climb {
    elapsed: u64,
    finished: usize,
    /// While another width is on trial: the one before, and its rate.
    before: Option<(usize, f64)>,
    /// The direction of the next trial.
    down: bool,
    pause: u64,
    /// Whether the lane had settled at this width by the last look.
    settled: bool,
}

impl Climb {
    /// Returns the width from now on, which is at least `least`. It tries a greater one only if that `could_pay`.
    pub(super) fn step(&mut self, look: &Look<'_>, width: usize, least: usize, could_pay: bool) -> usize {
        // A thread is between two runs now and then, and sysmon's catches come and go.
        let settled = look.running.abs_diff(width) <= 1 + width / 4;
        if !(std::mem::replace(&mut self.settled, settled) && settled) {
            return width;
        }
        self.elapsed += look.elapsed;
        self.finished += look.finished;
        let pause = if self.before.is_some() { 0 } else { self.pause };
        if self.elapsed < EPOCH.0.max(pause) || self.finished < EPOCH.1.max(2 * width) {
            return width;
        }
        let rate = std::mem::take(&mut self.finished) as f64 / std::mem::take(&mut self.elapsed) as f64;
        self.settled = false;
        if let Some((old_width, old_rate)) = self.before.take() {
            if rate < old_rate * if width > old_width { 1.3 } else { 0.85 } {
                (self.down, self.pause) = (width > old_width, (2 * self.pause).clamp(PAUSE.0, PAUSE.1));
                return old_width;
            }
            self.pause = 0;
        }
        let may_widen = could_pay && look.queued > 0;
        self.down = width > least && (self.down || !may_widen);
        if !self.down && !may_widen {
            return width;
        }
        self.before = Some((width, rate));
        if self.down { (width / 2).max(least) } else { width * 2 }
    }
}
