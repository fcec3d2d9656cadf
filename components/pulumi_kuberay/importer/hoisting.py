"""Moves what every pod has to the cluster's level, where it renders the same."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import takewhile
from typing import Any

from ..objects import Json, dig, present
from ..spec.groups import PodDefaults
from .merge_patch import looks_encrypted


def hoist(pods: Sequence[Json]) -> Json:
    """The keys for the cluster, which are taken out of the pods."""
    if len(pods) < 2:
        return {}
    shared: Json = {}
    for key in PodDefaults.model_fields:  # `env` and `volumes` come before the keys that name them.
        values = [pod.get(key) for pod in pods]
        if None in values:
            continue
        common: Any = _usual_image(values) if key == "image" else _common(values)
        if isinstance(common, list):
            common = list(takewhile(partial(_stands_alone, shared, key), common))
        rests = [_without(value, common) for value in values]
        if present(common=common) and not looks_encrypted([common, *rests]):
            shared[key] = common
            for pod, rest in zip(pods, rests, strict=True):
                del pod[key]
                pod.update(present(**{key: rest}))
    return shared


def _stands_alone(shared: Json, key: str, item: Any) -> bool:
    """Whether the cluster has all that a list's item names, so that the item suits a new group too."""
    if key == "env_order":
        return item in shared.get("env", ())
    mounts = [item] if key == "volume_mounts" else dig(item, "volumeMounts") or ()
    volumes = [volume.get("name") for volume in shared.get("volumes", ())]
    return all(mount.get("name") in volumes for mount in mounts)


def _usual_image(images: Sequence[object]) -> object:
    """A pod's own image overrides the cluster's, so it is enough that several share one."""
    image, uses = Counter(images).most_common(1)[0]
    return image if uses > 1 else None


def _common(values: Sequence[Any]) -> Any:
    first = values[0]
    if isinstance(first, dict):
        return {key: entry for key, entry in first.items() if all(each.get(key) == entry for each in values)}
    if isinstance(first, list):
        # The cluster's items render first, so only a common start can move without changing the order.
        columns = takewhile(lambda items: items.count(items[0]) == len(items), zip(*values, strict=False))
        return [items[0] for items in columns]
    return first if values.count(first) == len(values) else None


def _without(value: object, common: Any) -> object:
    if isinstance(value, dict):
        return {key: entry for key, entry in value.items() if key not in common}
    if isinstance(value, list):
        return value[len(common) :]
    return None if value == common else value
