//! The netpoller and timer heaps of gmp.
