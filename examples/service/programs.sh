#!/usr/bin/env bash
# Usage: programs.sh [SECONDS [ROUNDS [PROGRAM...]]]
#
# Whole programs (programs/src/main.rs), built on tokio and on gmp, each at 64 and 5,000 loopback connections:
#
#   http, tls      axum, without and with rustls
#   unary, stream  tonic; a stream is 16 messages from a task of its own
#   proxy          copy_bidirectional, in front of the `http` server on tokio
#   sql            axum, with a query through sqlx's pool of 16 connections to PostgreSQL
#
# The load is wrk, or tonic's client on tokio. CPU and peak memory are the server's alone. Each figure is the median of
# ROUNDS (3) runs of SECONDS (10), which include connecting. Each ratio is the median of the rounds' own, which the
# drift of a shared machine cancels out of. After the ratio of rates comes its standard error, if there are several rounds.
# `CONNECTIONS="100 1000"` sets other counts.
# `SERVER_CPUS=0 taskset -c 1 programs.sh` keeps the server apart from the load and the database.
# It needs Linux, and a limit of over 10,000 descriptors.
set -euo pipefail
cd "$(dirname "$0")"
[ -n "${DATABASE_IS_PRIVATE:-}" ] || DATABASE_IS_PRIVATE=1 exec ./postgres.sh ./programs.sh "$@"
source runtimes.sh
ALL=(http tls unary stream proxy sql)
counts=${CONNECTIONS:-}
read -ra counts <<<"${counts//,/ }"
[ ${#counts[@]} -gt 0 ] || counts=(64 5000)
seconds=${1:-10} rounds=${2:-3} programs=("${@:3}")
[ ${#programs[@]} -gt 0 ] || programs=("${ALL[@]}")
usage() { echo "usage: $0 [SECONDS [ROUNDS [PROGRAM...]]], with numbers above zero, and of: ${ALL[*]}" >&2; exit 2; }
[[ $seconds =~ ^[1-9][0-9]*$ && $rounds =~ ^[1-9][0-9]*$ ]] || usage
for program in "${programs[@]}"; do [[ " ${ALL[*]} " == *" $program "* ]] || usage; done
for count in "${counts[@]}"; do
    [[ $count =~ ^[1-9][0-9]{0,3}$ ]] && ((count <= 5000)) || { echo "$0: CONNECTIONS has $count, not 1 to 5000" >&2; exit 2; }
done
command -v wrk >/dev/null || { echo "$0: needs wrk (apt install wrk)" >&2; exit 1; }
ulimit -n 12000

build_on_both programs

# measure RUNTIME PROGRAM CONNECTIONS: prints the rate, the p99, microseconds of CPU for a request, and peak megabytes.
measure() (
    local load=(wrk -t1 -c"$3" -d"$seconds" --timeout 60 -s report.lua)
    case $2 in
        http | sql) start "$1" "$2"; load+=("http://$address/") ;;
        tls) start "$1" tls; load+=("https://$address/") ;;
        proxy) SERVER_CPUS='' start tokio http; start "$1" proxy "$address"; load+=("http://$address/") ;;
        unary | stream) start "$1" grpc; load=("$work/tokio" call "$2" "$address" "$3" "$seconds") ;;
    esac
    read -r _ failed requests rate p99 < <("${load[@]}" | grep ^result) && [ "$failed" = 0 ] ||
        { echo "$0: requests to $2 on $1 failed" >&2; exit 1; }
    ((requests >= $3)) || { echo "$0: $3 connections to $2 were not served in $seconds s: give it more" >&2; exit 1; }
    awk -v requests="$requests" -v hertz="$(getconf CLK_TCK)" -v figures="$rate $p99" '
        NR == 1 { cpu = ($14 + $15) / hertz * 1e6 / requests }
        /^VmHWM/ { print figures, cpu, $2 / 1024 }' "/proc/$server/stat" "/proc/$server/status"
)

echo "| Program | Connections | Requests a second | p99, ms | CPU for each, µs | Peak memory, MB |"
echo "|---|--:|--:|--:|--:|--:|"
for program in "${programs[@]}"; do
    for connections in "${counts[@]}"; do
        rm -f "$work"/*.results
        for round in $(seq "$rounds"); do
            order="tokio gmp"; ((round % 2)) || order="gmp tokio"
            for runtime in $order; do
                measure "$runtime" "$program" "$connections" >>"$work/$runtime.results"
                sleep 0.5
            done
        done
        paste "$work"/{gmp,tokio}.results | awk '{ print $1 / $5, $2 / $6, $3 / $7, $4 / $8 }' >"$work/ratios"
        printf '| `%s` | %s |' "$program" "$connections"
        for column in 1 2 3 4; do
            # A median's standard error is about 1.25 times a mean's.
            awk -v gmp="$(median gmp.results $column)" -v ratio="$(median ratios $column)" -v column=$column '
                { sum += $1; squares += $1 * $1 }
                END {
                    printf (gmp < 100 ? " %.1f" : " %.0f") " (%.2f", gmp, ratio
                    if (column == 1 && NR > 1) printf " ± %.2f", 1.25 * sqrt((squares - sum * sum / NR) / (NR - 1) / NR)
                    printf ") |"
                }' "$work/ratios"
        done
        echo
    done
done
echo "The figures are gmp's, and in brackets gmp's over tokio's."
