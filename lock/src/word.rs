//! The lock's word: loom's atomic in a model, else std's.

#[cfg(not(gmp_loom))]
pub(crate) type LockWord = std::sync::atomic::AtomicU8;
#[cfg(gmp_loom)]
pub(crate) type LockWord = LazyAtomic<u8, loom::sync::atomic::AtomicU8>;

/// Loom's atomics have no `const` constructor, so this makes one on first use. A model must use it once
/// before it shares it between threads.
#[cfg(gmp_loom)]
#[derive(Default)]
pub struct LazyAtomic<V, A>(V, std::sync::OnceLock<A>);

#[cfg(gmp_loom)]
impl<V, A> LazyAtomic<V, A> {
    /// One that starts as `value`.
    pub const fn new(value: V) -> Self {
        Self(value, std::sync::OnceLock::new())
    }
}

#[cfg(gmp_loom)]
impl<V: Copy, A: From<V>> std::ops::Deref for LazyAtomic<V, A> {
    type Target = A;

    fn deref(&self) -> &A {
        self.1.get_or_init(|| self.0.into())
    }
}
