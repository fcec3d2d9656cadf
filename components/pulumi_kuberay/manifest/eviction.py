"""The annotations that keep Karpenter and the cluster autoscaler from evicting a pod.

A worker template gets them after it is stamped, together with a note of which ones were added. So they are
no part of any revision, while the same annotations in a user's `pod_annotations` are.
"""

from collections.abc import Iterator

from ..accelerators.capacity import selects_spot
from ..faults import Fault
from ..objects import Json, Object, annotations_of, copied
from ..spec import ClusterSpec, WorkerGroup
from .raycluster import GroupSpec, worker_specs_of
from .revision import NOT_EVICTABLE, added_annotations

DO_NOT_EVICT = {
    "karpenter.sh/do-not-disrupt": "true",
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
}


def is_evictable(spec: ClusterSpec, group: WorkerGroup, rendered: GroupSpec) -> bool:
    """One evicted host ends its whole slice. But GKE Autopilot never starts a protected pod on spot nodes."""
    if group.evictable is not None:
        return group.evictable
    return rendered.hosts == 1 or not spec.defaults_of(group) or _is_spot(group, rendered)


def check(spec: ClusterSpec, cr: Object) -> Iterator[Fault]:
    for group, rendered in _pairs(spec, cr):
        if spec.platform == "gke" and group.evictable is False and _is_spot(group, rendered):
            problem = "keeps spot pods from ever starting on GKE Autopilot"
            path = f"{spec.path_of(group)}.evictable"
            yield Fault(path, False, problem, "remove it if the cluster is one", warning=True)


def protect(spec: ClusterSpec, cr: Json) -> Json:
    """Add the annotations to each stamped template of `cr` that is not evictable. The user's own win."""
    for group, rendered in _pairs(spec, cr):
        added = [key for key in DO_NOT_EVICT if key not in rendered.annotations]
        if added and not is_evictable(spec, group, rendered):
            set_protection(rendered.template, ",".join(added))
    return cr


def unprotected(cr: Object) -> Json:
    """A copy of a RayCluster without what `protect` added."""
    bare: Json = copied(cr)
    for group in worker_specs_of(bare):
        set_protection(group.template, None)
    return bare


def protection_of(holder: Object) -> str | None:
    """The note on a pod or a template; None if it is evictable."""
    note: str | None = annotations_of(holder).get(NOT_EVICTABLE)
    return note


def set_protection(template: Json, note: str | None) -> None:
    annotations = template.setdefault("metadata", {}).setdefault("annotations", {})
    for key, value in protection_patch(protection_of(template), note).items():
        if value is None:
            annotations.pop(key, None)
        else:
            annotations[key] = value


def protection_patch(has: str | None, wants: str | None) -> dict[str, str | None]:
    """The merge patch of annotations that leads from one note to another."""
    gone = dict.fromkeys(added_annotations(has))
    added = {key: value for key, value in DO_NOT_EVICT.items() if key in added_annotations(wants)}
    return gone | added | {NOT_EVICTABLE: wants}


def _is_spot(group: WorkerGroup, rendered: GroupSpec) -> bool:
    is_declared = group.capacity is not None and group.capacity.type == "spot"
    return is_declared or selects_spot(rendered.pod.get("nodeSelector") or {})


def _pairs(spec: ClusterSpec, cr: Object) -> Iterator[tuple[WorkerGroup, GroupSpec]]:
    declared = {group.name: group for group in spec.groups}
    return ((declared[each.name], each) for each in worker_specs_of(cr) if each.name in declared)
