"""Says how far a rollout has come, and why it is not further."""

from collections import Counter
from collections.abc import Iterator

from ..manifest import kueue
from ..manifest.objects import Json, dig
from .observed import Observed, is_suspended
from .steps import Step
from .survey import Group, Survey, pods_of
from .text import count

_MOST_GROUPS_SHOWN = 6
_REJECTIONS = ("InvalidRayClusterSpec", "InvalidRayClusterMetadata")


def progress(observed: Observed, step: Step) -> str:
    """One line. Among many groups, it keeps to those that are not ready."""
    if reason := queued_reason(observed):
        return reason
    groups = list(step.state.groups.values())
    if len(groups) > _MOST_GROUPS_SHOWN:
        groups = [group for group in groups if group.stale or group.ready < group.replicas]
    parts = [f"{group.name} {tally(group)}" for group in groups[:_MOST_GROUPS_SHOWN]]
    if len(groups) > _MOST_GROUPS_SHOWN:
        parts.append(f"{len(groups) - _MOST_GROUPS_SHOWN} more groups")
    parts += (f"{name} stopping ({count(len(pods_of(s)), 'pod')})" for name, s in step.state.orphans.items())
    return "; ".join(parts)


def tally(group: Group) -> str:
    hosts, ready = group.section.hosts, [pod for pod in pods_of(group.kept) if pod.ready]
    text = f"{group.ready}/{group.replicas} {'slices ' if hosts > 1 else ''}ready"
    details = [
        f"{len(ready)}/{group.replicas * hosts} hosts" if hosts > 1 else "",
        count(chips, "chip") if (chips := sum(pod.chips for pod in ready)) else "",
        f"{len(group.stale)} stale" if group.stale else "",
    ]
    return f"{text} ({', '.join(filter(None, details))})" if any(details) else text


def left_stale(group: Group) -> str:
    return f"{group.name}: {count(len(pods_of(group.stale)), 'pod')} left stale by update.strategy: manual"


def queued_reason(observed: Observed) -> str | None:
    queue = kueue.queue_of(observed.cr)
    if not queue or not is_suspended(observed.cr):
        return None
    conditions = (c for workload in observed.workloads for c in dig(workload, "status", "conditions") or ())
    reason = next(
        (c.get("message") for c in conditions if (c["type"], c["status"]) == ("QuotaReserved", "False")), None
    )
    return f"queued in {queue}: {reason or 'Kueue has not admitted it yet'}"


def obstacles(observed: Observed, step: Step) -> Iterator[str]:
    """Everything that stands in the way, by group."""
    if reason := queued_reason(observed):
        yield reason
        return
    state, is_missing = step.state, False
    for group in state.groups.values():
        pods = pods_of(group.kept)
        troubles = Counter(pod.trouble.why for pod in pods if pod.trouble)
        reasons = [f"{count(number, 'pod')}: {why}" for why, number in troubles.most_common(3)]
        if (absent := group.needed(step.unfinished.awaited) * group.section.hosts - len(pods)) > 0:
            reasons.append(f"{count(absent, 'pod')} not created")
            is_missing = True
        if leaving := pods_of(group.leaving + group.surplus):
            reasons.append(f"{count(len(leaving), 'pod')} still to go, such as {leaving[0].name}")
        if reasons:
            yield f"{group.name}: {tally(group)}; {'; '.join(reasons)}"
    for name, slices in state.orphans.items():
        yield f"{name}: {count(len(pods_of(slices)), 'pod')} still to go, such as {slices[0][0].name}"
    if observed.services == []:
        yield "the head Service is missing"
    if state.foreign:
        names = ", ".join(pod.name for pod in state.foreign[:3])
        yield f"KubeRay counts pods with this cluster's labels that are not its own; delete them: {names}"
    explanation = _creation_failure(observed.cr) or _latest_warning(observed)
    if explanation and (is_missing or observed.services == []):
        yield f"the operator reports: {explanation}"
    elif is_missing or observed.services == []:
        yield "the operator has not reacted; check that it is running and watches this namespace"


def dead_end(observed: Observed, state: Survey) -> str | None:
    """What keeps the cluster as a whole from ever arriving."""
    written = max((e.get("time", "") for e in _spec_writes(observed.cr)), default="")
    for event in observed.events:
        if event.get("reason") in _REJECTIONS and _last_seen(event)[:19] >= written[:19]:
            return f"the operator rejects the RayCluster: {event.get('message')}"
    failure = _creation_failure(observed.cr) or ""
    # The condition carries no generation, so it counts only while pods are in fact missing.
    is_missing = any(len(group.kept) + len(group.leaving) < group.replicas for group in state.groups.values())
    if (
        is_missing
        and _failing_since(observed.cr) >= written
        and (" is invalid" in failure or "violates PodSecurity" in failure)
    ):
        return f"the API server refuses the pods: {failure}"
    return missing_gate(state)


def missing_gate(state: Survey) -> str | None:
    if not (names := [group.name for group in state.workers if group.unindexed]):
        return None
    return (
        f"the pods of {', '.join(names)} lack KubeRay's index labels, so the operator's feature gate "
        "RayMultiHostIndexing is off. Turn it on, or write kuberay: {multi_host_indexing: false}"
    )


def _spec_writes(cr: Json) -> Iterator[Json]:
    return (
        entry for entry in cr["metadata"].get("managedFields", ()) if "f:spec" in entry.get("fieldsV1", {})
    )


def _last_seen(event: Json) -> str:
    return str(
        dig(event, "series", "lastObservedTime") or event.get("lastTimestamp") or event.get("eventTime") or ""
    )


def _latest_warning(observed: Observed) -> str | None:
    latest = max(observed.events, key=_last_seen, default=None)
    return latest.get("message") if latest else None


def _replica_failure(cr: Json) -> Json:
    conditions = dig(cr, "status", "conditions") or ()
    return next((c for c in conditions if (c["type"], c["status"]) == ("ReplicaFailure", "True")), {})


def _creation_failure(cr: Json) -> str | None:
    return " ".join(_replica_failure(cr).get("message", "").split()) or None


def _failing_since(cr: Json) -> str:
    return str(_replica_failure(cr).get("lastTransitionTime", ""))
