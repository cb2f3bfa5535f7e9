#!/usr/bin/env bash
# Builds the examples of each release, as they stood then, against today's crates, and runs them. They are kept here
# because a shallow clone lacks those commits. To add a release:
#
#     git archive -o tests/released/COMMIT.tar.gz COMMIT examples ':!examples/service'
set -euo pipefail
cd "$(dirname "$0")/../.."
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}/released
gmp=$PWD work=$(mktemp -d "${TMPDIR:-/tmp}/gmp-released.XXXXXX")
trap 'rm -rf "$work"' EXIT

for archive in "$gmp"/tests/released/*.tar.gz; do
    cd "$(mktemp -d -p "$work")"
    tar -xzf "$archive"
    mkdir src
    touch src/lib.rs
    cat >Cargo.toml <<END
[package]
name = "released"
edition = "2024"
[workspace]
[dependencies]
gmp = { path = "$gmp", features = ["test-util"] }
futures = "0.3"
httparse = "1"
libc = "0.2"
END
    cargo build --examples
    for example in tour pipeline worker_pool fan_out chat "soak 3"; do
        # shellcheck disable=SC2086
        timeout 120 "$CARGO_TARGET_DIR"/debug/examples/$example </dev/null
    done
done
