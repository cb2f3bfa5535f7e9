#!/usr/bin/env bash
# Follows docs/tokio.md in a small project that has a Cargo.lock, with gmp in a local git repository.
set -euo pipefail
cd "$(dirname "$0")"
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}
gmp=$(cd ../.. && pwd)
work=$(mktemp -d "${TMPDIR:-/tmp}/gmp-patch.XXXXXX")
trap 'rm -rf "$work"' EXIT

step() { echo "== $*"; }
die() { echo "$0: $*" >&2; exit 1; }
# fails_with TEXT COMMAND...
fails_with() {
    local output
    if output=$("${@:2}" 2>&1); then die "this should have failed: ${*:2}"; fi
    grep -qF -- "$1" <<<"$output" || die "no \"$1\" in: $output"
}
tokio_is() {
    local found
    found=$(cargo tree --quiet --invert tokio --depth 0)
    [[ $found =~ $1 ]] || die "expected $1, found $found"
}
runs_on_gmp() {
    [ "$(timeout 300 cargo run --quiet --features patched)" = gmp-m ] || die "the task did not run on a thread of gmp"
}
commit() {
    git -C "$work/gmp" add --all
    git -C "$work/gmp" -c user.name=check -c user.email=check@example.invalid -c commit.gpgsign=false \
        commit --quiet --message "$1"
}

# The sources as they are now, committed or not.
git init --quiet "$work/gmp"
tar -C "$gmp" --exclude=target --exclude=.git -cf - . | tar -C "$work/gmp" -xf -
commit "gmp"
url=file://$work/gmp

mkdir -p "$work/app/src"
cd "$work/app"
cat >unpatched.toml <<'END'
[package]
name = "app"
edition = "2024"

[workspace]

[profile.dev]
debug = 0
incremental = false

[features]
patched = []

[dependencies]
tokio = { version = "1", features = ["macros", "rt-multi-thread", "time"] }
tokio-stream = "=0.1.19"
END
cat >src/main.rs <<'END'
use tokio_stream::{StreamExt, wrappers::IntervalStream};

#[cfg(feature = "patched")]
tokio::assert_gmp!();

#[tokio::main]
async fn main() {
    let mut ticks = IntervalStream::new(tokio::time::interval(std::time::Duration::from_millis(1)));
    let task = tokio::spawn(async move { ticks.next().await.map(|_| std::thread::current()) });
    println!("{}", task.await.unwrap().unwrap().name().unwrap());
}
END
# manifest [DEPENDENCY]
manifest() { { cat unpatched.toml; printf '%s\n[patch.crates-io]\ntokio = { git = "%s" }\n' "${1:-}" "$url"; } >Cargo.toml; }

step "a lock file with an older tokio leaves the patch unused, and assert_gmp! says so"
cp unpatched.toml Cargo.toml
cargo generate-lockfile --quiet
cargo update --quiet tokio --precise 1.53.0
manifest
fails_with "assert_gmp" cargo check --features patched

step "cargo update tokio applies the patch"
cargo update --quiet tokio
tokio_is 'file://'
runs_on_gmp

step "gmp from the same URL is the same copy, and from elsewhere an error"
manifest "gmp = { git = \"$url\" }"
cargo tree --quiet --invert gmp --depth 1 # Fails if there are two.
manifest "gmp = { path = \"$gmp\" }"
fails_with "gmp-scheduler" cargo check

step "a requirement for a newer tokio, even one that is not out yet, keeps the patch"
manifest
cargo update --quiet
sed -i.old 's/^tokio = { version = "1"/tokio = { version = "1.998"/' Cargo.toml
grep -q 1.998 Cargo.toml
tokio_is 'file://'

step "the way back"
cp unpatched.toml Cargo.toml
tokio_is '^tokio v[0-9.]+$'
! grep -q gmp Cargo.lock || die "gmp is still in Cargo.lock"

step "the patch adds only these packages to the lock file"
packages() { sed -n 's/^name = "\(.*\)"/\1/p' Cargo.lock | sort -u; }
cargo add --quiet tokio --features full
cargo generate-lockfile --quiet
packages >"$work/before"
printf '[patch.crates-io]\ntokio = { git = "%s" }\n' "$url" >>Cargo.toml
cargo update --quiet tokio
expected="addr2line adler2 backtrace cfg-if crossbeam-deque crossbeam-epoch crossbeam-utils futures-io gimli gmp"
expected+=" gmp-executor gmp-lock gmp-macros gmp-reactor gmp-stackful gmp-sys memchr miniz_oxide object rustc-demangle"
added=$(packages | comm -13 "$work/before" - | xargs)
[ "$added" = "$expected" ] || die "expected $expected, found $added"

for requirement in '~1.47' '=1.44.2'; do
    step "$requirement leaves the patch unused, until dropin/pin stands between them"
    sed -i.old "s/^tokio = { version = \"[^\"]*\"/tokio = { version = \"$requirement\"/" unpatched.toml
    manifest
    cargo generate-lockfile --quiet
    tokio_is '^tokio v1\.4[47]\.[0-9]+$'
    rm -rf tokio-pin
    { cat unpatched.toml; "$work/gmp/dropin/pin" "$requirement" "$url"; } >Cargo.toml
    cargo update --quiet tokio
    runs_on_gmp
    cargo update --quiet gmp
    cargo tree --quiet --invert gmp --depth 2
done
