"""What the operator and Kueue report about a cluster as a whole."""

from collections.abc import Iterator

from ..manifest import kueue
from ..nodes.signals import last_seen
from ..objects import Json, Object, dig
from .groups import Survey, pods_of
from .snapshot import Snapshot, is_suspended

_REJECTIONS = ("InvalidRayClusterSpec", "InvalidRayClusterMetadata")


def queued_reason(observed: Snapshot) -> str | None:
    queue = kueue.queue_of(observed.cr)
    if not queue or not is_suspended(observed.cr):
        return None
    conditions = (c for workload in observed.workloads for c in dig(workload, "status", "conditions") or ())
    reason = next(
        (c.get("message") for c in conditions if (c["type"], c["status"]) == ("QuotaReserved", "False")), None
    )
    return f"queued in {queue}: {reason or 'Kueue has not admitted it yet'}"


def dead_end(observed: Snapshot, state: Survey) -> str | None:
    """What keeps the cluster as a whole from ever arriving."""
    written = max((e.get("time", "") for e in _spec_writes(observed.cr)), default="")
    for event in observed.events:
        if event.get("reason") in _REJECTIONS and last_seen(event)[:19] >= written[:19]:
            return f"the operator rejects the RayCluster: {event.get('message')}"
    failure = creation_failure(observed.cr) or ""
    # The condition carries no generation, so it counts only while pods are in fact missing.
    is_missing = any(group.missing for group in state.groups.values())
    if (
        is_missing
        and _failing_since(observed.cr) >= written
        and (" is invalid" in failure or "violates PodSecurity" in failure)
    ):
        return f"the API server refuses the pods: {failure}"
    return missing_gate(state)


def first_trouble(state: Survey, *, only_terminal: bool = False) -> str | None:
    """Why a pod of the current revision is not ready. The head comes first, since workers wait for it."""
    for group in state.groups.values():
        troubles = [pod.not_ready for pod in pods_of(group.current) if pod.not_ready]
        if worst := max(troubles, key=lambda each: each.terminal, default=None):
            if worst.terminal or not only_terminal:
                return f"{group.name}: {worst.why}"
            if group.spec.is_head:
                break
    return None


def missing_gate(state: Survey) -> str | None:
    if not (names := [group.name for group in state.workers if group.unindexed]):
        return None
    return (
        f"the pods of {', '.join(names)} lack KubeRay's index labels, so the operator's feature gate "
        "RayMultiHostIndexing is off. Turn it on, or write kuberay: {multi_host_indexing: false}"
    )


def _spec_writes(cr: Object) -> Iterator[Json]:
    return (
        entry for entry in cr["metadata"].get("managedFields", ()) if "f:spec" in entry.get("fieldsV1", {})
    )


def latest_warning(observed: Snapshot) -> str | None:
    latest = max(observed.events, key=last_seen, default=None)
    return latest.get("message") if latest else None


def _replica_failure(cr: Object) -> Json:
    conditions = dig(cr, "status", "conditions") or ()
    return next((c for c in conditions if (c["type"], c["status"]) == ("ReplicaFailure", "True")), {})


def is_over_quota(cr: Object) -> bool:
    return "exceeded quota" in (creation_failure(cr) or "")


def creation_failure(cr: Object) -> str | None:
    return " ".join(_replica_failure(cr).get("message", "").split()) or None


def _failing_since(cr: Object) -> str:
    return str(_replica_failure(cr).get("lastTransitionTime", ""))
