#!/usr/bin/env bash
# Usage: bench.sh [SECONDS [ROUNDS]]
#
# One axum server (bench/src/main.rs), built on tokio and on gmp. wrk calls its fast route over 64 loopback
# connections: first alone, then while four more clients call a handler that sleeps its thread for 20 ms.
# Each figure is the median of ROUNDS (3) runs of SECONDS (5). WORKERS (2) is the number of worker threads.
set -euo pipefail
cd "$(dirname "$0")"
source runtimes.sh
seconds=${1:-5} rounds=${2:-3} workers=${WORKERS:-2}
for number in "$seconds" "$rounds" "$workers"; do
    [[ $number =~ ^[1-9][0-9]*$ ]] || { echo "usage: [WORKERS=N] $0 [SECONDS [ROUNDS]], all above zero" >&2; exit 2; }
done
command -v wrk >/dev/null || { echo "$0: needs wrk (apt install wrk, or brew install wrk)" >&2; exit 1; }

export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
for runtime in tokio gmp; do
    echo "building on $runtime" >&2
    on $runtime build --quiet --release --package bench
    cp "$CARGO_TARGET_DIR/release/bench" "$work/$runtime"
done

cat >"$work/report.lua" <<'END'
function done(run, latency)
    local e = run.errors
    local failed = e.connect + e.read + e.write + e.status + e.timeout
    print(string.format("result %d %f %f", failed, run.requests / run.duration * 1e6, latency:percentile(99) / 1e3))
end
END

# load CONNECTIONS URL: prints requests a second, and the p99 in milliseconds.
load() {
    wrk -t1 -c"$1" -d"$seconds" --timeout 30 -s "$work/report.lua" "$2" |
        awk '/^result/ && !$2 && $3 > 0 { print $3, $4; ok = 1 } END { exit !ok }' ||
        { echo "$0: requests to $2 failed" >&2; return 1; }
}

# measure RUNTIME alone|blocked: adds a line to the results.
measure() {
    local address blockers=
    rm -f "$work/in" "$work/out"
    mkfifo "$work/in" "$work/out"
    env -u GMP_MAXPROCS TOKIO_WORKER_THREADS="$workers" "$work/$1" <"$work/in" >"$work/out" &
    exec 3>"$work/in" # The server lives until this is closed.
    read -r address <"$work/out"
    if [ "$2" = blocked ]; then
        load 4 "http://$address/blocking" >>"$work/$1.blockers" &
        blockers=$!
    fi
    load 64 "http://$address/fast" >>"$work/$1.$2"
    [ -z "$blockers" ] || wait "$blockers"
    exec 3>&-
    wait
}

for round in $(seq "$rounds"); do
    echo "round $round of $rounds" >&2
    order="tokio gmp"; ((round % 2)) || order="gmp tokio"
    for case in alone blocked; do
        for runtime in $order; do measure "$runtime" $case; done
    done
done

median() { cut -d' ' -f"$2" "$work/$1" | sort -g | awk '{ v[NR] = $1 } END { print (v[int((NR + 1) / 2)] + v[int(NR / 2) + 1]) / 2 }'; }
# row TITLE RESULTS COLUMN DECIMALS
row() {
    awk -v title="$1" -v tokio="$(median "tokio.$2" "$3")" -v gmp="$(median "gmp.$2" "$3")" \
        "BEGIN { printf \"%-44s %10.$4f %10.$4f %10.3f\n\", title, tokio, gmp, gmp / tokio }"
}
printf '%-44s %10s %10s %10s\n' "$workers workers, $rounds x $seconds s" tokio gmp gmp/tokio
row "fast route alone: requests/s" alone 1 0
row "fast route alone: p99, ms" alone 2 2
row "beside 4 blocking callers: requests/s" blocked 1 0
row "beside 4 blocking callers: p99, ms" blocked 2 2
row "the blocking callers themselves: requests/s" blockers 1 0
