"""Reduces a RayCluster to what its owner declared, written as rendering would write it."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from ..faults import NO_VALUE, Fault, SpecError
from ..manifest import eviction, kueue
from ..manifest.fields import FieldCheck, type_at
from ..manifest.raycluster import UNBOUNDED, group_specs_of, is_autoscaled, worker_specs_of
from ..manifest.revision import FOR_THE_PROVIDER, REVISION, SURGE, is_stamp, revision
from ..objects import Json, annotations_of, copied, dig, present
from ..sensitive import is_secret
from ..spec import HEAD, KubeRay
from ..spec.base import require_within_limits
from ..text import count
from .notes import note

API_VERSION = "ray.io/v1"

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_SET_BY_SERVER = (
    *("uid", "resourceVersion", "generation", "selfLink", "managedFields"),
    *("creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"),
)
_CONTROLLERS = ("ray.io/", kueue.DOMAIN, "foregroundDeletion")
_GROUP_DEFAULTS = {"replicas": 0, "minReplicas": 0, "maxReplicas": UNBOUNDED, "numOfHosts": 1}
# Helm and Go write these even when they are empty. Other empty mappings, as `emptyDir: {}`, have a meaning.
_MEANINGLESS_WHEN_EMPTY = (
    *("metadata", "labels", "annotations", "headServiceAnnotations", "nodeSelector", "affinity"),
    *("resources", "limits", "requests", "securityContext", "lifecycle", "scaleStrategy"),
    *("status", "loadBalancer"),
)


def declared(source: Json, workload: Mapping[str, Any] | None) -> tuple[Json, list[Fault]]:
    """The RayCluster without what the server, Kueue and we wrote into it, and notes on what else is gone."""
    if not isinstance(dig(source, "spec", "headGroupSpec"), dict):
        raise SpecError([Fault("spec.headGroupSpec", NO_VALUE, "is missing", "give the whole RayCluster")])
    require_within_limits({"spec": source["spec"]})
    metadata = source["metadata"] if isinstance(source.get("metadata"), dict) else {}
    not_declared = (*_SET_BY_SERVER, "ownerReferences", "generateName")
    check = FieldCheck(KubeRay().release)
    cr = {
        "apiVersion": API_VERSION,
        "kind": "RayCluster",
        "metadata": check.read(
            {k: v for k, v in metadata.items() if k not in not_declared}, "Metadata", "metadata"
        ),
        "spec": check.read(as_stored(source["spec"]), type_at(), "spec"),
    }
    notes = [
        *_envelope_notes(source, metadata),
        *map(_unread, check.faults),
        *_drop_state(cr, "uid" in metadata),
        *_drop_surge(cr),
    ]
    notes += _admission_notes(cr, workload)
    cr = kueue.without_injected(cr, _before_admission(cr, workload) if workload else _as_stamped(cr))
    if FOR_THE_PROVIDER.items() <= annotations_of(cr).items():
        for key in FOR_THE_PROVIDER:
            del annotations_of(cr)[key]
    cr = eviction.unprotected(cr)
    for holder in (cr, *(group.template for group in group_specs_of(cr))):
        annotations = annotations_of(holder)
        for key in [key for key in annotations if is_stamp(key) or key == _LAST_APPLIED]:
            del annotations[key]
    return _as_rendered(cr), notes


def _envelope_notes(source: Json, metadata: Json) -> Iterator[Fault]:
    if (version := source.get("apiVersion")) != API_VERSION:
        yield note("apiVersion", f"becomes {API_VERSION}", "the fields are the same", version)
    for key in sorted(source.keys() - {"apiVersion", "kind", "metadata", "spec", "status"}):
        yield note(key, "is no field of a RayCluster, and is left out", "check its indentation")
    if prefix := metadata.get("generateName"):
        yield note("metadata.generateName", "is left out", "choose a `name`", prefix)
    if owners := metadata.get("ownerReferences"):
        problem = f"are left out: {dig(owners, 0, 'kind')} {dig(owners, 0, 'name')} owns this cluster"
        yield note(
            "metadata.ownerReferences", problem, "detach it first, or its owner may change or delete it"
        )


def _unread(fault: Fault) -> Fault:
    if fault.problem == "is required":
        return replace(fault, warning=True)
    value = NO_VALUE if is_secret(fault.path, fault.value) else fault.value
    return note(fault.path, f"{fault.problem}, and is left out", fault.fix, value)


def _drop_state(cr: Json, is_live: bool) -> Iterator[Fault]:
    """Removes the fields that controllers own. Applied again, they would repeat an old request."""
    for finalizer in cr["metadata"].pop("finalizers", ()):
        if not finalizer.startswith(_CONTROLLERS):
            yield note("metadata.finalizers", "is left out", "its controller must add it", finalizer)
    if kueue.queue_of(cr) and cr["spec"].pop("suspend", None) is not None and not is_live:
        yield note("spec.suspend", "is left out", "on a cluster with a queue, Kueue sets it")
    for group in worker_specs_of(cr):
        if pods := group.spec.get("scaleStrategy", {}).pop("workersToDelete", None):
            path = f"spec.workerGroupSpecs[{group.name}].scaleStrategy.workersToDelete"
            yield note(path, "is left out", "it is a request that the operator carries out once", pods)


def _drop_surge(cr: Json) -> Iterator[Fault]:
    """Lowers the counts that a rollout has raised. It noted by how much, but not the earlier minimum."""
    try:
        surge = json.loads(annotations_of(cr).get(SURGE) or "{}")
    except ValueError:
        surge = {}
    for group in worker_specs_of(cr):
        extra = dig(surge, group.name)
        if not isinstance(extra, int) or not 0 < extra <= group.replicas:
            continue
        group.spec.update(replicas=group.replicas - extra, minReplicas=max(group.minimum - extra, 0))
        if group.maximum < UNBOUNDED:
            group.spec["maxReplicas"] = group.maximum - extra
        path = f"worker_groups[{group.name}]"
        problem = f"is in the middle of a surge, whose {count(extra, 'extra slice')} the counts leave out"
        yield note(path, problem, "run `pulumi up` in its stack to end the surge")
        if group.minimum and (is_autoscaled(cr) or group.minimum < group.maximum):
            problem = "is the count at which the surge began, since a surge overwrites the minimum"
            fix = "lower it to what was declared, or import again once the update has ended"
            yield note(f"{path}.min_replicas", problem, fix, group.minimum)


def _admission_notes(cr: Json, workload: Mapping[str, Any] | None) -> Iterator[Fault]:
    for group in group_specs_of(cr) if workload is None else ():
        admitted = dig(group.template, "metadata", "labels", f"{kueue.DOMAIN}podset")
        placed = group.pod.get("nodeSelector") or group.pod.get("tolerations")
        if admitted and placed and kueue.DECLARED not in group.annotations:
            path = HEAD if group.is_head else f"worker_groups[{group.name}]"
            problem = "may hold node selectors and tolerations that Kueue added"
            yield note(path, problem, "remove those, or use `import --live`, which reads the Workload")


def _before_admission(cr: Json, workload: Mapping[str, Any]) -> Json:
    """The templates as the Workload recorded them. A pod set has its group's name in lower case."""
    pod_sets = {each.get("name"): each.get("template") for each in dig(workload, "spec", "podSets") or ()}
    before: Json = copied(cr)
    for group in group_specs_of(before):
        group.spec["template"] = pod_sets.get(group.name.lower()) or group.template
    return before


def _as_stamped(cr: Json) -> Json:
    """The templates as we wrote them. Only the stamp tells a declared topology mode from Kueue's."""
    before, with_modes = kueue.without_injected(cr), kueue.without_injected(cr, cr)
    for group, with_mode in zip(group_specs_of(before), group_specs_of(with_modes), strict=True):
        if (stamp := with_mode.annotations.get(REVISION)) and stamp == revision(with_modes, with_mode):
            group.spec["template"] = with_mode.template
    return before


def _as_rendered(cr: Json) -> Json:
    """With the CRD's defaults, which rendering spells out, and without meaningless empty values."""
    tidy: Json = {"metadata": {}} | present(**without_empty(cr))
    # Here even empty resources have a meaning: they replace KubeRay's 500m and 512Mi.
    if dig(cr, "spec", "autoscalerOptions", "resources") is not None:
        tidy["spec"]["autoscalerOptions"].setdefault("resources", {})
    if not worker_specs_of(tidy) and not is_autoscaled(tidy):
        tidy["spec"].pop("workerGroupSpecs", None)
    for group in worker_specs_of(tidy):
        group.spec.update(_GROUP_DEFAULTS | group.spec)
        if group.spec.get("priority") == 0:
            del group.spec["priority"]
    for group in group_specs_of(tidy):
        group.spec.setdefault("rayStartParams", {})
    return tidy


def without_empty(value: Any) -> Any:
    if isinstance(value, list):
        return [without_empty(item) for item in value]
    if not isinstance(value, dict):
        return value
    fields = ((key, without_empty(inner)) for key, inner in value.items())
    return {key: inner for key, inner in fields if not _is_meaningless(key, inner)}


def _is_meaningless(key: str, value: object) -> bool:
    # The autoscaler fails without the list of groups, even an empty one.
    return (value == [] and key != "workerGroupSpecs") or (value == {} and key in _MEANINGLESS_WHEN_EMPTY)


def as_stored(value: Any) -> Any:
    """Without nulls, which Go writes and the API server prunes, and without Pulumi's floats for integers."""
    if isinstance(value, dict):
        return {key: as_stored(inner) for key, inner in value.items() if inner is not None}
    if isinstance(value, list):
        return [as_stored(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
