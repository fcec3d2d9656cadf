"""Where `raw_spec` cancels a typed key. Unlike the other rules, these need the spec before the merge."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel

from ...faults import NO_VALUE, Fault, suggest
from ...objects import Json, dig
from ...sensitive import is_secret
from ...spec import ClusterSpec
from ...spec.groups import RayPod
from ...spec.patches import PATCH
from .. import keys
from ..params import RESOURCE_FLAGS

_SIDES = ("requests", "limits")
# Each typed key, and the field that it gives. `*` stands for each entry of a mapping.
_ENTRIES = {"env": "[*]"} | dict.fromkeys(
    ("head.service.annotations", "node_selector", *keys.RAY, *keys.POD_METADATA), ".*"
)


def _fields(table: keys.Table, key_prefix: str, field_prefix: str) -> list[tuple[str, str]]:
    return [(key_prefix + key, field_prefix + field + _ENTRIES.get(key, "")) for key, field in table.items()]


_CLUSTER = (
    *_fields(keys.CLUSTER, "", ""),
    ("autoscaler", "enableInTreeAutoscaling"),
    *_fields(keys.AUTOSCALER, "autoscaler.", "autoscalerOptions."),
    *(
        (f"autoscaler.{size}", f"autoscalerOptions.resources.{side}.{size}")
        for size in ("cpu", "memory")
        for side in _SIDES
    ),
    *_fields(keys.HEAD, "head.", "headGroupSpec."),
    ("head.service.ports", "headGroupSpec.headService.spec.ports"),
)
_RAY = "template.spec.containers[{ray}]"
_POD = (
    *_fields({**keys.GROUP, **keys.RAY}, "", ""),
    ("ray_start_params_verbatim", "rayStartParams.*"),
    *_fields(keys.POD_METADATA, "", "template.metadata."),
    *_fields({key: field for key, field in keys.POD.items() if key != "sidecars"}, "", "template.spec."),
    *_fields(keys.CONTAINER, "", f"{_RAY}."),
    *(
        (key, f"{_RAY}.resources.{side}.{name}")
        for key, name in (("cpu", "cpu"), ("memory", "memory"), ("extended_resources", "*"))
        for side in _SIDES
    ),
)


def without_stray_groups(typed: Json, patch: Json, faults: list[Fault]) -> Json:
    """The patch without its entries for groups that do not exist, each of which adds a fault."""
    names = [group["groupName"] for group in typed.get("workerGroupSpecs", ())]
    entries = patch.get("workerGroupSpecs") or ()
    stray = [e for e in entries if e.get("groupName") not in names and not e.keys() & {"template", PATCH}]
    for name in (str(entry.get("groupName")) for entry in stray):
        fix = suggest(name, names) if names else "add it to worker_groups, or remove this entry"
        faults.append(Fault(f"raw_spec.workerGroupSpecs[{name}]", name, "is no group of this spec", fix))
    return patch | {"workerGroupSpecs": [e for e in entries if e not in stray]} if stray else patch


def check(spec: ClusterSpec, typed: Json, merged: Json) -> Iterator[Fault]:
    """A warning for each written key that `raw_spec` cancels. `typed` is the spec before the merge."""
    overwritten = dict(_overwritten(typed, merged, ""))
    sources = dict(_sources(spec)) if overwritten else {}
    warned = set()
    for field, value in overwritten.items():
        enclosing = (field[: end.start()] for end in re.finditer(r"[.\[]|$", field))
        key = next((sources[each] for each in enclosing if each in sources), None)
        if key and key not in warned:
            warned.add(key)
            shown = NO_VALUE if value is None or is_secret(field, value) else value
            problem = f"overrides {key}, and leaves it without effect"
            yield Fault(f"raw_spec.{field}", shown, problem, "remove one of the two", warning=True)


def _overwritten(typed: Any, merged: Any, path: str) -> Iterator[tuple[str, object]]:
    """Each scalar of `typed` that the merge changed or removed, with what it has become."""
    if typed == merged:
        return
    if isinstance(typed, dict):
        for key, inner in typed.items():
            yield from _overwritten(inner, dig(merged, key), f"{path}.{key}" if path else key)
    elif isinstance(typed, list):
        after = _by_name(merged or [])
        for name, item in _by_name(typed).items():
            yield from _overwritten(item, after.get(name), f"{path}[{name}]")
    else:
        yield path, merged


def _by_name(items: list[Any]) -> dict[object, Any]:
    return {
        dig(item, "groupName") or dig(item, "mountPath") or dig(item, "name") or place: item
        for place, item in enumerate(items)
    }


def _sources(spec: ClusterSpec) -> Iterator[tuple[str, str]]:
    """Fields, each with the written key that gives it. Of two keys for one field, the later counts."""
    for key, field in _CLUSTER:
        yield from _given(spec, key, field)
    pods: list[tuple[RayPod, str, str]] = [(spec.head, "head", "headGroupSpec")]
    pods += [(group, spec.path_of(group), f"workerGroupSpecs[{group.name}]") for group in spec.groups]
    for pod, path, group_spec in pods:
        for name in pod.ray_resources:
            yield (
                f"{group_spec}.rayStartParams.{RESOURCE_FLAGS.get(name, 'resources')}",
                f"{path}.ray_resources",
            )
        for key, pattern in _POD:
            field = f"{group_spec}.{pattern.format(ray=pod.container_name)}"
            yield from _given(spec, key, field)
            yield from ((each, f"{path}.{own}") for each, own in _given(pod, key, field))


def _given(model: object, key: str, field: str) -> Iterator[tuple[str, str]]:
    value = model
    for step in key.split("."):
        if not (isinstance(value, BaseModel) and step in value.model_fields_set):
            return
        value = getattr(value, step)
    if isinstance(value, Mapping) and "*" in field:
        yield from ((field.replace("*", name), f"{key}.{name}") for name in value)
    elif value is not None:
        yield field, key
