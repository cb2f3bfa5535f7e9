#!/usr/bin/env python3
"""Compares the drop-in's public API with tokio's, and fails on any difference that known.txt does not explain.

A difference is something that tokio offers and the drop-in does not offer on the same terms. What gmp adds
is none, unless it can break a build: a `must_use`, a deprecation, a required method, a variant.
"""

import argparse
import os
import re
import sys
from pathlib import Path

sys.dont_write_bytecode = True

import probe
from rustdoc import Build
from surface import Surface

HERE = Path(__file__).resolve().parent
EVERYTHING = ["full", "test-util"]
UNSTABLE_FEATURES = ["schedule-latency", "tracing"]
# Each is also compared alone.
FEATURES = "fs io-std io-util macros net process rt rt-multi-thread signal sync test-util time".split()
BREAKS_IF_ADDED = ("#must_use", "#deprecated", "#non_exhaustive", "#required")


def surfaces(tokio, dropin):
    """Both APIs, under tokio's documented paths. An item with several goes by the first that both have."""
    theirs = {path: item for path, (item, is_hidden) in tokio.exports().items() if not is_hidden}
    ours = {path: item for path, (item, _) in dropin.exports().items() if path in theirs}
    order = sorted(theirs, key=lambda path: (path in ours, path))
    return [Surface(api, {api[path]: path for path in order if path in api}) for api in (theirs, ours)]


def differences(theirs, ours):
    def show(facts):
        return " | ".join(sorted(map(str, facts))) or "no"

    found = {}
    for key, facts in theirs.items():
        offered = ours.get(key, ())
        if not all(any(one.shape == fact.shape and one.needs <= fact.needs for one in offered) for fact in facts):
            found[key] = f"tokio: {show(facts)}\n    gmp:   {show(offered)}"
    for key in ours.keys() - theirs.keys():
        owner = key.split(" #")[0].removesuffix("()")
        if key.endswith(BREAKS_IF_ADDED) and (owner in theirs or key.endswith("#required")):
            found[key] = "tokio: no\n    gmp:   yes"
    return found


def covers(line, key):
    """A line that ends in `*` stands for every key that starts as it does."""
    return key.startswith(line[:-1]) if line.endswith("*") else key == line


def known(file):
    """The keys in `file`. Each paragraph is a reason, in lines that start with `#`, and its keys."""
    keys = set()
    for paragraph in (HERE / file).read_text().strip().split("\n\n"):
        if not paragraph.startswith("#"):
            sys.exit(f"{file} gives no reason for:\n{paragraph}")
        keys.update(line for line in paragraph.splitlines() if not line.startswith("#"))
    return keys


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("version", help="a version of tokio, such as 1.55.1, or `newest`")
    parser.add_argument("--quick", action="store_true", help="do not compare each feature alone")
    parser.add_argument("--unstable", action="store_true", help="compare under --cfg tokio_unstable; implies --quick")
    parser.add_argument("--windows", action="store_true", help="compare for Windows, with Wine; implies --quick")
    parser.add_argument("--all", action="store_true", help="print the known differences too")
    arguments = parser.parse_args()
    if not re.fullmatch(r"newest|\d+\.\d+\.\d+", arguments.version):
        parser.error("the version is three numbers, or `newest`")
    quick = arguments.quick or arguments.unstable or arguments.windows
    flags = "--cfg tokio_unstable" * arguments.unstable
    requirement = "1" if arguments.version == "newest" else f"={arguments.version}"
    scratch = Path(os.environ.get("CARGO_TARGET_DIR", HERE.parent.parent / "target")).resolve() / "api"
    scratch /= ("unstable" if arguments.unstable else "stable") + "-windows" * arguments.windows

    def builds(features):
        tokio = Build(scratch / "tokio", f'version = "{requirement}"', features, flags, arguments.windows)
        return tokio, Build(scratch / "dropin", f"path = '{HERE.parent}'", features, flags, arguments.windows)

    tokio, dropin = builds(EVERYTHING + UNSTABLE_FEATURES * arguments.unstable)
    package, declared = tokio.package(), dropin.package()["features"]
    theirs, ours = surfaces(tokio, dropin)
    calls = {path: probe.call(path, function) for path, function in theirs.opaque.items() if path in ours.facts}
    for build, surface in (tokio, theirs), (dropin, ours):
        surface.facts |= probe.facts(build, {path: call for path, call in calls.items() if call})
    found = differences(theirs.facts, ours.facts)
    found |= {f"{path}()": "probe.py has no witness for it" for path, call in calls.items() if not call}
    for feature, enabled in package["features"].items():
        wanted = {name for name in enabled if name in FEATURES}
        if feature not in declared or not wanted <= set(declared[feature]):
            found[f"feature {feature}"] = f"tokio: {enabled}\n    gmp:   {declared.get(feature, 'no')}"
    for features in [] if quick else [[], *([feature] for feature in FEATURES)]:
        wanted, offered = (surface.facts.keys() for surface in surfaces(*builds(features)))
        for key in (wanted - offered) & ours.facts.keys():
            found[f"{key} [{''.join(features)}]"] = f"tokio has it with the features {features}, and gmp needs more"

    listed = known("known.txt") | (known("known-unstable.txt") if arguments.unstable else set())
    covered = {line: {key for key in found if covers(line, key)} for line in listed}
    new = found.keys() - set().union(*covered.values())
    stale = [line for line in sorted(listed) if not covered[line] and not (quick and line.endswith("]"))]
    for key in sorted(found if arguments.all else new):
        print(f"{key}\n    {found[key]}")
    for line in stale:
        print(f"{line}\n    is listed as known, and is no difference")
    print(
        f"{len(theirs.facts)} facts of tokio {package['version']}: {len(found) - len(new)} known differences, "
        f"{len(new)} new, and {len(stale)} needless lines"
    )
    return 1 if new or stale else 0


if __name__ == "__main__":
    sys.exit(main())
