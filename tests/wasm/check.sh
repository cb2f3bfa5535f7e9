#!/usr/bin/env bash
# Runs a program for wasm32-unknown-unknown in node, and checks that each other feature gives one clear error.
set -euo pipefail
cd "$(dirname "$0")"
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}
cross=../../.ci/cross

$cross wasm clippy -- -D warnings
$cross wasm build
node - "$CARGO_TARGET_DIR/wasm32-unknown-unknown/debug/gmp_wasm.wasm" <<'JS'
const { exports: program } = new WebAssembly.Instance(new WebAssembly.Module(require('fs').readFileSync(process.argv[2])));
require('assert').deepStrictEqual([program.channels(), program.lines(), program.channels()], [500500, 3, 500500]);
JS

for feature in fs io-std net process rt-multi-thread signal full; do
    errors=$($cross wasm check --features "tokio/$feature" 2>&1 | grep '^error' | grep -v 'could not compile' || true)
    [[ $errors == *"has no operating system"* && $errors != *$'\n'* ]] || { echo "$feature: ${errors:-no error}" >&2; exit 1; }
done
echo "wasm: passed"
