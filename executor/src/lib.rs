//! The G/M/P scheduler of gmp.
