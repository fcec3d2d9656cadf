"""From parser events to a tree of values that know their lines, within fixed limits."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import yaml

from ..faults import show
from ..spec.limits import MAX_DEPTH, TOO_DEEP
from ..spec.values import Respelt
from .events import QUESTION_MARK, parse
from .scalars import KUBECTL, PULUMI, Date, Dialect, Scalar
from .text import MAX_BYTES, read_text, refuse

MAX_VALUES = 400_000
_NODE_WEIGHT = 16
_CORE = "tag:yaml.org,2002:"
_SCALAR_TAGS = {"int": (int,), "float": (int, float), "bool": (bool,), "null": (type(None),)}


@dataclass(frozen=True, slots=True)
class Node:
    """A value and the line of its key. An alias shares its anchor's value until `plain` copies it."""

    value: "Scalar | list[Node] | dict[str, Node]"
    line: int
    weight: int = _NODE_WEIGHT  # roughly its bytes, with aliases expanded
    height: int = 0
    merges: bool = False  # an unquoted `<<`

    @property
    def entries(self) -> "dict[str, Node]":
        return self.value if isinstance(self.value, dict) else {}

    def walk(self) -> "Iterator[Node]":
        """This node and every one below it."""
        yield self
        for child in self.value if isinstance(self.value, list) else self.entries.values():
            yield from child.walk()

    def plain(self) -> object:
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.plain() for node in self.value]
        return self.value


def read_documents(source: str) -> list[object]:
    """The documents of a YAML or JSON file (`-` is standard input), as kubectl reads them."""
    return parse_documents(read_text(source))


def parse_documents(text: str) -> list[object]:
    return [node.plain() for node in compose(text, KUBECTL)]


def compose(text: str, dialect: Dialect) -> list[Node]:
    """The documents of a text, without the empty ones."""
    return [node for node in _Composer(text, dialect).documents() if node.value is not None]


class _Composer:
    def __init__(self, text: str, dialect: Dialect) -> None:
        self._events = parse(text)
        self._dialect = dialect
        self._anchors: dict[str, Node] = {}
        self._aliased = self._values = 0

    def documents(self) -> Iterator[Node]:
        for event, line in self._events:
            if isinstance(event, yaml.NodeEvent):
                yield self._node(event, line, depth=0, in_flow=False)

    def _node(self, event: yaml.Event, line: int, depth: int, in_flow: bool) -> Node:
        self._values += 1
        if self._values > MAX_VALUES:
            problem = f"the file has more than {MAX_VALUES} keys and values"
            refuse(line, problem, "give only the stack file or the RayCluster")
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, line, depth)
        if isinstance(event, yaml.ScalarEvent):
            merges = event.value == "<<" and not event.style
            node = Node(self._scalar(event, line, in_flow), line, _NODE_WEIGHT + len(event.value), 0, merges)
        else:
            assert isinstance(event, yaml.CollectionStartEvent)
            node = self._collection(event, line, depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _alias(self, event: yaml.AliasEvent, line: int, depth: int) -> Node:
        node = self._anchors.get(event.anchor or "")
        if node is None:
            refuse(
                line, "has an alias (*) with no finished anchor (&) before it", "add one, or quote the text"
            )
        self._aliased += node.weight
        if self._aliased > MAX_BYTES:
            refuse(line, "aliases expand the file beyond 8 MiB", "use fewer aliases of aliases")
        _check_depth(depth + node.height, line)
        return node

    def _scalar(self, event: yaml.ScalarEvent, line: int, in_flow: bool) -> Scalar:
        if in_flow and not event.style and "?" in event.value:
            refuse(line, *QUESTION_MARK)
        tag = (event.tag or "").removeprefix(_CORE)
        if tag in ("str", "!", "merge") or (event.style and not tag):
            return event.value
        value = self._dialect.resolve(event.value)
        if tag and not isinstance(value, _SCALAR_TAGS.get(tag, ())):
            refuse(line, "has a tag (!) that does not fit its value", "remove it, or quote the text")
        if isinstance(value, float) and not math.isfinite(value):
            refuse(line, f"{event.value} is not a number that JSON can hold", "quote it")
        return value

    def _collection(self, start: yaml.CollectionStartEvent, line: int, depth: int) -> Node:
        _check_depth(depth, line)
        if start.tag not in (None, "!", f"{_CORE}map", f"{_CORE}seq"):
            refuse(line, "has a tag (!) that Pulumi and kubectl ignore", "remove it")
        children = []
        for event, at in self._events:
            if isinstance(event, yaml.CollectionEndEvent):
                break
            children.append(self._node(event, at, depth, bool(start.flow_style)))
        value = self._mapping(children) if isinstance(start, yaml.MappingStartEvent) else children
        weight = _NODE_WEIGHT + sum(child.weight for child in children)
        return Node(value, line, weight, 1 + max((child.height for child in children), default=0))

    def _mapping(self, children: list[Node]) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        lines: dict[str, int] = {}
        for key, node in zip(children[::2], children[1::2], strict=True):
            name = self._key(key)
            if name in lines:
                refuse(key.line, f"duplicate key {show(name)}, first on line {lines[name]}", "keep one")
            lines[name] = key.line
            if not key.merges:
                entries[name] = node if node.line == key.line else replace(node, line=key.line)
                continue
            for merged, value in _merged(node).items():
                if merged not in entries or self._dialect.merge_overrides_earlier_keys:
                    entries[merged] = value
        return entries

    def _key(self, key: Node) -> str:
        value = key.value
        if isinstance(value, dict | list):
            refuse(key.line, "has a mapping or a list as a key", "quote it, or render the template first")
        if value is None or (self._dialect is PULUMI and isinstance(value, Respelt | float | Date)):
            refuse(key.line, "has a key whose text YAML loses", "quote it")
        return value if isinstance(value, str) else json.dumps(value)


def _merged(node: Node) -> dict[str, Node]:
    """What a merge key brings in. Of several mappings, the first wins."""
    entries: dict[str, Node] = {}
    for source in node.value if isinstance(node.value, list) else [node]:
        if not isinstance(source.value, dict):
            refuse(source.line, "is merged (<<) but is not a mapping", "merge a mapping or a list of them")
        entries |= {key: value for key, value in source.value.items() if key not in entries}
    return entries


def _check_depth(depth: int, line: int) -> None:
    if depth > MAX_DEPTH:
        refuse(line, *TOO_DEEP)
