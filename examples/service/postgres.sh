#!/usr/bin/env bash
# Usage: postgres.sh COMMAND [ARGUMENT...]
#
# Runs COMMAND with DATABASE_URL naming a private PostgreSQL cluster on loopback, which has the service's
# tables, as `query!` needs them to compile. The cluster is stopped and removed when COMMAND ends.
# If PostgreSQL is missing, this installs Debian's package.
set -euo pipefail
[ $# -gt 0 ] || { echo "usage: $0 COMMAND [ARGUMENT...]" >&2; exit 2; }
here=$(cd "$(dirname "$0")" && pwd)

find_initdb() { command -v initdb || printf '%s\n' /usr/lib/postgresql/*/bin/initdb | sort -V | tail -n 1; }
if [ ! -x "$(find_initdb)" ]; then
    command -v apt-get >/dev/null || { echo "$0: install PostgreSQL, and put its initdb on PATH" >&2; exit 1; }
    as_root=(env); [ "$(id -u)" = 0 ] || as_root=(sudo env)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends postgresql
fi
bin=$(dirname "$(readlink -f "$(find_initdb)")")

# Under /tmp, which the server's user can reach: PostgreSQL refuses to run as root.
dir=$(mktemp -d /tmp/gmp-postgres.XXXXXX)
as_server=(env); [ "$(id -u)" != 0 ] || as_server=(runuser -u postgres --)
server() { (cd "$dir" && "${as_server[@]}" "$bin/$1" -D "$dir/data" "${@:2}" >/dev/null); }
stop() {
    [ ! -f "$dir/data/postmaster.pid" ] || server pg_ctl stop -m immediate
    rm -rf "$dir"
}
trap stop EXIT

password=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
echo "$password" >"$dir/password"
[ "$(id -u)" != 0 ] || chown -R postgres "$dir"
server initdb -U notes --auth password --pwfile password --no-sync --no-locale -E UTF8

for attempt in 1 2 3 4 5; do # Another program may have the port.
    port=$((20000 + RANDOM % 10000))
    server pg_ctl start -l log -o "-h 127.0.0.1 -p $port -k '' -F" && break
    [ "$attempt" != 5 ] || { cat "$dir/log" >&2; exit 1; }
done

export DATABASE_URL="postgres://notes:$password@127.0.0.1:$port/postgres"
cat "$here"/migrations/*.sql | "$bin/psql" -qX -v ON_ERROR_STOP=1 "$DATABASE_URL"
"$@"
