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
