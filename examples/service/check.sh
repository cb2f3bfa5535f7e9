#!/usr/bin/env bash
# Runs the service's tests on tokio and then on gmp, and follows the steps of docs/tokio.md.
set -euo pipefail
cd "$(dirname "$0")"
source runtimes.sh
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}

if [ "${1:-}" = --database-is-up ]; then
    for runtime in tokio gmp; do
        echo "== the service on $runtime"
        # This fails if there are two tokios, and tests/gmp.rs if the one is not the right one.
        on $runtime tree --invert tokio --depth 0 --edges normal
        on $runtime test --quiet --test service --test gmp
    done
else
    ./postgres.sh ./check.sh --database-is-up
    ./check-patch.sh
    echo "== passed in $SECONDS s"
fi
