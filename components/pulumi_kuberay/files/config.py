"""A stack's config as its files hold it: the stack file's keys, and then those of the project file."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from ..faults import NO_VALUE, Fault, SpecError
from ..spec.base import snake_case
from ..text import some
from .layers import Layer
from .other_files import refuse_by_name, refuse_manifests
from .scalars import PULUMI, Date
from .text import FileFault, fault_at, in_file, read_text, refuse
from .tree import Node, compose
from .workloads import KEYS

_PROJECT_FILES = ("Pulumi.json", "Pulumi.yaml", "Pulumi.yml")


@dataclass(frozen=True)
class Entry:
    """One key of a file's `config`."""

    namespace: str
    """Empty if the file leaves it to be the project's."""
    name: str
    node: Node
    file: str

    @property
    def key(self) -> str:
        return f"{self.namespace}:{self.name}".removeprefix(":")

    @property
    def text(self) -> str:
        """The value as a program gets it, or its ciphertext."""
        value = self.node.plain()
        if value is None or isinstance(value, str):
            return value or ""
        return ciphertext(self.node) or json.dumps(value, separators=(",", ":"), sort_keys=True)

    @property
    def is_secret(self) -> bool:
        """One encrypted value anywhere inside makes the whole key a secret."""
        return any(ciphertext(node) is not None for node in self.node.walk())

    def layer(self, name: str) -> Layer:
        """The mapping that the key holds, provided that Pulumi would deliver it unchanged."""
        what = "the cluster" if name in ("", "cluster") else name
        with in_file(self.file):
            node = parse_json_string(self.node)
            if faults := list(_changed_by_pulumi(node)):
                raise SpecError(faults)
            value = node.plain()
            if not isinstance(value, dict):
                problem = f"{what} is empty" if value is None else f"{what} is not a mapping"
                refuse(node.line, problem, 'write key: value pairs, such as `ray_version: "2.61.0"`')
        return Layer(name, value, self.file, node)


@dataclass(frozen=True)
class Project:
    """A `Pulumi.yaml`."""

    path: Path
    root: Node

    @classmethod
    def find(cls, folder: Path) -> Self | None:
        """The nearest one in the folder or above it, as Pulumi finds it."""
        start = Path(os.path.normpath(folder.absolute()))
        candidates = (each / name for each in (start, *start.parents) for name in _PROJECT_FILES)
        path = next(filter(os.path.isfile, candidates), None)
        if path is None:
            return None
        path = path if folder.is_absolute() else Path(os.path.relpath(path))
        root = read_root(str(path))
        return cls(path, root) if root else None

    @property
    def name(self) -> str:
        return self._setting("name")

    @property
    def entries(self) -> list[Entry]:
        """The keys that it gives a value or a default."""
        found = []
        for entry in entries_of(self.root, str(self.path)):
            declared = entry.node.entries
            if node := declared.get("value", declared.get("default")) if declared else entry.node:
                found.append(replace(entry, node=node))
        return found

    def stack_file(self, stack: str) -> Path:
        """Pulumi gives a stack file the extension of its project file."""
        return self.path.parent / self._setting("stackConfigDir") / f"Pulumi.{stack}{self.path.suffix}"

    def stack_files(self) -> list[Path]:
        pattern = self.stack_file("*")
        return sorted(pattern.parent.glob(pattern.name))

    def _setting(self, key: str) -> str:
        node = self.root.entries.get(key)
        return str(node.value or "") if node else ""


@dataclass(frozen=True)
class StackConfig:
    project: str = ""
    """Empty if no file names it."""
    entries: Sequence[Entry] = ()
    """The first entry for a key wins whole: Pulumi does not merge a stack's value with the project's."""

    def short_key(self, key: str) -> str:
        """The key without its namespace, if that is the project's."""
        namespace, name = split_key(key)
        # If no file names the project, it could be any but the provider's.
        is_own = namespace in ("", self.project) or not (self.project or namespace == "kubernetes")
        return name if is_own else f"{namespace}:{name}"

    def find(self, key: str) -> list[Entry]:
        namespace, name = split_key(key)
        wanted = self.short_key(key)
        found = [
            entry for entry in self.entries if entry.name == name and self.short_key(entry.key) == wanted
        ]
        return [entry for entry in found if entry.namespace == namespace and not self.project] or found

    def get(self, key: str) -> Entry | None:
        return next(iter(self.find(key)), None)

    def layer(self, key: str) -> Layer | None:
        entry = self.get(key)
        return self.layer_of(entry) if entry else None

    def layer_of(self, entry: Entry) -> Layer:
        """The entry's mapping, provided that nothing is lost of the project's value for the same key.

        `pulumi config set --path KEY.a 1` writes `KEY: {a: 1}` into the stack file, and Pulumi then
        delivers that in place of all that the project file has under KEY.
        """
        name = self.short_key(entry.key)
        layer = entry.layer(name)
        for shared in (each for each in self.find(name) if each.file != entry.file):
            with in_file(shared.file):
                dropped = list(_dropped(parse_json_string(shared.node).plain(), layer.value))
            if dropped:
                problem = f"replaces the whole of {name} in {shared.file}, and would drop {some(dropped, 5)}"
                fix = (
                    f"give the project's {name} another name, and list that in `extends` here"
                    if name in KEYS
                    else f"run `pulumi config rm {name}`, and set the value in the key that extends {name}; "
                    "or, to replace the layer, give this one another name"
                )
                raise SpecError(
                    [FileFault(name, NO_VALUE, problem, fix, file=entry.file, line=entry.node.line)]
                )
        return layer

    @property
    def mappings(self) -> list[str]:
        """The keys that could hold a cluster or a layer."""
        found = (entry for entry in self.entries if entry.node.entries and not ciphertext(entry.node))
        return [self.short_key(entry.key) for entry in found if entry.namespace != "kubernetes"]


def read_root(source: str) -> Node | None:
    """The one document of a stack file or a project file."""
    with in_file(source):
        text = read_text(source)
        try:
            documents = compose(text, PULUMI)
        except SpecError:
            refuse_by_name(source)
            raise
        if not any(document.entries for document in documents):
            refuse_by_name(source)
        refuse_manifests(documents, source)
        if len(documents) > 1:
            problem = "starts a second document, which Pulumi would ignore"
            refuse(documents[1].line, problem, "keep one to a file")
    return documents[0] if documents else None


def entries_of(root: Node, file: str) -> list[Entry]:
    config = root.entries["config"].entries if "config" in root.entries else {}
    return [Entry(*split_key(key), node, file) for key, node in config.items()]


def split_key(key: str) -> tuple[str, str]:
    """The namespace, which may be empty, and the name. Old stack files have `NAMESPACE:config:NAME`."""
    namespace, _, name = key.rpartition(":")
    return namespace.removesuffix(":config"), name


def parse_json_string(node: Node) -> Node:
    """`pulumi config set cluster '{...}'` stores a string of JSON, which a program reads as an object."""
    if not (isinstance(node.value, str) and node.value.lstrip().startswith("{")):
        return node
    try:
        (inner,) = compose(node.value, PULUMI)
        json.loads(node.value)
    except SpecError as error:
        (fault,) = error.faults
        refuse(node.line, f"in this string of JSON, {str(fault).removesuffix(f'; {fault.fix}')}", fault.fix)
    except ValueError:
        refuse(node.line, "the cluster is a string, and not valid JSON", "write it as a mapping")
    return _on_line(inner, node.line)


def ciphertext(node: Node) -> str | None:
    secure = node.entries["secure"].value if node.entries.keys() == {"secure"} else None
    return secure if isinstance(secure, str) else None


def _dropped(shared: object, own: object, path: str = "") -> Iterator[str]:
    """The paths that `shared` sets, and of which `own` says nothing."""
    if not isinstance(own, dict | list):
        return
    given = {snake_case(step): value for step, value in _by_step(own).items()}
    for step, value in _by_step(shared).items():
        where = f"{path}.{step}".removeprefix(".")
        yield from _dropped(value, given[snake_case(step)], where) if snake_case(step) in given else [where]


def _by_step(value: object) -> dict[str, object]:
    """A list's items go by their names, as they would in a mapping."""
    if not isinstance(value, list):
        return value if isinstance(value, dict) else {}
    found: dict[str, object] = {}
    for place, item in enumerate(value):
        if isinstance(item, dict) and "name" in item:
            found[str(item["name"])] = {key: inner for key, inner in item.items() if key != "name"}
        else:
            found[str(place)] = item
    return found


def _on_line(node: Node, line: int) -> Node:
    if isinstance(node.value, dict):
        return Node({key: _on_line(child, line) for key, child in node.value.items()}, line)
    if isinstance(node.value, list):
        return Node([_on_line(child, line) for child in node.value], line)
    return Node(node.value, line)


def _changed_by_pulumi(root: Node) -> Iterator[Fault]:
    for node in root.walk():
        if ciphertext(node) is not None:
            problem = "an encrypted (secure:) value inside the cluster would reach the program unmarked"
            fix = "move it to a key of its own (`pulumi config set --secret KEY`)"
            yield fault_at(node.line, problem, f"{fix} and write {{config_secret: KEY}}")
        elif isinstance(node.value, Date):
            yield fault_at(node.line, f"Pulumi rewrites the unquoted date {node.value}", "quote it")
