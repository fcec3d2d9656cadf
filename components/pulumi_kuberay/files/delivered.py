"""Tracing a config value that Pulumi delivered back to its file, where `007` is not yet `7`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ..faults import SpecError
from .scalars import Date
from .stack import ciphertext, cluster_of, config_of, read_root, unpacked
from .tree import Node

_EXTENSIONS = (".json", ".yaml", ".yml")


def as_written(received: object, project_dir: Path, stack: str, full_key: str) -> object:
    """The value as `read_stack` reads it, if the stack's or the project's file is its source.

    Otherwise (`--config-file`, a value from an environment alone) it is `received` itself.
    `project_dir` may be any folder within the project.
    """
    if not isinstance(received, dict):
        return received
    project, _, name = full_key.rpartition(":")
    for path in _sources(project_dir, stack):
        try:
            root = read_root(str(path))
            config = config_of(root) if root else {}
            node = config.get((project, name)) or config.get(("", name))
            if node and _is_part_of(unpacked(node), received):
                return _overlay(cluster_of(node), received)
        except SpecError as error:
            faults = (replace(fault, path=f"{path.name} {fault.path}".strip()) for fault in error.faults)
            raise SpecError(faults) from None
    return received


def _sources(project_dir: Path, stack: str) -> Iterator[Path]:
    # With `main:` a program runs below its project, and older language hosts do not say where that is.
    start = project_dir.absolute()
    candidates = (folder / f"Pulumi{end}" for folder in (start, *start.parents) for end in _EXTENSIONS)
    if project := next(filter(Path.is_file, candidates), None):
        # Pulumi gives a stack file the extension of its project file.
        stack_file = project.parent / _stack_config_dir(project) / f"Pulumi.{stack}{project.suffix}"
        yield from filter(Path.is_file, (stack_file, project))


def _stack_config_dir(project: Path) -> str:
    root = read_root(str(project))
    folder = root.entries.get("stackConfigDir") if root else None
    return str(folder.value or "") if folder else ""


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


def _overlay(written: object, received: object) -> object:
    if isinstance(written, dict) and isinstance(received, dict):
        added = {key: value for key, value in received.items() if key not in written}
        return {key: _overlay(value, received[key]) for key, value in written.items()} | added
    if isinstance(written, list) and isinstance(received, list):
        return list(map(_overlay, written, received))
    return written
