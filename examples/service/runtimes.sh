# shellcheck shell=bash
# Sourced by the other scripts, in this folder: `on tokio ARGS...` and `on gmp ARGS...` run cargo.

# on RUNTIME SUBCOMMAND [ARGUMENT...]
on() {
    local runtime=$1 subcommand=$2 patch=() features=()
    shift 2
    if [ "$runtime" = gmp ]; then
        patch=(--config 'patch.crates-io.tokio.path="../../dropin"')
        features=(--features patched) # The build fails if the patch goes unused.
        # A lock file that names another version of tokio would keep it.
        [ ! -f Cargo.lock ] || cargo "${patch[@]}" update --quiet tokio
    fi
    cargo ${patch[@]+"${patch[@]}"} "$subcommand" ${features[@]+"${features[@]}"} "$@"
}

# build_on_both PACKAGE: sets `work` to a folder that lasts until the script ends, with the programs `tokio` and `gmp`.
build_on_both() {
    local runtime
    export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    for runtime in tokio gmp; do
        echo "building on $runtime" >&2
        on $runtime build --quiet --release --package "$1"
        cp "$CARGO_TARGET_DIR/release/$1" "$work/$runtime"
    done
}

# start RUNTIME ARGUMENT...: sets `server` and `address`. The server ends with the calling shell, which has its input.
start() {
    local pipes
    pipes=$(mktemp -d -p "$work")
    mkfifo "$pipes/in" "$pipes/out"
    ${SERVER_CPUS:+taskset -c "$SERVER_CPUS"} "$work/$1" "${@:2}" <"$pipes/in" >"$pipes/out" &
    server=$!
    # macOS's bash 3.2 cannot pick a descriptor.
    input=$((${input:-2} + 1))
    eval "exec $input>\"\$pipes/in\""
    read -r address <"$pipes/out"
}

# median FILE COLUMN, of a file in that folder.
median() {
    cut -d' ' -f"$2" "$work/$1" | sort -g |
        awk '{ v[NR] = $1 } END { printf "%f", (v[int((NR + 1) / 2)] + v[int(NR / 2) + 1]) / 2 }'
}
