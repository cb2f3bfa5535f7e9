"""An API as facts, in words that do not depend on how its source is arranged.

Type parameters are numbered, lifetimes other than 'static are left out, and a type goes by its public path.
"""

from dataclasses import dataclass

from rustdoc import Item

# No program on stable Rust can name these, or depend on their being implemented.
UNNAMEABLE = {"Freeze", "UnsafeUnpin", "StructuralPartialEq", "TrivialClone", "Drop", "PinnedDrop"}


@dataclass(frozen=True)
class Fact:
    shape: str = ""
    # What a user has to satisfy.
    needs: frozenset = frozenset()

    def __str__(self):
        return (self.shape or "yes") + (f" where {', '.join(sorted(self.needs))}" if self.needs else "")


@dataclass(frozen=True)
class Opaque:
    """A function whose result has no public name: how many type parameters its owner has, and it itself."""

    outer: int
    own: int
    inputs: list
    needs: frozenset
    is_in_trait: bool


def only(tagged):
    return (tagged, None) if isinstance(tagged, str) else next(iter(tagged.items()))


class Scope:
    """Renders the types within one item."""

    def __init__(self, crate, names, parameters=None):
        self.crate, self.names, self.parameters = crate, names, dict(parameters or {})

    def within(self, generics, letter):
        scope = Scope(self.crate, self.names, self.parameters)
        fresh = [name for name in type_parameters(generics) if letter == "F" or name not in self.parameters]
        scope.parameters.update({name: f"{letter}{number}" for number, name in enumerate(fresh)})
        return scope

    def path(self, path):
        item = self.crate.resolve(path["id"]) if self.is_known(path["id"]) else path["path"]
        name = item.split("::")[-1] if isinstance(item, str) else self.names.get(item, item["name"])
        arguments = self.arguments(path["args"])
        if name == "Result" and item in ("std::io::error::Result", "core::io::error::Result"):
            return f"Result{arguments[:-1]}, Error>"
        return name + arguments

    def is_known(self, id):
        return str(id) in self.crate.index or str(id) in self.crate.paths

    def arguments(self, arguments):
        if not arguments:
            return ""
        kind, body = only(arguments)
        if kind == "parenthesized":
            return f"({self.list(body['inputs'])}) -> {self.type(body['output'])}"
        parts = [self.type(argument["type"]) for argument in body["args"] if "type" in argument]
        for constraint in body["constraints"]:
            if value := constraint["binding"].get("equality"):
                parts.append(f"{constraint['name']} = {self.type(value['type'])}")
        return f"<{', '.join(parts)}>" if parts else ""

    def list(self, types):
        return ", ".join(map(self.type, types))

    def type(self, tagged):
        kind, body = only(tagged or {"tuple": []})
        match kind:
            case "resolved_path":
                return self.path(body)
            case "generic":
                return self.parameters.get(body, body)
            case "primitive":
                return body
            case "tuple":
                return f"({self.list(body)})"
            case "slice":
                return f"[{self.type(body)}]"
            case "array":
                return f"[{self.type(body['type'])}; {body['len']}]"
            case "borrowed_ref":
                lifetime = "'static " * (body["lifetime"] == "'static")
                return f"&{lifetime}{'mut ' * body['is_mutable']}{self.type(body['type'])}"
            case "raw_pointer":
                return f"*{'mut' if body['is_mutable'] else 'const'} {self.type(body['type'])}"
            case "impl_trait":
                return "impl " + " + ".join(self.bounds(body))
            case "dyn_trait":
                return "dyn " + " + ".join(sorted(self.path(one["trait"]) for one in body["traits"]))
            case "qualified_path":
                return f"{self.type(body['self_type'])}::{body['name']}"
            case "function_pointer":
                inputs = self.list(type for _, type in body["sig"]["inputs"])
                return f"fn({inputs}) -> {self.type(body['sig']['output'])}"
        raise ValueError(f"a type of an unknown kind: {tagged}")

    def bounds(self, bounds):
        found = set()
        for kind, body in map(only, bounds):
            if kind == "trait_bound":
                found.add("?" * (body["modifier"] == "maybe") + self.path(body["trait"]))
            elif body == "'static":
                found.add(body)
        return sorted(found)

    def needs(self, generics, implied=True):
        """The bounds, wherever they are written. With `implied`, `Sized` is spelt out."""
        pairs = [({"generic": name}, bounds) for name, bounds in type_parameters(generics).items()]
        found = {f"{self.type(type)}: Sized" for type, _ in pairs if implied}
        for predicate in generics["where_predicates"]:
            if body := predicate.get("bound_predicate"):
                pairs.append((body["type"], body["bounds"]))
        found |= {f"{self.type(type)}: {bound}" for type, bounds in pairs for bound in self.bounds(bounds)}
        for type, bounds in pairs:
            found |= {f"{self.type(type)}::{name}: {bound}" for name, on in nested(bounds) for bound in self.bounds(on)}
        relaxed = {need for need in found if need.endswith("?Sized")}
        return frozenset(found - relaxed - {need.replace("?", "") for need in relaxed})


def nested(bounds):
    """The bounds on associated types that are written inside others, as in `Deref<Target: Send>`."""
    for bound in bounds:
        arguments = bound.get("trait_bound", {}).get("trait", {}).get("args") or {}
        for constraint in arguments.get("angle_bracketed", {}).get("constraints", []):
            if inner := constraint["binding"].get("constraint"):
                yield constraint["name"], inner


def type_parameters(generics):
    kinds = {parameter["name"]: parameter["kind"].get("type") for parameter in generics["params"]}
    return {name: kind["bounds"] for name, kind in kinds.items() if kind and not kind["is_synthetic"]}


class Surface:
    """`facts` maps a key, such as `sync::Mutex: Debug`, to the facts that hold under it."""

    def __init__(self, exports, names):
        self.facts, self.opaque, self.names = {}, {}, names
        for path, item in exports.items():
            if path.endswith("!"):
                self.add(path, "macro")
            elif isinstance(item, str):
                self.add(path, item)
            elif names[item] != path:
                self.add(path, f"the same as {names[item]}")
            else:
                self.item(path, item, Scope(item.crate, names))

    def add(self, key, shape="", needs=frozenset()):
        self.facts.setdefault(key, set()).add(Fact(shape, needs))

    def item(self, path, item, scope, needs=frozenset()):
        inner = item.inner
        if item["deprecation"]:
            self.add(f"{path} #deprecated")
        if item.has("must_use"):
            self.add(f"{path} #must_use")
        if item.has("non_exhaustive") and item.kind == "enum":
            self.add(f"{path} #non_exhaustive")
        match item.kind:
            case "function":
                self.function(path, item, scope.within(inner["generics"], "F"), needs)
            case "struct" | "enum":
                scope = scope.within(inner["generics"], "T")
                self.add(path, f"{item.kind}<{', '.join(scope.parameters.values())}>", scope.needs(inner["generics"]))
                self.members(path, item, scope)
                for block in item.items(inner["impls"]):
                    self.block(path, block, item)
            case "trait":
                scope = scope.within(inner["generics"], "T")
                self.add(path, f"trait: {' + '.join(scope.bounds(inner['bounds']))}")
                if inner["is_dyn_compatible"]:
                    self.add(f"{path} #dyn")
                for member in item.items(inner["items"]):
                    self.item(f"{path}::{member['name']}", member, scope)
                    if member.kind == "function" and not member.inner["has_body"]:
                        self.add(f"{path}::{member['name']} #required")
                for block in item.items(inner["implementations"]):
                    target = block.inner["for"].get("resolved_path")
                    if not target or block.crate.resolve(target["id"]) not in self.names:
                        self.block(None, block, None)
            case "assoc_const" | "constant" | "type_alias":
                self.add(path, f"{item.kind} {scope.type(inner['type'])}")
            case "module" | "assoc_type":
                self.add(path, item.kind)
            case _:
                raise ValueError(f"{path} is of an unknown kind: {item.kind}")

    def members(self, path, item, scope):
        def fields(kind):
            style, body = only(kind)
            found = item.items(body["fields"] if isinstance(body, dict) else body or [])
            return {field["name"]: scope.type(field.inner) for field in found if not field.is_hidden}

        if item.kind == "struct":
            for name, type in fields(item.inner["kind"]).items():
                self.add(f"{path}.{name}", type)
        else:
            # One fact for all, since a variant too many breaks a `match`.
            variants = (f"{one['name']}{fields(one.inner['kind']) or ''}" for one in item.items(item.inner["variants"]))
            self.add(f"{path} #variants", ", ".join(sorted(variants)))

    def block(self, path, block, owner):
        """An `impl`, of the type `owner` or for a foreign one."""
        inner = block.inner
        if inner["blanket_impl"] or inner["is_negative"]:
            return
        scope, target = Scope(block.crate, self.names), inner["for"].get("resolved_path")
        if target and target["args"]:
            arguments = [one["type"] for one in target["args"]["angle_bracketed"]["args"] if "type" in one]
            scope.parameters = {one["generic"]: f"T{at}" for at, one in enumerate(arguments) if "generic" in one}
        scope = scope.within(inner["generics"], "U")
        scope.parameters["Self"] = scope.type(inner["for"])
        needs, members = scope.needs(inner["generics"], not inner["is_synthetic"]), block.items(inner["items"])
        if not inner["trait"]:
            for member in members:
                if not member.is_hidden:
                    self.item(f"{path}::{member['name']}", member, scope, needs)
        elif (trait := scope.path(inner["trait"])) not in UNNAMEABLE and not block.is_hidden:
            is_own = target and block.crate.resolve(target["id"]) == owner
            types = (f"{one['name']} = {scope.type(one.inner['type'])}" for one in members if one.kind == "assoc_type")
            self.add(f"{path if is_own else scope.parameters['Self']}: {trait}", ", ".join(sorted(types)), needs)

    def function(self, path, item, scope, needs):
        signature, header, generics = item.inner["sig"], item.inner["header"], item.inner["generics"]
        inputs, output = [scope.type(type) for _, type in signature["inputs"]], scope.type(signature["output"])
        needs |= scope.needs(generics)
        if header["is_async"]:
            output = f"impl Future<Output = {output}>"
        elif self.is_private(item.crate, signature["output"]):
            output = "a type with no public name"
        own = len(type_parameters(generics))
        self.add(path, f"{'unsafe ' * header['is_unsafe']}fn<{own}>({', '.join(inputs)}) -> {output}", needs)
        if output.startswith(("impl Future", "a type")):
            outer = sum(name.startswith("T") and name[1:].isdigit() for name in scope.parameters.values())
            self.opaque[path] = Opaque(outer, own, inputs, needs, item["visibility"] == "default")
            # Whether the function or its result has the attribute makes no difference, and the probe sees both.
            self.facts.pop(f"{path} #must_use", None)
        if header["is_const"]:
            self.add(f"{path} #const")
        if item.has("#[attr = TrackCaller]"):
            self.add(f"{path} #track_caller")

    def is_private(self, crate, type):
        if not (path := (type or {}).get("resolved_path")):
            return False
        is_local = crate.paths.get(str(path["id"]), {"crate_id": 0})["crate_id"] == 0
        return is_local and Item(crate, path["id"]) not in self.names
