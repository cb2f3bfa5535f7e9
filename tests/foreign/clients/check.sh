#!/bin/sh
# Runs each blocking client in 10,000 goroutines at once, against servers on loopback.
# It needs Linux with glibc, a C compiler, and Debian's redis-server, nginx-light, openssl and libcurl4-openssl-dev.
set -eu
cd "$(dirname "$0")"
ulimit -n 16384
sed -n '/^```rust,ignore$/,/^```$/{/^```/!p}' ../../../README.md | diff - src/bin/readme.rs
cargo build
for client in ureq redis r2d2 tungstenite curl locks readme; do
    timeout 300 "${CARGO_TARGET_DIR:-target}/debug/clients" $client
done
