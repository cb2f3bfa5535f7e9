//! The reasons why Gs wait.

/// What a parked G waits for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum WaitReason {
    /// A future that is not gmp's.
    #[default]
    Unknown,
    /// A value from a channel.
    ChanReceive,
    /// Room in a channel.
    ChanSend,
    /// Any arm of a select.
    Select,
    /// A timer.
    Sleep,
    /// The netpoller.
    IoWait,
    /// Permits of a semaphore.
    Semacquire,
    /// A mutex.
    MutexLock,
    /// Shared access to a read-write lock.
    RwLockRead,
    /// Sole access to a read-write lock.
    RwLockWrite,
    /// A notification.
    Notify,
    /// The others at a barrier.
    Barrier,
    /// The members of a wait group.
    WaitGroup,
    /// The end of another G.
    Join,
    /// A signal.
    Signal,
    /// The end of a child process.
    Process,
    /// A lock, condition variable or channel of `std`, or anything else that rests on a futex.
    Futex,
    /// The same, until a deadline.
    TimedFutex,
    /// A condition variable of gmp's.
    Cond,
    /// The cancellation of a context.
    Context,
}

impl WaitReason {
    /// In the order of their codes, with Go's words where Go has the same wait.
    pub(crate) const ALL: [(WaitReason, &str); 20] = [
        (Self::Unknown, "future"),
        (Self::ChanReceive, "chan receive"),
        (Self::ChanSend, "chan send"),
        (Self::Select, "select"),
        (Self::Sleep, "sleep"),
        (Self::IoWait, "IO wait"),
        (Self::Semacquire, "semacquire"),
        (Self::MutexLock, "sync.Mutex.Lock"),
        (Self::RwLockRead, "sync.RWMutex.RLock"),
        (Self::RwLockWrite, "sync.RWMutex.Lock"),
        (Self::Notify, "sync.Notify"),
        (Self::Barrier, "sync.Barrier.Wait"),
        (Self::WaitGroup, "sync.WaitGroup.Wait"),
        (Self::Join, "join"),
        (Self::Signal, "signal"),
        (Self::Process, "child process"),
        (Self::Futex, "std::sync wait"),
        (Self::TimedFutex, "std::sync timed wait"),
        (Self::Cond, "sync.Cond.Wait"),
        (Self::Context, "context"),
    ];

    pub(crate) fn from_code(code: u8) -> WaitReason {
        Self::ALL[usize::from(code)].0
    }

    /// As dumps and traces show it.
    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }
}

const _: () = {
    assert!(WaitReason::ALL.len() <= crate::task::REASON as usize + 1);
    let mut code = 0;
    while code <= WaitReason::Context as usize {
        assert!(WaitReason::ALL[code].0 as usize == code);
        code += 1;
    }
};
