//! The procedural macros of gmp.
