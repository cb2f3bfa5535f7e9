"""Builds rustdoc's JSON for a package named tokio, and follows its re-exports from crate to crate."""

import json
import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

OLDEST_FORMAT = 57
CROSS = Path(__file__).resolve().parents[2] / ".ci/cross"


@dataclass(frozen=True)
class Item:
    crate: "Crate"
    id: int

    def __getitem__(self, key):
        return self.crate.index[str(self.id)][key]

    @property
    def kind(self):
        return next(iter(self["inner"]))

    @property
    def inner(self):
        return self["inner"][self.kind]

    def items(self, ids):
        return [Item(self.crate, id) for id in ids if id is not None]

    def has(self, attribute):
        """Attributes come as a word, as an object named by one, or as text under `other`."""
        for found in self["attrs"]:
            if found == attribute or isinstance(found, dict) and attribute in (*found, found.get("other")):
                return True
        return False

    @property
    def is_hidden(self):
        return self.has("#[doc(hidden)]")


@dataclass(eq=False)
class Crate:
    build: "Build"
    index: dict = field(repr=False)
    paths: dict = field(repr=False)
    root: int

    def resolve(self, id):
        """The item of that id, wherever in the build it is defined, or else its path as text."""
        if str(id) in self.index:
            return Item(self, id)
        summary = self.paths[str(id)]
        if summary["path"][0].split("_")[0] == "gmp":
            home = self.build.crate(summary["path"][0].replace("_", "-"))
            for other, found in home.paths.items():
                if (found["path"], found["kind"]) == (summary["path"], summary["kind"]) and other in home.index:
                    return Item(home, int(other))
        return "::".join(summary["path"])


class Build:
    """A scratch package that depends on `tokio = { <source>, features = <features> }`, and is built with `flags`."""

    def __init__(self, scratch, source, features, flags, for_windows):
        self.scratch, self.flags, self.for_windows, self.crates = scratch, flags, for_windows, {}
        (scratch / "src").mkdir(parents=True, exist_ok=True)
        (scratch / "src/lib.rs").touch()
        (scratch / "Cargo.lock").unlink(missing_ok=True)
        (scratch / "Cargo.toml").write_text(
            '[package]\nname = "scratch"\nedition = "2024"\n[workspace]\n[dependencies]\n'
            f"tokio = {{ {source}, features = {json.dumps(features)} }}\n"
        )

    def cargo(self, *arguments):
        # JSON output is unstable, and RUSTC_BOOTSTRAP lets a stable toolchain give it.
        env = {**os.environ, "RUSTC_BOOTSTRAP": "1", "CARGO_TARGET_DIR": str(self.scratch / "target")}
        env["RUSTFLAGS"] = env["RUSTDOCFLAGS"] = self.flags
        verb, *rest = arguments
        cargo = [CROSS, "windows"] if self.for_windows and verb != "metadata" else ["cargo"]
        command = [*cargo, verb, "--quiet", *rest]
        return subprocess.run(command, cwd=self.scratch, env=env, check=True, stdout=subprocess.PIPE).stdout

    def package(self):
        """What cargo knows of tokio: its version and features."""
        packages = json.loads(self.cargo("metadata", "--format-version=1"))["packages"]
        return next(package for package in packages if package["name"] == "tokio")

    def crate(self, name):
        if name not in self.crates:
            # Every set of features writes to the one file, so cargo must not take it for fresh.
            is_cross = self.for_windows and not name.endswith("-macros")
            output = self.scratch / "target" / ("x86_64-pc-windows-gnu" * is_cross) / "doc"
            output /= f"{name.replace('-', '_')}.json"
            output.unlink(missing_ok=True)
            as_json = ["-Zunstable-options", "--output-format=json"]
            self.cargo("rustdoc", "--lib", "-p", name, *as_json, "--", "--document-hidden-items", "--cap-lints=allow")
            data = json.loads(output.read_text())
            if data["format_version"] < OLDEST_FORMAT:
                raise SystemExit(f"this needs a rustdoc with JSON format {OLDEST_FORMAT} or later")
            self.crates[name] = Crate(self, data["index"], data["paths"], data["root"])
        return self.crates[name]

    def exports(self):
        """Each public path, and its item. A macro's path ends in `!`. Hidden items are among them."""
        tokio = self.crate("tokio")
        return dict(walk(Item(tokio, tokio.root), "", False))


def walk(module, prefix, is_hidden):
    for entry in module.items(module.inner["items"]):
        name, item = entry["name"], entry
        if entry.kind == "use":
            name, item = entry.inner["name"], entry.crate.resolve(entry.inner["id"])
            if entry.inner["is_glob"]:
                yield from walk(item, prefix, is_hidden)
                continue
        elif entry.kind == "module" and entry.inner["is_stripped"]:
            continue
        is_foreign = isinstance(item, str)
        hidden = is_hidden or entry.is_hidden or not is_foreign and item.is_hidden
        is_macro = not is_foreign and item.kind in ("macro", "proc_macro") or is_foreign and "_macros::" in item
        yield prefix + name + "!" * is_macro, (item, hidden)
        if not is_foreign and item.kind == "module":
            yield from walk(item, f"{prefix}{name}::", hidden)
