"""The edits of a RayService that KubeRay ignores, as changes to its active cluster and its Service."""

from ...manifest.raycluster import head_of, is_autoscaled, worker_specs_of
from ...objects import Json, Object, copied, dig, present
from ...observed.groups import pods_of, survey
from ...observed.pods import Pod
from ...observed.snapshot import Snapshot
from ..workload.render import cluster_of
from .matching import COUNTS, contains


def resized(active: Snapshot, wanted: Object) -> tuple[list[Json] | None, list[Pod]]:
    """A cluster's groups with the wanted counts, if they have others, and the pods that go."""
    cr: Json = copied(active.cr)
    counts = {group.name: group for group in worker_specs_of(wanted)}
    has_changed = False
    for group in worker_specs_of(cr):
        new = counts[group.name]
        replicas = new.clamp(group.replicas) if is_autoscaled(wanted) else new.replicas
        if (group.replicas, group.minimum, group.maximum) != (replicas, new.minimum, new.maximum):
            group.spec.update(zip(COUNTS, (replicas, new.minimum, new.maximum), strict=True))
            has_changed = True
    if not has_changed:
        return None, []
    excess = []
    for state in survey(active, cr).workers:
        # Left to itself the operator removes slices at random, and beside the autoscaler none.
        if pods := pods_of(state.excess):
            strategy = state.spec.spec.setdefault("scaleStrategy", {})
            leaving = pods_of(state.terminating)
            strategy["workersToDelete"] = [pod.name for pod in (*leaving, *pods)]
            excess += pods
    return cr["spec"]["workerGroupSpecs"], excess


def service_patch(service: Object | None, cr: Object, before: Object | None = None) -> Json | None:
    """What the Serve Service lacks, since KubeRay never updates it. What only `before` declared goes."""
    if service is None:
        return None

    def changes(*path: str) -> Json:
        has = dig(service, *path) or {}
        wants, had = (dig(each, "spec", "serveService", *path) or {} for each in (cr, before))
        gone = dict.fromkeys((had.keys() - wants.keys()) & has.keys())
        return gone | {key: value for key, value in wants.items() if not contains(has.get(key), value)}

    spec = {key: value for key, value in changes("spec").items() if key not in ("ports", "selector")}
    if "type" in spec and spec["type"] is None:
        spec["type"] = head_of(cluster_of(cr) or {}).spec.get("serviceType") or "ClusterIP"
    metadata = present(labels=changes("metadata", "labels"), annotations=changes("metadata", "annotations"))
    return present(metadata=metadata, spec=spec) or None
