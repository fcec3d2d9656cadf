"""Reads Kubernetes objects, which this package keeps as plain JSON."""

from collections.abc import Mapping
from typing import Any, Final

UNKNOWN: Final = "<unknown until the update>"
"""Stands for an Output that has no value yet. No check refuses it, and no plan calls it unchanged."""

Json = dict[str, Any]
Object = Mapping[str, Any]
"""Any Kubernetes object, declared or live, for a function that only reads it."""


def dig(value: Any, *path: str | int) -> Any:
    """What lies at a path, or None."""
    for step in path:
        try:
            value = value[step]
        except (KeyError, IndexError, TypeError):
            return None
    return value


def present(**fields: Any) -> Json:
    """An object of the fields that say something: None and empty collections are left out."""
    return {key: value for key, value in fields.items() if value is not None and value not in ({}, [], ())}


def copied(value: Any) -> Any:
    """A deep copy in plain dicts and lists; several times faster than `copy.deepcopy`."""
    if isinstance(value, str):
        return value
    if isinstance(value, Mapping):
        return {key: copied(inner) for key, inner in value.items()}
    return [copied(inner) for inner in value] if isinstance(value, list | tuple) else value


def uid_of(resource: Object) -> str | None:
    uid: str | None = dig(resource, "metadata", "uid")
    return uid


def annotations_of(resource: Object) -> Json:
    return dig(resource, "metadata", "annotations") or {}


def namespaced_name(cr: Object) -> str:
    """An object's name as kubectl users write it: namespace/name."""
    namespace = cr["metadata"].get("namespace")
    return "/".join(
        part for part in ("?" if namespace == UNKNOWN else namespace, cr["metadata"]["name"]) if part
    )
