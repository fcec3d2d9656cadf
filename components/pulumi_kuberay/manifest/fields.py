"""Checks Kubernetes-shaped values against the RayCluster CRD of the declared KubeRay release.

`fields.json` maps each type to its fields. A field's type is a scalar's name, `|a|b` for a choice, `[T]` for
a list, `{T}` for a map, or another type; then `!` if it is required, and `@release` if a release added it.
"""

import json
import re
from collections.abc import Mapping
from functools import cache
from importlib import resources
from typing import Any, Final, NamedTuple

from ..faults import MOST_FAULTS, NO_VALUE, Fault, suggest, suggest_key
from ..objects import UNKNOWN
from ..quantity import parse_quantity
from ..spec.patches import MERGE_KEYS, PATCH
from ..spec.values import text_problem
from ..versions import Version, dotted, parse_version
from .merge import ORDER

_REFUSED: Final = object()


class _Field(NamedTuple):
    type: str
    required: bool
    since: Version


@cache
def _types() -> dict[str, dict[str, _Field]]:
    def field(notation: str) -> _Field:
        kind, _, since = notation.partition("@")
        return _Field(kind.rstrip("!"), kind.endswith("!"), parse_version(since) or (0, 0, 0))

    types = json.loads(resources.files(__package__).joinpath("fields.json").read_text())
    return {name: {key: field(text) for key, text in fields.items()} for name, fields in types.items()}


def type_at(*path: str) -> str:
    """The type of the field at a path below `spec`. Lists on the way are stepped through."""
    kind = "RayClusterSpec"
    for key in path:
        kind = _types()[kind.strip("[]")][key].type
    return kind


class FieldCheck:
    """Reads values, collects their faults, and returns what is valid of them as plain JSON."""

    def __init__(self, release: Version) -> None:
        self.release = release
        self.faults: list[Fault] = []

    def read(self, value: object, kind: str, path: str, *, patch: bool = False) -> Any:
        """A patch may leave required fields out, and may hold nulls and merge directives."""
        result = self._read(value, kind, path, patch)
        return ([] if kind.startswith("[") else {}) if result is _REFUSED else result

    def _refuse(self, path: str, value: object, problem: str, fix: str) -> object:
        self.faults.append(
            Fault(path, NO_VALUE if isinstance(value, Mapping | list) else value, problem, fix)
        )
        return _REFUSED

    def _read(self, value: object, kind: str, path: str, patch: bool) -> object:
        if kind[0] == "[":
            return self._read_list(value, kind[1:-1], path, patch)
        if kind[0] == "{" or kind[0].isupper():
            return self._read_mapping(value, kind, path, patch)
        return value if value == UNKNOWN else self._read_scalar(value, kind, path)

    def _read_list(self, value: object, kind: str, path: str, patch: bool) -> object:
        if not isinstance(value, list | tuple):
            return self._refuse(path, value, "is not a list", "write it as [...]")
        key = MERGE_KEYS.get(path.rpartition(".")[2].removeprefix(ORDER))
        is_merged = patch and key in ("name", "groupName")
        # A list that replaces another may hold what Kubernetes allows, such as a pull secret with no name.
        needs_names = is_merged and not (key == "name" and {PATCH: "replace"} in value)
        items = []
        for index, item in enumerate(value):
            name = item.get("groupName", item.get("name")) if isinstance(item, Mapping) else None
            where = f"{path}[{name if isinstance(name, str) else index}]"
            if needs_names and name is None and item != {PATCH: "replace"}:
                self._refuse(where, NO_VALUE, f"has no {key}, by which it would be merged", f"add {key}")
            else:
                items.append(self._read(item, kind, where, patch))
        return [item for item in items if item is not _REFUSED]

    def _read_mapping(self, value: object, kind: str, path: str, patch: bool) -> object:
        if not isinstance(value, Mapping):
            return self._refuse(path, value, "is not a mapping", "write key: value pairs")
        fields = _types().get(kind, {})
        read = {}
        for key, inner in value.items():
            name = str(key)
            where = f"{path}.{name}"
            if patch and name == PATCH:
                read[name] = self._read_scalar(inner, "|delete|replace", where)
            elif kind[0] == "{":
                removes = patch and inner in (None, {PATCH: "delete"})
                read[name] = None if removes else self._read(inner, kind[1:-1], where, patch)
            elif field := self._field(fields, _ordered_list(name) if patch else name, where):
                if inner is not None and inner != {PATCH: "delete"}:
                    read[name] = self._read(inner, field.type, where, patch)
                elif patch and name in fields:
                    read[name] = None
        for name, field in () if patch else fields.items():
            if field.required and value.get(name) is None:
                self._refuse(f"{path}.{name}", NO_VALUE, "is required", "add it")
        return {name: inner for name, inner in read.items() if inner is not _REFUSED}

    def _field(self, fields: Mapping[str, _Field], name: str, path: str) -> _Field | None:
        if name not in fields:
            self._refuse(path, NO_VALUE, "unknown field", self._nearest_fields(name, fields))
        elif (since := fields[name].since) > self.release:
            problem = f"is a field that KubeRay {dotted(self.release)} lacks"
            self._refuse(
                path, NO_VALUE, problem, f"remove it, or declare kuberay.version {dotted(since)} or later"
            )
        else:
            return fields[name]
        return None

    def _nearest_fields(self, name: str, fields: Mapping[str, _Field]) -> str:
        """The search takes time, so it is left out for faults that are too many to be shown."""
        return (
            suggest_key(name, fields, "`kubectl explain`") if len(self.faults) <= MOST_FAULTS else "remove it"
        )

    def _read_scalar(self, value: object, kind: str, path: str) -> object:
        # Numbers and booleans may arrive as text, and text as a number, from `pulumi config set --path`.
        is_whole = not isinstance(value, bool) and re.fullmatch(r"-?(0|[1-9]\d{0,18})", str(value))
        if kind == "boolean":
            if isinstance(value, bool) or value in ("true", "false"):
                return value in (True, "true")
            return self._refuse(path, value, "is not true or false", "write one of the two")
        if kind == "integer":
            return (
                int(str(value))
                if is_whole
                else self._refuse(path, value, "is not a whole number", "write one")
            )
        if kind == "number":
            if (amount := parse_quantity(value)) is None:
                return self._refuse(path, value, "is not a number", "write one, such as 0.5")
            return int(amount) if amount == int(amount) else float(amount)
        if kind == "quantity":
            if parse_quantity(value) is None:
                return self._refuse(path, value, "is not a quantity", "write it as 2, 500m or 16Gi")
            return str(value)
        if problem := text_problem(value):
            return self._refuse(path, *problem)
        if kind[0] == "|" and value not in kind[1:].split("|"):
            return self._refuse(
                path, value, "is not a valid choice", suggest(str(value), kind[1:].split("|"))
            )
        return int(str(value)) if kind == "int-or-string" and is_whole else str(value)


def _ordered_list(key: str) -> str:
    """The list that an order directive is about; any other key stands for itself."""
    name = key.removeprefix(ORDER)
    return name if name in MERGE_KEYS else key
