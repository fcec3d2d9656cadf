"""Lays an escape hatch over a rendered object, in the manner of Kubernetes' strategic merge patch.

Mappings merge, and null removes a key. The lists in `MERGE_KEYS` merge by their key, with new items last,
so that the Ray container stays first; any other list is replaced. `$patch: delete`,
`$patch: replace` and `$setElementOrder/<list>` work as they do in Kubernetes.
"""

from typing import Any

from ..objects import Json
from ..spec.patches import MERGE_KEYS, PATCH

ORDER = "$setElementOrder/"


def merge(base: Any, patch: Any, field: str = "") -> Any:
    """`base` with `patch` applied. Neither is changed, and the result may share parts with `base`."""
    if isinstance(patch, list):
        return _merge_list(base if isinstance(base, list) else [], patch, field)
    if not isinstance(patch, dict):
        return patch
    merged = dict(base) if isinstance(base, dict) and patch.get(PATCH) != "replace" else {}
    for key, value in patch.items():
        if value is None or _is(value, "delete"):
            merged.pop(key, None)
        elif key != PATCH and not key.startswith(ORDER):
            merged[key] = merge(merged.get(key), value, key)
    for key, order in patch.items():
        if key.startswith(ORDER) and (name := key.removeprefix(ORDER)) in merged:
            merged[name] = _reorder(merged[name], order, MERGE_KEYS[name])
    return merged


def _is(value: object, directive: str) -> bool:
    return isinstance(value, dict) and value.get(PATCH) == directive


def _merge_list(base: list[Any], patch: list[Any], field: str) -> list[Any]:
    key = MERGE_KEYS.get(field)
    items = [item for item in patch if item != {PATCH: "replace"}]
    if key is None or len(items) < len(patch) or not all(key in item for item in items):
        return [merge(None, item) for item in items]
    merged: list[Json | None] = list(base)
    places = {item.get(key): place for place, item in enumerate(base)}
    for item in items:
        # A name that the patch repeats is kept twice, so that validation sees it.
        place = places.pop(item[key], None)
        if place is not None:
            merged[place] = (
                None if _is(item, "delete") else merge(_replaced_by(base[place], item, field), item)
            )
        elif not _is(item, "delete"):
            merged.append(merge(None, item))
    return [item for item in merged if item is not None]


def _replaced_by(base: Json, patch: Json, field: str) -> Json:
    """A variable or a volume has one source, so a patch that names another drops the old one."""
    if field in ("env", "volumes") and len(patch) > 1:
        return {key: value for key, value in base.items() if key in patch}
    return base


def _reorder(items: list[Json], order: list[Json], key: str) -> list[Json]:
    rank = {item.get(key): place for place, item in enumerate(order)}
    return sorted(items, key=lambda item: rank.get(item.get(key), len(rank)))
