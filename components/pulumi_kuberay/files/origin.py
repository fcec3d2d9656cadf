"""Finds the line of a layer that a fault's path, such as `worker_groups[gpu].cpu`, leads to."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..faults import NO_VALUE
from ..spec.base import snake_case
from ..spec.layers import UNNAMED_GROUP
from .tree import Node

_Step = str | int


def trace(
    path: str, merged: object, layer: Any, node: Node | None, blamed: object = NO_VALUE
) -> tuple[int, int | None]:
    """How many steps of the path the layer sets, and the line of the last of them.

    The path is one in `merged`. A value that a later layer replaced counts as no steps at all.
    If the path ends at a list, the item that has the value `blamed` is one more step.
    """
    depth, line, is_group = 0, node.line if node else None, False
    for step, value in _steps(path, merged):
        if step == "worker_groups" and _key(layer, "workers") and not _key(layer, step):
            # The shorthand for a list of one group.
            child = node.entries.get("workers") if node else None
            layer, node = [layer["workers"]], Node([child], child.line) if child else None
        else:
            own = _key(layer, step) if isinstance(step, str) else _item(layer, step, value, is_group)
            if own is None:
                return depth + (layer == value), line  # A shorthand sets the key that it stands for.
            layer, node = layer[own], _child(node, own)
        if layer is None and value is not None:
            break
        if not isinstance(value, Mapping | list | tuple) and layer != value:
            return 0, line
        if step != "worker_groups" and isinstance(value, list | tuple) != isinstance(layer, list | tuple):
            return 0, line
        depth, line, is_group = depth + 1, node.line if node else line, step == "worker_groups"
    for place, item in enumerate(layer if isinstance(layer, list | tuple) else ()):
        if blamed in (item.values() if isinstance(item, Mapping) else [item]):
            child = _child(node, place)
            return depth + 1, child.line if child else line
    return depth, line


def _steps(path: str, value: Any) -> Iterator[tuple[_Step, Any]]:
    """Each key or index on the path with its value, as far as they exist. A key may hold dots."""
    while path:
        if isinstance(value, Mapping):
            spellings = {name: key for key in value for name in (snake_case(str(key)), str(key), f"[{key}]")}
        elif isinstance(value, list | tuple):
            spellings = {f"[{index}]": index for index in range(len(value))}
            spellings |= {f"[{_name(item, UNNAMED_GROUP)}]": index for index, item in enumerate(value)}
        else:
            return
        starts = (name for name in spellings if path.startswith(name))
        name = max((name for name in starts if path[len(name) : len(name) + 1] in ".["), key=len, default="")
        if not name:
            return
        step = spellings[name]
        path, value = path[len(name) :].removeprefix("."), value[step]
        yield "worker_groups" if step == "workerGroups" else step, value


def _key(layer: object, key: str) -> str | None:
    if not isinstance(layer, Mapping):
        return None
    return key if key in layer else next((k for k in layer if snake_case(str(k)) == snake_case(key)), None)


def _item(layer: object, index: int, item: object, is_group: bool) -> _Step | None:
    """Where a layer has an item of the merged list: under its name, or else as an equal item."""
    default = UNNAMED_GROUP if is_group else None
    name = _name(item, default)
    if isinstance(layer, Mapping):
        return name if name in layer else None
    items = layer if isinstance(layer, list | tuple) else ()
    equal = [place for place, each in enumerate(items) if each == item]
    named = [place for place, each in enumerate(items) if name and _name(each, default) == name]
    return index if index in equal else next(iter(equal or named), None)


def _name(item: object, default: str | None) -> str | None:
    name = item.get("groupName", item.get("name", default)) if isinstance(item, Mapping) else None
    return str(name) if isinstance(name, str | int) else None


def _child(node: Node | None, step: _Step) -> Node | None:
    if node and isinstance(step, int) and isinstance(node.value, list):
        return node.value[step]
    return node.entries.get(str(step)) if node else None
