//! What a task wants to hear about a descriptor.

use std::fmt;
use std::ops::{BitOr, BitOrAssign};

use gmp_reactor::flag;

/// The kinds of readiness to wait for. Combine them with `|`; the set is never empty.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Interest(u8);

impl Interest {
    /// Data to read, a connection to accept, or the end of the input.
    pub const READABLE: Interest = Interest(flag::READABLE);
    /// Room to write, or the end of the output.
    pub const WRITABLE: Interest = Interest(flag::WRITABLE);
    /// A pending error, or a message on the socket's error queue.
    pub const ERROR: Interest = Interest(flag::ERROR);
    /// Urgent data, or the end of the input.
    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub const PRIORITY: Interest = Interest(flag::PRIORITY);

    pub(crate) const BOTH: Interest = Self::READABLE.add(Self::WRITABLE);
    /// Those, and urgent data where the system reports it.
    pub(crate) const WITH_URGENT: Interest = Interest(Self::BOTH.0 | flag::PRIORITY);

    /// Whether this includes [`READABLE`](Self::READABLE).
    pub const fn is_readable(self) -> bool {
        self.has(flag::READABLE)
    }

    /// Whether this includes [`WRITABLE`](Self::WRITABLE).
    pub const fn is_writable(self) -> bool {
        self.has(flag::WRITABLE)
    }

    /// Whether this includes [`ERROR`](Self::ERROR).
    pub const fn is_error(self) -> bool {
        self.has(flag::ERROR)
    }

    /// Whether this includes [`PRIORITY`](Self::PRIORITY).
    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub const fn is_priority(self) -> bool {
        self.has(flag::PRIORITY)
    }

    /// `self | other`, for constants.
    #[must_use = "this returns a new set and leaves `self` as it was"]
    pub const fn add(self, other: Interest) -> Interest {
        Interest(self.0 | other.0)
    }

    /// What is left without `other`, if anything.
    #[must_use = "this returns a new set and leaves `self` as it was"]
    pub fn remove(self, other: Interest) -> Option<Interest> {
        Some(Interest(self.0 & !other.0)).filter(|rest| rest.0 != 0)
    }

    const fn has(self, any_of: u8) -> bool {
        self.0 & any_of != 0
    }

    /// The netpoller's flags that end a wait for this.
    #[inline]
    pub(super) const fn flags(self) -> u8 {
        let read_closed = if self.has(flag::READABLE | flag::PRIORITY) { flag::READ_CLOSED } else { 0 };
        let write_closed = if self.is_writable() { flag::WRITE_CLOSED } else { 0 };
        self.0 | read_closed | write_closed
    }

    pub(super) fn to_mio(self) -> mio::Interest {
        // mio has no interest in errors alone: they are reported beside any other.
        let kinds = [
            (flag::READABLE | flag::ERROR, mio::Interest::READABLE),
            (flag::WRITABLE, mio::Interest::WRITABLE),
            #[cfg(any(target_os = "linux", target_os = "android"))]
            (flag::PRIORITY, mio::Interest::PRIORITY),
        ];
        let present = kinds.into_iter().filter_map(|(flags, kind)| self.has(flags).then_some(kind));
        present.reduce(BitOr::bitor).expect("an interest is never empty")
    }
}

impl BitOr for Interest {
    type Output = Interest;

    #[inline]
    fn bitor(self, other: Interest) -> Interest {
        self.add(other)
    }
}

impl BitOrAssign for Interest {
    #[inline]
    fn bitor_assign(&mut self, other: Interest) {
        self.0 |= other.0;
    }
}

impl fmt::Debug for Interest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = [
            (flag::READABLE, "READABLE"),
            (flag::WRITABLE, "WRITABLE"),
            (flag::PRIORITY, "PRIORITY"),
            (flag::ERROR, "ERROR"),
        ];
        let present: Vec<_> =
            names.into_iter().filter_map(|(flag, name)| self.has(flag).then_some(name)).collect();
        f.write_str(&present.join(" | "))
    }
}
