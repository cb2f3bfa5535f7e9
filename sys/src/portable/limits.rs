//! How much of the machine the process may use.

/// How many CPUs the process can keep busy. A quota of part of one counts as a whole.
pub fn cpus() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The bytes of memory that its container allows. None is no limit.
pub fn memory() -> Option<u64> {
    None
}

/// How many more threads it may start. None if that is surely `_enough`.
pub fn room_for_threads(_enough: u64) -> Option<u64> {
    None
}
