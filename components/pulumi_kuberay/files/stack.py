"""Finding the cluster in a stack file, a project file or a file that holds nothing else."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from ..faults import Fault, SpecError, suggest
from .scalars import PULUMI, Date
from .text import fault_at, read_text, refuse
from .tree import Node, compose

_DEFAULT_NAME = "ray"
_STACK_FILE = re.compile(r"Pulumi\.(.+)\.(?:ya?ml|json)")
_PULUMI_KEYS = {"config", "encryptionsalt", "encryptedkey", "secretsprovider", "runtime"}

ConfigKey = tuple[str, str]  # namespace and name; the namespace is empty for the project's own, if unnamed


@dataclass(frozen=True)
class StackFile:
    """A cluster's mapping, not yet validated, and what the file around it says."""

    cluster: Mapping[str, object]
    stack: str | None = None
    """The stack's name, where the file's name gives it."""
    namespace: str | None = None
    """The value of `kubernetes:namespace`."""
    config: Mapping[str, str] | None = None
    """Other keys, as text or ciphertext: the project's bare, the rest in full. None for a bare mapping."""
    project: str = ""
    """Empty where the cluster's key does not name it."""

    @property
    def default_name(self) -> str:
        """What the cluster is called if it has no `name`."""
        return self.stack or _DEFAULT_NAME

    def config_key(self, key: str) -> str:
        """A key as `config` spells it, so that `PROJECT:KEY` and `KEY` are one."""
        owner, name = _split(key)
        full = f"{owner}:{name}"
        # A project that the file does not name could be any.
        is_own = owner in ("", self.project) or not (self.project or full in (self.config or ()))
        return name if is_own else full


def read_stack(source: str, key: str = "cluster") -> StackFile:
    """Read a stack file or a bare cluster mapping (`-` is standard input) as Pulumi reads it."""
    root = read_root(source)
    if root is None:
        refuse(None, "the file is empty", "give a stack file, or the `cluster` mapping")
    if stray := next((name for name in root.entries if ":" in name or name == "cluster"), None):
        refuse(None, f"{stray} is at the top of the file", "indent it under `config:`")
    named = _STACK_FILE.fullmatch(Path(source).name)
    stack = named[1] if named else None
    # Beside a cluster's keys, `environment` is a slip for `env`, which the models will point out.
    if not _PULUMI_KEYS & root.entries.keys() and root.entries.keys() != {"environment"}:
        return StackFile(cluster_of(root), stack)

    config = config_of(root)
    project, name = found = _find(config, key)
    namespace = config.get(("kubernetes", "namespace"))
    if namespace and ciphertext(namespace):
        refuse(namespace.line, "kubernetes:namespace is encrypted", "set it without --secret")
    own = {
        other: _as_text(node)
        for (owner, other), node in config.items()
        if other != name and (owner in (project, "") or (not project and owner != "kubernetes"))
    }
    foreign = {
        f"{owner}:{other}": _as_text(node)
        for (owner, other), node in config.items()
        if owner not in (project, "")
    }
    return StackFile(
        cluster=cluster_of(config[found]),
        stack=stack,
        namespace=(namespace and _as_text(namespace)) or None,
        config=own | foreign,
        project=project,
    )


def read_root(source: str) -> Node | None:
    documents = compose(read_text(source), PULUMI)
    if any({"apiVersion", "kind"} <= document.entries.keys() for document in documents):
        command = f"pulumi-kuberay import {source}"
        refuse(None, "this is a Kubernetes manifest, not a stack file", f"convert it with `{command}`")
    if len(documents) > 1:
        refuse(documents[1].line, "starts a second document, which Pulumi would ignore", "keep one to a file")
    return documents[0] if documents else None


def config_of(root: Node) -> dict[ConfigKey, Node]:
    """The `config` of a stack file, or the values and defaults that a project file declares."""
    entries = root.entries["config"].entries if "config" in root.entries else {}
    if "runtime" not in root.entries:
        return {_split(key): node for key, node in entries.items()}
    declared = {
        _split(key): node.entries.get("value", node.entries.get("default")) if node.entries else node
        for key, node in entries.items()
    }
    return {key: node for key, node in declared.items() if node}


def cluster_of(node: Node) -> dict[str, object]:
    """The mapping that a config value holds, provided that Pulumi would deliver it unharmed."""
    node = unpacked(node)
    if faults := list(_spoilt(node)):
        raise SpecError(faults)
    cluster = node.plain()
    if not isinstance(cluster, dict):
        problem = "the cluster is empty" if cluster is None else "the cluster is not a mapping"
        refuse(node.line, problem, 'write key: value pairs, such as `ray_version: "2.61.0"`')
    return cluster


def unpacked(node: Node) -> Node:
    """`pulumi config set cluster '{...}'` stores a string of JSON, which a program reads as an object."""
    if not (isinstance(node.value, str) and node.value.lstrip().startswith("{")):
        return node
    try:
        (inner,) = compose(node.value, PULUMI)
        json.loads(node.value)
    except SpecError as error:
        (fault,) = error.faults
        refuse(node.line, f"in this string of JSON, {fault.path}: {fault.problem}", fault.fix)
    except ValueError:
        refuse(node.line, "the cluster is a string, and not valid JSON", "write it as a mapping")
    return Node(inner.value, node.line)


def ciphertext(node: Node) -> str | None:
    secure = node.entries["secure"].value if node.entries.keys() == {"secure"} else None
    return secure if isinstance(secure, str) else None


def _spoilt(node: Node) -> Iterator[Fault]:
    if ciphertext(node) is not None:
        yield fault_at(
            node.line,
            "an encrypted (secure:) value inside the cluster would reach the program unmarked",
            "move it to a key of its own (`pulumi config set --secret KEY`) and write {config_secret: KEY}",
        )
    elif isinstance(node.value, Date):
        yield fault_at(node.line, f"Pulumi rewrites the unquoted date {node.value}", "quote it")
    for child in node.value if isinstance(node.value, list) else node.entries.values():
        yield from _spoilt(child)


def _split(key: str) -> ConfigKey:
    namespace, _, name = key.rpartition(":")
    return namespace.removesuffix(":config"), name


def _find(config: Mapping[ConfigKey, Node], key: str) -> ConfigKey:
    project, name = _split(key)
    # The provider has a `kubernetes:cluster` of its own: the name of a cluster in the kubeconfig.
    ours = [(owner, other) for owner, other in config if owner != "kubernetes"]
    found = [
        (owner, other) for owner, other in ours if other == name and (not project or owner in (project, ""))
    ]
    if len(found) > 1:
        names = " and ".join(":".join(filter(None, each)) for each in found)
        refuse(config[found[1]].line, f"both {names} are set", "pick one with --key PROJECT:KEY")
    if not found:
        mappings = [each for each in ours if config[each].entries and not ciphertext(config[each])]
        keys = [":".join(each) if project else each[1] for each in mappings]
        hint = f", or pick another with --key: {suggest(key, keys)}" if keys else ""
        refuse(None, f"`config` has no key {key}", f"add it{hint}")
    return found[0]


def _as_text(node: Node) -> str:
    value = node.plain()
    if value is None or isinstance(value, str):
        return value or ""
    return ciphertext(node) or json.dumps(value, separators=(",", ":"), sort_keys=True)
