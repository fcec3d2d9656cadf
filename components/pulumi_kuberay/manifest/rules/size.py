"""Kubernetes' limits on the number of pods, and on the size of an object and of its annotations."""

import json
from collections.abc import Iterator

from ...faults import NO_VALUE, Fault
from ...objects import annotations_of
from ...spec import ClusterSpec
from ...spec.groups import PodDefaults
from .context import Context

LARGEST_OBJECT = 1536 * 1024
_LARGEST_ANNOTATIONS = 256 * 1024
_MOST_PODS = 150_000


def check(context: Context) -> Iterator[Fault]:
    if (pods := 1 + sum(group.replicas * group.hosts for group in context.groups)) > _MOST_PODS:
        largest = max(context.groups, key=lambda group: group.replicas * group.hosts)
        key, field, value = "replicas", "replicas", largest.replicas
        if largest.hosts > largest.replicas:
            key, field, value = "num_of_hosts", "numOfHosts", largest.hosts
        problem = f"brings the cluster to {pods} pods, and Kubernetes supports {_MOST_PODS} in all"
        yield Fault(context.path(largest, key, field), value, problem, "use fewer")
    if (size := _json_bytes(context.cr)) > LARGEST_OBJECT:
        path = next((path for path, part in _parts(context) if _json_bytes(part) > size / 2), "")
        problem = f"the RayCluster comes to {size} bytes, above the API server's limit of {LARGEST_OBJECT}"
        yield Fault(path, NO_VALUE, problem, "use fewer groups, or move large values to a ConfigMap")
    for group_spec in (None, *context.group_specs):
        annotations = group_spec.annotations if group_spec else annotations_of(context.cr)
        if (size := sum(_bytes(key + value) for key, value in annotations.items())) > _LARGEST_ANNOTATIONS:
            path = context.path(group_spec, "pod_annotations", "annotations") if group_spec else "annotations"
            problem = f"come to {size} bytes, and exceed Kubernetes' limit of 256 KiB"
            yield Fault(path, NO_VALUE, problem, "move them to a ConfigMap")


def inherited(spec: ClusterSpec) -> Iterator[Fault]:
    """Each group gets a copy of these keys. Asked before rendering, which could take minutes to make them."""
    groups = len(spec.groups)
    for key in sorted(spec.model_fields_set & PodDefaults.model_fields.keys()):
        # Twice the limit, since groups may replace a part.
        if groups > 1 and groups * (size := _json_bytes(getattr(spec, key))) > 2 * LARGEST_OBJECT:
            problem = f"is copied to {groups} groups, which comes to {groups * size} bytes"
            problem += f", above the API server's limit of {LARGEST_OBJECT}"
            yield Fault(key, NO_VALUE, problem, "use fewer groups, or move large values to a ConfigMap")


def _parts(context: Context) -> Iterator[tuple[str, object]]:
    """The user's keys with what they render to, the narrowest first."""
    spec = context.spec
    yield "annotations", annotations_of(context.cr)
    yield "raw_spec", spec.raw_spec
    yield "env", [group_spec.env.get(name) for group_spec in context.group_specs for name in spec.env]
    yield "head", context.head.spec
    rendered = {group_spec.name: group_spec.spec for group_spec in context.groups}
    yield from ((spec.path_of(group), rendered.get(group.name)) for group in spec.groups)
    yield "worker_groups", rendered


def _json_bytes(value: object) -> int:
    return _bytes(json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=repr))


def _bytes(text: str) -> int:
    return len(text.encode(errors="replace"))
