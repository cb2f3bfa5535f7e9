"""Asks the compiler about the types that rustdoc's JSON does not describe: those with no public name.

Each function that returns one is called in a program that is built on both sides, with a plain type for
each parameter. The program prints the traits of each result, and the compiler warns of each `must_use`.
"""

import json
import re
import subprocess
from pathlib import Path

from surface import Fact

PRELUDE = (Path(__file__).parent / "probe.rs").read_text()
EVERY_TYPE = {"Sized", "Send", "Sync", "Unpin", "'static"}
IO_TRAITS = {"io::AsyncRead", "io::AsyncBufRead", "io::AsyncWrite", "io::AsyncSeek"}
WITNESSES = {
    "u8": {"Clone"},
    "&'static str": {"AsRef<Path>", "AsRef<[u8]>", "net::ToSocketAddrs"},
    "tokio::io::Empty": IO_TRAITS,
    "Vec<u8>": {"BufMut"},
    "&'static [u8]": {"Buf"},
    "std::fs::File": {"AsRawFd"},
    "std::future::Ready<u8>": {"Future", "IntoFuture", "Future<Output = T0>"},
    "std::future::Ready<Result<u8, u8>>": {"Future<Output = Result<T0, F0>>"},
    "fn() -> std::future::Ready<u8>": {"FnOnce() -> F1"},
    "fn() -> std::future::Ready<Result<u8, u8>>": {"FnOnce() -> F2"},
    "fn() -> std::io::Result<u8>": {"FnMut() -> Result<F0, Error>"},
    "fn(&std::fs::File) -> std::io::Result<u8>": {"FnMut(&T0) -> Result<F0, Error>"},
    "fn(&mut std::fs::File) -> std::io::Result<u8>": {"FnMut(&mut T0) -> Result<F0, Error>"},
    "fn(&u8) -> bool": {"FnMut(&T0) -> bool"},
}


def witness(bounds):
    wanted = set(bounds) - EVERY_TYPE
    return next((type for type, traits in WITNESSES.items() if wanted <= traits), None)


def call(path, function):
    """An expression that calls the function, or None if there is no witness for one of its parameters."""

    def for_parameters(letter, count):
        pairs = [need.split(": ", 1) for need in function.needs]
        return [witness(bound for type, bound in pairs if type == f"{letter}{at}") for at in range(count)]

    outer, own = for_parameters("T", function.outer), for_parameters("F", function.own)
    arguments = [witness(type[5:].split(" + ")) if type.startswith("impl ") else "_" for type in function.inputs]
    if None in outer + own + arguments:
        return None
    *owner, name = f"tokio::{path}".split("::")
    owner = "::".join(owner) + (f"::<{', '.join(outer)}>" if outer else "")
    if function.is_in_trait:
        owner = f"<tokio::io::Empty as {owner}>"
    return f"{owner}::{name}::<{', '.join(own)}>({', '.join(f'any::<{type}>()' for type in arguments)})"


def facts(build, calls):
    """The facts of what each of `calls`, a path and an expression, returns."""
    lines = [*PRELUDE.splitlines(), "", "fn main() {"]
    path_at = {len(lines) + 1 + at: path for at, path in enumerate(calls)}
    lines += [f'describe!("{path}", {call}); let _ = || {{ {call}; }};' for path, call in calls.items()]
    source = build.scratch / "src/main.rs"
    source.write_text("\n".join([*lines, "}"]))
    try:
        messages = build.cargo("build", "--message-format=json")
    except subprocess.CalledProcessError as error:
        reports = (json.loads(line).get("message", {}) for line in error.stdout.splitlines())
        raise SystemExit("".join(one["rendered"] for one in reports if one.get("level") == "error")) from None
    found = {}
    for event in map(json.loads, messages.splitlines()):
        message = event.get("message", {})
        if (message.get("code") or {}).get("code") == "unused_must_use" and event["target"]["name"] == "scratch":
            found[f"{path_at[message['spans'][0]['line_start']]}() #must_use"] = {Fact()}
    # The warnings have been read.
    source.write_text("#![allow(warnings)] " + source.read_text())
    for line in build.cargo("run").decode().splitlines():
        key, _, output = line.partition(" = ")
        found[key] = {Fact(re.sub(r"\w+::", "", output))}
    return found
