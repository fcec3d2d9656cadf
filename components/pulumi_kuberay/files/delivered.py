"""Traces a config value that Pulumi delivered back to its file, where `007` is not yet `7`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from .config import Project, StackConfig, ciphertext, entries_of, parse_json_string, read_root
from .layers import Layer
from .scalars import Date
from .text import in_file
from .tree import Node


def read_config(folder: Path, project: str, stack: str) -> StackConfig:
    """The config in the files of a running stack. `folder` may be any folder within its project."""
    found = Project.find(folder)
    if found is None:
        return StackConfig(project)
    file = found.stack_file(stack)
    root = read_root(str(file)) if file.is_file() else None
    return StackConfig(project, [*(entries_of(root, str(file)) if root else ()), *found.entries])


def as_written(received: dict[str, Any], config: StackConfig, key: str) -> Layer:
    """The value as the commands read it, if the stack's or the project's file is its source.

    Otherwise (`--config-file`, a value from an environment alone) it is `received` itself.
    """
    name = config.short_key(key)
    for entry in config.find(key):
        with in_file(entry.file):
            is_source = _is_part_of(parse_json_string(entry.node), received)
        if is_source:
            layer = config.layer_of(entry)
            return replace(layer, value=_overlay(layer.value, received))
    return Layer(name, received)


def _is_part_of(node: Node, received: object) -> bool:
    """Whether Pulumi could have made `received` from this. An environment may have added keys."""
    value = node.value
    if ciphertext(node) is not None:
        return True
    if isinstance(value, Date):
        return isinstance(received, str)
    if isinstance(value, str) and value.startswith(("\n", "\u2028", "\u2029")):
        return received in (value, value[1:])  # Pulumi drops a line break at the start.
    if isinstance(value, dict):
        return isinstance(received, dict) and all(
            key in received and _is_part_of(child, received[key]) for key, child in value.items()
        )
    if isinstance(value, list):
        return (
            isinstance(received, list)
            and len(value) == len(received)
            and all(map(_is_part_of, value, received))
        )
    if isinstance(value, int) and isinstance(received, int | float) and abs(value) >= 2**53:
        return float(value) == float(received)
    return value == received and isinstance(value, bool) == isinstance(received, bool)


def _overlay(written: object, received: object) -> Any:
    if isinstance(written, dict) and isinstance(received, dict):
        added = {key: value for key, value in received.items() if key not in written}
        return {key: _overlay(value, received[key]) for key, value in written.items()} | added
    if isinstance(written, list) and isinstance(received, list):
        return list(map(_overlay, written, received))
    return written
