#!/usr/bin/env bash
# Usage: bench.sh [SECONDS [ROUNDS]]
#
# One axum server (bench/src/main.rs), built on tokio and on gmp. wrk calls its fast route over 64 loopback
# connections: first alone, then while 4, 64 and 512 more clients call a handler that sleeps its thread for
# 20 ms. A route that gives fewer answers than it has connections is reported as starved. Last comes the floor: the
# 512 call a second server, on gmp, so that they take as much of the machine and nothing of the runtime.
# Each figure is the median of ROUNDS (3) runs of SECONDS (5). WORKERS (2) is the number of worker threads.
set -euo pipefail
cd "$(dirname "$0")"
source runtimes.sh
CALLERS=(4 64 512)
seconds=${1:-5} rounds=${2:-3} workers=${WORKERS:-2}
for number in "$seconds" "$rounds" "$workers"; do
    [[ $number =~ ^[1-9][0-9]*$ ]] || { echo "usage: [WORKERS=N] $0 [SECONDS [ROUNDS]], all above zero" >&2; exit 2; }
done
command -v wrk >/dev/null || { echo "$0: needs wrk (apt install wrk, or brew install wrk)" >&2; exit 1; }

build_on_both bench

# load CONNECTIONS SECONDS URL: prints requests a second, and the p99 in milliseconds.
# wrk times only the requests that end. With fewer of those than connections, the p99 is $STARVED.
STARVED=1000000000
load() {
    wrk -t1 -c"$1" -d"$2" --timeout $(($2 + 30)) -s report.lua "$3" |
        awk -v connections="$1" -v starved=$STARVED \
            '/^result/ && !$2 { print $4, ($3 < connections ? starved : $5); ok = 1 } END { exit !ok }' ||
        { echo "$0: requests to $3 failed" >&2; return 1; }
}

# measure RUNTIME CALLERS [.apart]: adds a line to the results.
measure() (
    local fast results=$work/$1.$2${3:-}
    unset GMP_MAXPROCS
    export TOKIO_WORKER_THREADS=$workers
    start "$1"
    fast=$address
    [ -z "${3:-}" ] || start gmp
    if [ "$2" != 0 ]; then
        # They start first and end last, so that no part of the fast route's run is without them.
        load "$2" $((seconds + 1)) "http://$address/blocking" >>"$results.blockers" &
        sleep 0.5
    fi
    load 64 "$seconds" "http://$fast/fast" >>"$results"
    [ "$2" = 0 ] || wait $!
)

for round in $(seq "$rounds"); do
    echo "round $round of $rounds" >&2
    order="tokio gmp"; ((round % 2)) || order="gmp tokio"
    for callers in 0 "${CALLERS[@]}"; do
        for runtime in $order; do measure "$runtime" "$callers"; sleep 0.5; done
    done
    for runtime in $order; do measure "$runtime" 512 .apart; sleep 0.5; done
done

# row TITLE RESULTS COLUMN DECIMALS [BASE]: with BASE, each runtime's figure is over its own in those results.
row() {
    local tokio_base=1 gmp_base=1
    [ -z "${5:-}" ] || { tokio_base=$(median "tokio.$5" "$3"); gmp_base=$(median "gmp.$5" "$3"); }
    awk -v title="$1" -v tokio="$(median "tokio.$2" "$3")" -v gmp="$(median "gmp.$2" "$3")" -v format="%.$4f" \
        -v tokio_base="$tokio_base" -v gmp_base="$gmp_base" -v starved=$STARVED '
        function is_starved(figure) { return figure >= starved / 2 }
        function cell(figure, base) { return is_starved(figure) || is_starved(base) ? "starved" : sprintf(format, figure / base) }
        BEGIN {
            has_ratio = tokio > 0 && !is_starved(tokio) && !is_starved(gmp)
            ratio = has_ratio ? sprintf("%.3f", gmp / gmp_base / (tokio / tokio_base)) : "-"
            printf "%-44s %10s %10s %10s\n", title, cell(tokio, tokio_base), cell(gmp, gmp_base), ratio
        }'
}
printf '%-44s %10s %10s %10s\n' "$workers workers, $rounds x $seconds s" tokio gmp gmp/tokio
echo "with no blocking callers"
row "  fast route: requests/s" 0 1 0
row "  fast route: p99, ms" 0 2 2
for callers in "${CALLERS[@]}"; do
    echo "with $callers blocking callers"
    row "  fast route: requests/s" "$callers" 1 0
    row "  fast route: p99, ms" "$callers" 2 2
    row "  fast route: p99 over its own with none" "$callers" 2 2 0
    row "  the callers themselves: requests/s" "$callers.blockers" 1 0
done
echo "with 512 callers of another server"
row "  fast route: requests/s" 512.apart 1 0
row "  fast route: p99, ms" 512.apart 2 2
row "  fast route: p99 over its own with none" 512.apart 2 2 0
