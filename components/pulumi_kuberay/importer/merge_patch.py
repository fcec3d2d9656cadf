"""The inverse of `merge`: a short strategic merge patch that turns one object into another."""

from typing import Any

from ..manifest.merge import ORDER, merge
from ..objects import Json
from ..spec.patches import MERGE_KEYS, PATCH

SECURE = "secure"
"""Pulumi takes a mapping with this key alone for an encrypted value."""


def create_patch(base: Json, target: Json) -> Json:
    """A patch such that `merge(base, patch) == target`."""
    patch: Json = {}
    for key, wanted in target.items():
        given = base.get(key)
        if given == wanted:
            continue
        if isinstance(given, dict) and isinstance(wanted, dict):
            patch[key] = create_patch(given, wanted)
        elif given and isinstance(wanted, list) and key in MERGE_KEYS:
            patch |= _list_patch(key, given, wanted)
        else:
            patch[key] = wanted
    return patch | dict.fromkeys(key for key in base if key not in target)


def config_patch(base: Json, target: Json) -> Json:
    """The same patch, written so that a stack file can hold it as `pod_template` or `raw_spec`."""
    patch: Json = _for_config(create_patch(base, target), "")
    return patch


def looks_encrypted(value: object) -> bool:
    """Whether Pulumi would try to decrypt this, or any part of it."""
    if isinstance(value, dict):
        return _is_lone_secure(value) or any(map(looks_encrypted, value.values()))
    return isinstance(value, list) and any(map(looks_encrypted, value))


def _list_patch(field: str, base: list[Json], target: list[Json]) -> Json:
    """The first of these that works: the items that differ, those and their order, or the whole list."""
    key = MERGE_KEYS[field]
    unmatched: dict[Any, Json] = {item.get(key): item for item in base}
    items = []
    for wanted in target:
        given = unmatched.pop(wanted.get(key), None)
        if given != wanted:
            items.append(wanted if given is None else {key: wanted.get(key), **create_patch(given, wanted)})
    items += [{key: name, PATCH: "delete"} for name in unmatched]
    changes = {field: items} if items else {}
    ordered = changes | {ORDER + field: [{key: item.get(key)} for item in target]}
    for patch in (changes, ordered) if all(key in item for item in target) else ():
        if merge({field: base}, patch) == {field: target}:
            return patch
    return {field: [{PATCH: "replace"}, *target]}


def _is_lone_secure(mapping: Json) -> bool:
    return len(mapping) == 1 and isinstance(mapping.get(SECURE), str)


def _for_config(value: Any, field: str) -> Any:
    if isinstance(value, dict):
        # A second key keeps Pulumi from decrypting the mapping, and deleting an absent key changes nothing.
        second = {"not-encrypted": {PATCH: "delete"}} if _is_lone_secure(value) else {}
        return {key: _for_config(inner, key) for key, inner in value.items()} | second
    if not isinstance(value, list):
        return value
    items = [_for_config(item, "") for item in value]
    is_mergeable = MERGE_KEYS.get(field) != "name" or all("name" in item for item in items)
    return items if is_mergeable or {PATCH: "replace"} in items else [{PATCH: "replace"}, *items]
