"""Finds the cluster, job or service in a stack file, a project file or a file that holds nothing else."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ..faults import suggest
from ..spec.layers import EXTENDS
from ..text import some
from .config import Entry, Project, StackConfig, ciphertext, entries_of, read_root, split_key
from .layers import Merged
from .other_files import refuse_by_keys
from .text import in_file, refuse
from .tree import Node
from .workloads import KEYS, kind_of, resolve_workload

_DEFAULT_NAME = "ray"
_STACK_FILE = re.compile(r"Pulumi\.(.+)\.(?:ya?ml|json)")
_PULUMI_KEYS = {"config", "encryptionsalt", "encryptedkey", "secretsprovider", "runtime"}


@dataclass(frozen=True)
class StackFile:
    """A merged config, not yet validated, and what the files around it say."""

    merged: Merged
    stack: str | None = None
    """The stack's name, where the file's name gives it."""
    config: StackConfig | None = None
    """None for a bare mapping."""
    foreign_key: Entry | None = None
    """The cluster's key, if it is in the namespace of another project, where the program will not look."""
    kind: str = "cluster"
    """`cluster`, `job` or `service`."""

    @property
    def cluster(self) -> Mapping[str, object]:
        return self.merged.value

    @property
    def default_name(self) -> str:
        """What the cluster is called if it has no `name`."""
        return self.stack or _DEFAULT_NAME

    @property
    def namespace(self) -> str | None:
        """The value of `kubernetes:namespace`."""
        entry = self.config.get("kubernetes:namespace") if self.config else None
        if entry and ciphertext(entry.node):
            with in_file(entry.file):
                refuse(entry.node.line, "kubernetes:namespace is encrypted", "set it without --secret")
        return (entry.text if entry else None) or None


def read_stacks(source: str, key: str | None = None) -> list[StackFile]:
    """What is under `key`, or else under each of `cluster`, `job` and `service` that is set."""
    with in_file(source):
        root = _read_top(source)
        if key or _is_bare(root):
            return [_read(root, source, key or "cluster")]
        entries = [entry for entry in _config(root, source).entries if entry.namespace != "kubernetes"]
        keys = [each for each in KEYS if any(entry.name == each for entry in entries)]
        # A program of one's own may use the words for something else.
        ours = [each for each in keys if any(e.name == each and _looks_like_one(e) for e in entries)]
        return [_read(root, source, each) for each in ours or keys[:1] or ["cluster"]]


def read_stack(source: str, key: str = "cluster") -> StackFile:
    """Read a stack file or a bare cluster mapping (`-` is standard input) as Pulumi reads it."""
    with in_file(source):
        return _read(_read_top(source), source, key)


def _read(root: Node, source: str, key: str) -> StackFile:
    if _is_bare(root):
        top = Entry("", "", root, source).layer("")
        extends = EXTENDS in top.value or "cluster" in top.value
        project = _project_of(source) if extends else None
        shared = StackConfig(project.name, project.entries) if project else StackConfig()
        merged = resolve_workload([top], shared.layer, shared.mappings)
        return StackFile(merged, stack_name(source), kind=kind_of(merged.value) or "cluster")

    config = _config(root, source)
    if "runtime" in root.entries and not any(each.name == split_key(key)[1] for each in config.entries):
        stacks = [str(path) for path in Project(Path(source), root).stack_files()]
        fix = (
            f"give a stack file: {some(stacks, 3)}"
            if stacks
            else "declare one in Pulumi.STACK.yaml, and give that"
        )
        refuse(None, f"this is a project file, and its `config` has no key {key}", fix)
    entry = _find(config, key)
    config = StackConfig(config.project or entry.namespace, config.entries)
    top = config.layer_of(entry)
    is_foreign = ":" in top.name and ":" not in key
    merged = resolve_workload([top], config.layer, config.mappings)
    kind = kind_of(merged.value, entry.name) or (entry.name if entry.name in KEYS else "cluster")
    return StackFile(merged, stack_name(source), config, entry if is_foreign else None, kind)


def _is_bare(root: Node) -> bool:
    # Beside a cluster's keys, `environment` is a slip for `env`, which the models will point out.
    return not _PULUMI_KEYS & root.entries.keys() and root.entries.keys() != {"environment"}


def _looks_like_one(entry: Entry) -> bool:
    if entry.name == "cluster":
        return True
    value = entry.node.value
    if isinstance(value, str):  # As `pulumi config set job '{...}'` stores it.
        return value.lstrip().startswith("{") and "cluster" in value
    return EXTENDS in entry.node.entries or kind_of(entry.node.entries, entry.name) == entry.name


def declares_any(config: StackConfig, key: str | None = None) -> bool:
    """Whether a stack has `key`, or else a cluster, a job or a service that is a mapping."""
    if key:
        return config.get(key) is not None
    entries = (each for each in config.entries if each.name in KEYS and each.namespace != "kubernetes")
    return any(_looks_like_one(each) and each.text.lstrip().startswith("{") for each in entries)


def read_stack_config(source: str) -> StackConfig:
    """Every key of a stack file, and of its project's file. Pulumi takes an empty stack file too."""
    with in_file(source):
        return _config(_checked(root) if (root := read_root(source)) else Node({}, 1), source)


def stack_name(source: str) -> str | None:
    named = _STACK_FILE.fullmatch(Path(source).name)
    return named[1] if named else None


def _read_top(source: str) -> Node:
    root = read_root(source)
    if root is None:
        refuse(None, "the file is empty", "give a stack file, or the `cluster` mapping")
    return _checked(root)


def _checked(root: Node) -> Node:
    """The top of a file, provided that it is ours."""
    if _is_bare(root):
        refuse_by_keys(root)
    # A bare job or service has a `cluster` of its own.
    is_owner = kind_of({key: None for key in root.entries if key != "cluster"}) in ("job", "service")
    if stray := next((name for name in root.entries if ":" in name or (name in KEYS and not is_owner)), None):
        refuse(None, f"{stray} is at the top of the file", "indent it under `config:`")
    return root


def _config(root: Node, source: str) -> StackConfig:
    if "runtime" in root.entries:
        own = Project(Path(source), root)
        return StackConfig(own.name, own.entries)
    entries, project = entries_of(root, source), _project_of(source)
    return StackConfig(project.name, [*entries, *project.entries]) if project else StackConfig("", entries)


def _project_of(source: str) -> Project | None:
    """Standard input has none: it may be an old revision, which today's layers would misrepresent."""
    return None if source == "-" else Project.find(Path(source).parent)


def _find(config: StackConfig, key: str) -> Entry:
    """The entry for a key. One without a namespace may be in any project's."""
    namespace, name = split_key(key)
    # The provider has a `kubernetes:cluster` of its own: the name of a cluster in the kubeconfig.
    named = [entry for entry in config.entries if entry.name == name and entry.namespace != "kubernetes"]
    named = [entry for entry in named if not namespace or entry.namespace in (namespace, "")]
    if not named:
        keys = [each if ":" in key else split_key(each)[1] for each in config.mappings]
        hint = f", or pick another with --key: {suggest(key, keys)}" if keys else ""
        refuse(None, f"`config` has no key {key}", f"add it{hint}")
    found = [entry for entry in named if entry.file == named[0].file]
    if config.project:
        found = [entry for entry in found if entry.namespace in (config.project, "")] or found
    if len(found) > 1:
        keys_set = " and ".join(entry.key for entry in found)
        refuse(found[1].node.line, f"both {keys_set} are set", "pick one with --key PROJECT:KEY")
    return found[0]
