"""Finds a config key that was meant to be `cluster`, `job` or `service`.

Nothing reads such a key. Its object would be left out of the program, and Pulumi would delete it.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from ..faults import NO_VALUE, SpecError
from ..files import FileFault
from ..files.config import Entry, Project, StackConfig, entries_of, read_root, split_key
from ..files.workloads import kind_of
from ..objects import dig
from ..spec.base import snake_case
from ..spec.layers import EXTENDS
from ..spec.misspelling import is_misspelling
from .registry import BY_KEY, CLUSTER


@dataclass(frozen=True)
class MisspeltKey:
    key: str
    """Without its namespace, if that is the project's."""
    meant: str
    entry: Entry | None

    def fault(self, if_meant: str) -> FileFault:
        """`if_meant` says how a program that does read the key makes that known."""
        kind = BY_KEY[self.meant].name
        problem = f"holds a {self.meant} that nothing reads, so its {kind} would be left out or deleted"
        file, line = (self.entry.file, self.entry.node.line) if self.entry else ("", None)
        fix = f"move it to {self.meant}, or {if_meant}"
        return FileFault(self.key, NO_VALUE, problem, fix, file=file, line=line)


def misspelt_keys(config: StackConfig, texts: Mapping[str, str] | None = None) -> list[MisspeltKey]:
    """The near misses that hold our keys, and that no key extends.

    `texts` is the config as a program receives it, which may have more than the files do.
    """
    near = [
        MisspeltKey(short, meant, config.get(key))
        for key in (dict.fromkeys(entry.key for entry in config.entries) if texts is None else texts)
        if (meant := _meant(short := config.short_key(key), config.project))
    ]
    if not near:
        return []
    values = {config.short_key(key): text for key, text in (texts or _texts(config.entries)).items()}
    found = [each for each in near if _holds(_mapping(values[each.key]), each.meant)]
    layers = {config.short_key(key) for key in _extended([*values.values(), *_texts_of_other_stacks(found)])}
    return [each for each in found if each.key not in layers]


def _meant(key: str, project: str) -> str | None:
    namespace, name = split_key(key)
    if namespace:
        return name if name in BY_KEY and is_misspelling(namespace, project) else None
    return next((meant for meant in BY_KEY if is_misspelling(name, meant)), None)


def _holds(value: Mapping[str, object], meant: str) -> bool:
    """A program may have a `jobs` or `services` of its own, with other keys in it."""
    fields = {EXTENDS, *BY_KEY[meant].model.model_fields}
    if 2 * sum(snake_case(key) in fields for key in value) <= len(value):
        return False
    if meant == CLUSTER.key:
        return EXTENDS in value or kind_of(value) == meant
    own = {key: inner for key, inner in value.items() if key != CLUSTER.key or isinstance(inner, Mapping)}
    return EXTENDS in value or kind_of(own, meant) == meant


def _texts_of_other_stacks(found: Iterable[MisspeltKey]) -> Iterator[str]:
    """A key of the project file is a layer if any of its stacks extends it."""
    for file in {Path(each.entry.file) for each in found if each.entry}:
        project = Project.find(file.parent)
        if not (project and project.path.samefile(file)):
            continue
        for stack in project.stack_files():
            try:
                root = read_root(str(stack))
            except SpecError:  # That is reported when its own stack is read.
                continue
            yield from _texts(entries_of(root, str(stack)) if root else []).values()


def _extended(texts: Iterable[str]) -> Iterator[str]:
    for value in map(_mapping, texts):
        for keys in (value.get(EXTENDS), dig(value, CLUSTER.key, EXTENDS)):
            yield from (key for key in (keys if isinstance(keys, list) else [keys]) if isinstance(key, str))


def _texts(entries: Iterable[Entry]) -> dict[str, str]:
    return {entry.key: entry.text for entry in reversed(list(entries))}


def _mapping(text: str) -> Mapping[str, object]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
