# The tests on the systems that `.ci/run` can only emulate or compile for. See docs/platforms.md.
name: platforms

on: [push, pull_request, workflow_dispatch]

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95.0 --profile minimal --component clippy && rustup default 1.95.0
      - run: cargo clippy --workspace --all-targets -- -D warnings
      # The tests in `scale` want more threads and descriptors than macOS allows a process.
      - run: cargo test --workspace --no-fail-fast -- ${{ runner.os == 'macOS' && '--skip scale::' || '' }}
      - run: cargo run --release --example tour
