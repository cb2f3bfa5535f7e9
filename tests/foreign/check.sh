#!/bin/sh
# Runs goroutines under fat LTO, in a shared library, with panic=abort, and through real libraries.
# It needs Linux with glibc, and a C compiler.
set -eux
cd "$(dirname "$0")"
target=${CARGO_TARGET_DIR:-target}

cargo build --release -p optimised
timeout 300 "$target/release/optimised"
"${CC:-cc}" -o "$target/release/host" optimised/host.c -ldl
timeout 300 "$target/release/host" "$target/release/liboptimised_library.so"

cargo build --profile abort -p abort
timeout 300 "$target/abort/abort"
GMP_DEBUG=portable=1 timeout 300 "$target/abort/abort"

# A thousand goroutines may each have a socket open.
ulimit -n 4096
timeout 900 cargo test -p libraries
