//! Cargo wants a build script wherever there is a `links` key, and that key is what makes two copies
//! of gmp in one build an error: each would have its own idea of the current runtime.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
}
