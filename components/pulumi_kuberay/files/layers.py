"""Follows `extends` from a cluster's mapping to its layers, and merges them.

The commands and a program share this. They differ only in how they read a config key. The mapping need
not be a whole key: one that is nested in another key is a `Layer` too, with its own node.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NoReturn

from ..faults import NO_VALUE, Fault, SpecError, suggest
from ..spec.base import require_within_limits
from ..spec.layers import EXTENDS, merge_layer, with_group_list
from .origin import trace
from .text import FileFault
from .tree import Node

MAX_DEPTH = 32
MAX_LAYERS = 100


@dataclass(frozen=True)
class Layer:
    """A whole or partial cluster config."""

    name: str
    """Its config key, without the project's namespace."""
    value: Mapping[str, Any]
    file: str = ""
    node: Node | None = None
    """The value's lines in `file`. None if it did not come from a file."""

    def locate(self, fault: Fault) -> FileFault:
        _, line = trace(fault.path, self.value, self.value, self.node)
        return replace(FileFault.of(fault), file=self.file, line=line, layer=self.name)


@dataclass(frozen=True)
class Merged:
    """A cluster's config, not yet validated, and the layers that it came from, lowest first."""

    value: Mapping[str, Any]
    layers: Sequence[Layer]

    def locate(self, fault: Fault) -> FileFault:
        """The fault, placed in the last of the layers that set most of its path."""
        traces = [
            (trace(fault.path, self.value, each.value, each.node, fault.value), each) for each in self.layers
        ]
        (_, line), layer = max(reversed(traces), key=lambda each: each[0][0])
        name = layer.name if len(self.layers) > 1 else ""
        return replace(FileFault.of(fault), file=layer.file, line=line, layer=name)


def resolve(tops: Sequence[Layer], read: Callable[[str], Layer | None], keys: Sequence[str]) -> Merged:
    """Merge `tops` in order, each over the layers that it extends.

    `read` gives the layer under a config key, and `keys` are suggested for one that is not set.
    A layer that is reached twice applies once, at its first mention, so it cannot undo a later one.
    """
    layers: list[Layer] = []
    done: set[str] = set()

    def visit(layer: Layer, chain: Sequence[str]) -> None:
        with located(layer.locate):
            require_within_limits(layer.value)
        for key in _extended(layer):
            if key in done:
                continue
            lower = read(key)
            if lower is None:
                others = [other for other in keys if other not in chain]
                fix = suggest(key, others) if others else "add it to `config` in the project's Pulumi.yaml"
                _refuse(layer, key, "is not a key of the stack's or the project's config", fix)
            if lower.name in chain:
                cycle = " -> ".join([*chain[chain.index(lower.name) :], lower.name])
                _refuse(layer, key, f"makes a cycle: {cycle}", "remove one of these")
            if len(chain) > MAX_DEPTH:
                _refuse(layer, key, f"is more than {MAX_DEPTH} layers deep", "list the layers side by side")
            if len(layers) >= MAX_LAYERS:
                _refuse(layer, key, f"makes more than {MAX_LAYERS} layers", "join some of them")
            if lower.name not in done:
                visit(lower, [*chain, lower.name])
            done.update((key, lower.name))
        layers.append(layer)

    for top in tops:
        visit(top, [top.name])

    with located(layers[-1].locate):  # The count of values is for all layers together.
        require_within_limits(*(layer.value for layer in layers))
    first, *rest = layers
    with located(first.locate if rest else Merged(first.value, layers).locate):
        merged = with_group_list(_own_keys(first))
    for layer in rest:
        with located(layer.locate):
            merged = merge_layer(merged, _own_keys(layer))
    return Merged(merged, layers)


def _extended(layer: Layer) -> Sequence[str]:
    given = layer.value.get(EXTENDS, ())
    keys = given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(key, str) and key for key in keys):
        _refuse(layer, NO_VALUE, "is not a config key or a list of them", "write it as [base, prod]")
    return keys


def _own_keys(layer: Layer) -> Mapping[str, Any]:
    return {key: value for key, value in layer.value.items() if key != EXTENDS}


def _refuse(layer: Layer, value: object, problem: str, fix: str) -> NoReturn:
    raise SpecError([layer.locate(Fault(EXTENDS, value, problem, fix))])


@contextmanager
def located(locate: Callable[[Fault], Fault]) -> Iterator[None]:
    """Adds its file, line and layer to each fault that is raised."""
    try:
        yield
    except SpecError as error:
        raise SpecError(map(locate, error.faults)) from None
