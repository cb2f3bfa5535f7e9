//! Sets `cfg(switches)` for the targets on which this crate can switch stacks, and `cfg(blocks)` for those on which
//! a stack may also have thread-locals of its own.

fn main() {
    let is = |key: &str, values: &[&str]| {
        std::env::var(format!("CARGO_CFG_TARGET_{key}")).is_ok_and(|value| values.contains(&&*value))
    };
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(switches, blocks)");
    if is("OS", &["linux", "macos"]) && is("ARCH", &["x86_64", "aarch64"]) && is("POINTER_WIDTH", &["64"]) {
        println!("cargo::rustc-cfg=switches");
        if is("ENV", &["gnu", "musl"]) {
            println!("cargo::rustc-cfg=blocks");
        }
    }
}
