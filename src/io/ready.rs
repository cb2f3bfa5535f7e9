//! What the kernel has said about a descriptor.

use std::fmt;
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

use gmp_reactor::flag;

/// The operations that a descriptor may be ready for.
///
/// This is a hint: the operation can still fail with [`WouldBlock`](std::io::ErrorKind::WouldBlock).
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ready(pub(super) u8);

impl Ready {
    /// Ready for nothing.
    pub const EMPTY: Ready = Ready(0);
    /// There is something to read.
    pub const READABLE: Ready = Ready(flag::READABLE);
    /// There is room to write.
    pub const WRITABLE: Ready = Ready(flag::WRITABLE);
    /// Nothing more will arrive.
    pub const READ_CLOSED: Ready = Ready(flag::READ_CLOSED);
    /// Nothing more can be sent.
    pub const WRITE_CLOSED: Ready = Ready(flag::WRITE_CLOSED);
    /// There is urgent data.
    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub const PRIORITY: Ready = Ready(flag::PRIORITY);
    /// There is an error to collect.
    pub const ERROR: Ready = Ready(flag::ERROR);
    /// Every kind of readiness that this system has.
    pub const ALL: Ready = {
        let priority = if cfg!(any(target_os = "linux", target_os = "android")) { flag::PRIORITY } else { 0 };
        Ready(
            flag::READABLE | flag::WRITABLE | flag::READ_CLOSED | flag::WRITE_CLOSED | flag::ERROR | priority,
        )
    };

    /// Whether this is [`EMPTY`](Self::EMPTY).
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether a read may return at once, with data or with the end of the input.
    pub fn is_readable(self) -> bool {
        self.0 & (flag::READABLE | flag::READ_CLOSED) != 0
    }

    /// Whether a write may return at once, because there is room or because the output is closed.
    pub fn is_writable(self) -> bool {
        self.0 & (flag::WRITABLE | flag::WRITE_CLOSED) != 0
    }

    /// Whether this includes [`READ_CLOSED`](Self::READ_CLOSED).
    pub fn is_read_closed(self) -> bool {
        self.0 & flag::READ_CLOSED != 0
    }

    /// Whether this includes [`WRITE_CLOSED`](Self::WRITE_CLOSED).
    pub fn is_write_closed(self) -> bool {
        self.0 & flag::WRITE_CLOSED != 0
    }

    /// Whether this includes [`PRIORITY`](Self::PRIORITY).
    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub fn is_priority(self) -> bool {
        self.0 & flag::PRIORITY != 0
    }

    /// Whether this includes [`ERROR`](Self::ERROR).
    pub fn is_error(self) -> bool {
        self.0 & flag::ERROR != 0
    }
}

impl BitOr for Ready {
    type Output = Ready;

    #[inline]
    fn bitor(self, other: Ready) -> Ready {
        Ready(self.0 | other.0)
    }
}

impl BitOrAssign for Ready {
    #[inline]
    fn bitor_assign(&mut self, other: Ready) {
        self.0 |= other.0;
    }
}

impl BitAnd for Ready {
    type Output = Ready;

    #[inline]
    fn bitand(self, other: Ready) -> Ready {
        Ready(self.0 & other.0)
    }
}

impl Sub for Ready {
    type Output = Ready;

    #[inline]
    fn sub(self, other: Ready) -> Ready {
        Ready(self.0 & !other.0)
    }
}

impl fmt::Debug for Ready {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut f = f.debug_struct("Ready");
        f.field("is_readable", &self.is_readable());
        f.field("is_writable", &self.is_writable());
        f.field("is_read_closed", &self.is_read_closed());
        f.field("is_write_closed", &self.is_write_closed());
        f.field("is_error", &self.is_error());
        #[cfg(any(target_os = "linux", target_os = "android"))]
        f.field("is_priority", &self.is_priority());
        f.finish()
    }
}
