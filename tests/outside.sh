#!/usr/bin/env bash
# Runs the README's first example in a crate outside the checkout: on gmp from a git URL, then on its packages.
set -euo pipefail
cd "$(dirname "$0")/.."
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}/outside
work=$(mktemp -d "${TMPDIR:-/tmp}/gmp-outside.XXXXXX")
trap 'rm -rf "$work"' EXIT

mkdir -p "$work/app/src" "$work/packages"
sed -n '/^```rust$/,/^```$/{/^```rust$/d;/^```$/q;p}' README.md >"$work/app/src/main.rs"

# run_with MANIFEST_TAIL
run_with() {
    printf '[package]\nname = "app"\nedition = "2024"\n[workspace]\n[dependencies]\n%s\n' "$1" >"$work/app/Cargo.toml"
    rm -f "$work/app/Cargo.lock"
    (cd "$work/app" && timeout 600 cargo run --quiet) | grep -x "the answer is 42"
}

git clone --quiet . "$work/gmp"
run_with "gmp = { git = \"file://$work/gmp\" }"

cargo package --quiet --workspace --allow-dirty --no-verify
patches=
for name in gmp gmp-executor gmp-lock gmp-macros gmp-reactor gmp-stackful gmp-sys; do
    mkdir "$work/packages/$name"
    tar -xzf "$CARGO_TARGET_DIR/package/$name"-[0-9]*.crate --strip-components=1 -C "$work/packages/$name"
    patches+=$'\n'"$name = { path = \"$work/packages/$name\" }"
done
run_with $'gmp = "*"\n[patch.crates-io]'"$patches"
