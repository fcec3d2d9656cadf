"""Says whether a RayService is green, red, or neither yet, and what KubeRay leaves for us to do."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ...manifest.raycluster import worker_specs_of
from ...objects import Json, Object, dig, namespaced_name
from ...observed.pods import Pod
from ...observed.snapshot import Snapshot
from ..workload.progress import Startup, WaitStatus, fresh_events, quoted, startup, warning_of
from ..workload.render import cluster_of
from ..workload.snapshot import WorkloadSnapshot
from .in_place import resized, service_patch
from .matching import is_made_from
from .render import INCREMENTAL, applications_of, strategy_of

_REJECTIONS = ("InvalidRayServiceSpec", "InvalidRayServiceMetadata")
# The operator's event about it may be dropped for its size, or throttled.
_NOT_HANDED_OVER = "Serve has not taken this config yet; if it refuses it, the operator's log says why"
_REFUSED_BY_SERVE = "UpdateDeployments fail: 4"


@dataclass(frozen=True)
class PendingWrites:
    """What KubeRay would not do by itself."""

    cancels_upgrade: bool = False
    """Withdraw the pending cluster, which the RayService no longer calls for."""
    stops_active: bool = False
    """Under `upgrade: recreate`, delete the active cluster, so that KubeRay makes the next."""
    groups: Sequence[Json] | None = None
    """The groups of `cluster` with new counts, which KubeRay does not hand down."""
    cluster: Snapshot | None = None
    excess: Sequence[Pod] = ()
    """The pods that those counts stop."""
    service_patch: Json | None = None

    def __bool__(self) -> bool:
        return bool(self.cancels_upgrade or self.stops_active or self.groups or self.service_patch)


def pending_writes(observed: WorkloadSnapshot) -> PendingWrites:
    written, active, pending = _written(observed), observed.active, observed.pending
    strategy = strategy_of(observed.cr)
    if observed.cr["spec"].get("suspend"):
        return PendingWrites()
    is_current = active is not None and is_made_from(active.cr, written)
    if observed.pending_name and strategy != INCREMENTAL:
        # After a revert KubeRay would build a third cluster. Nor does it give up one that has no head.
        is_outdated = pending is not None and not is_made_from(pending.cr, written)
        is_stuck = pending is not None and (strategy == "None" or not pending.own_pods)
        if is_current or (is_outdated and is_stuck):
            return PendingWrites(cancels_upgrade=True)
    if pending and is_made_from(pending.cr, written) and not is_current:
        # It may be too small for Serve to start, or too large for the nodes.
        groups, excess = resized(pending, written)
        if groups:
            return PendingWrites(groups=groups, cluster=pending, excess=excess)
    if active is None or "deletionTimestamp" in active.cr["metadata"]:
        return PendingWrites()
    if not is_current:
        return PendingWrites(stops_active=strategy == "None")
    groups, excess = resized(active, written)
    patch = service_patch(observed.serve_service, observed.cr)
    return PendingWrites(groups=groups, cluster=active, excess=excess, service_patch=patch)


def service_wait_status(
    observed: WorkloadSnapshot, applications: Mapping[str, Json] | None, mask: Callable[[str], str] = str
) -> WaitStatus:
    """`applications` are Serve's statuses, or None if they may be from before the last edit."""
    cr, name = observed.cr, f"the service {namespaced_name(observed.cr)}"
    if problem := _rejection(observed):
        return WaitStatus(f"{name} {problem[0]}", quoted(problem[1]), failed=True)
    if cr["spec"].get("suspend"):
        return WaitStatus("suspending" if observed.clusters else "suspended", done=not observed.clusters)
    cluster = observed.pending if observed.pending_name else observed.active
    if observed.pending_name and observed.active and is_made_from(observed.active.cr, _written(observed)):
        status = f"moving the traffic from {observed.pending_name} back to {observed.active_name}"
        if strategy_of(cr) == INCREMENTAL and not (cluster and is_made_from(cluster.cr, _written(observed))):
            return WaitStatus(status, warning_of(observed), milestones=frozenset(_milestones(observed)))
    if cluster is None or not is_made_from(cluster.cr, _written(observed)):
        return WaitStatus("waiting for the operator to make a cluster", warning_of(observed))

    is_second = observed.pending_name is not None and observed.active is not None
    which = f"the {'second ' if is_second else ''}cluster {cluster.cr['metadata']['name']}"
    pods = startup(cluster, workers_need_ready=False)
    milestones = pods.milestones | _milestones(observed)
    wait_status = _cluster_wait_status(observed, applications, which, pods, mask)
    if is_second and not wait_status.done:
        wait_status = replace(
            wait_status, details=[*wait_status.details, f"{observed.active_name} still takes the requests"]
        )
    return replace(wait_status, milestones=milestones)


def _cluster_wait_status(
    observed: WorkloadSnapshot,
    applications: Mapping[str, Json] | None,
    which: str,
    pods: Startup,
    mask: Callable[[str], str],
) -> WaitStatus:
    if pods.is_hopeless:
        return WaitStatus(f"{which} cannot start", pods.missing, failed=True)
    if not is_observed(observed) or applications is None:
        waits_for = f"waiting for {which}" if pods.missing else f"waiting for Serve on {which}"
        unread = [] if is_observed(observed) else [_NOT_HANDED_OVER]
        return WaitStatus(waits_for, pods.missing or [*warning_of(observed), *unread])
    declared = applications_of(observed.cr)
    states = {name: dig(applications, name, "status") for name in declared}
    if failed := [name for name, state in states.items() if state == "DEPLOY_FAILED"]:
        lines = [line for name in failed for line in _messages(name, applications[name], mask)]
        return WaitStatus(f"Serve could not deploy {', '.join(failed)} on {which}", lines, failed=True)
    waiting = [name for name in {**declared, **applications} if states.get(name) != "RUNNING"]
    if pods.missing or waiting:
        lines = [line for name in waiting for line in _messages(name, applications.get(name, {}), mask)]
        what = which if pods.missing else f"{', '.join(waiting)} on {which}"
        return WaitStatus(f"waiting for {what}", [*pods.missing, *lines])
    if observed.pending_name:
        return WaitStatus(f"switching to {which}", warning_of(observed))
    if _lacks_groups(observed) or pending_writes(observed):
        return WaitStatus(f"updating {which}", warning_of(observed))
    if not observed.status.get("numServeEndpoints"):
        return WaitStatus("waiting for the Service to get an endpoint", warning_of(observed))
    if old := sorted(observed.clusters.keys() - {observed.active_name}):
        delay = observed.cr["spec"].get("rayClusterDeletionDelaySeconds", 60)
        status = f"{observed.active_name} serves; KubeRay removes {', '.join(old)} after {delay} s"
        return WaitStatus(status, delay_seconds=delay)
    return WaitStatus(f"{', '.join(declared)} running on {observed.active_name}", done=True)


def is_observed(observed: WorkloadSnapshot) -> bool:
    """The operator has read this generation, and so has handed its config to Serve, if the head is ready."""
    return bool(observed.status.get("observedGeneration") == observed.cr["metadata"].get("generation"))


def reads_old_secret(observed: WorkloadSnapshot) -> bool:
    """Whether a cluster needs a Secret of ours that Pulumi deletes when the update ends."""
    ours, declared = f"{observed.cr['metadata']['name']}-env-", _secret_names(observed.cr["spec"])
    used = (name for cluster in observed.clusters.values() for name in _secret_names(cluster.cr["spec"]))
    return any(name.startswith(ours) and name not in declared for name in used)


def _secret_names(value: object) -> set[str]:
    if isinstance(value, dict):
        own = {name} if (name := dig(value, "secretKeyRef", "name")) else set()
        return own.union(*map(_secret_names, value.values()))
    return set().union(*map(_secret_names, value)) if isinstance(value, list) else set()


def _written(observed: WorkloadSnapshot) -> Json:
    return cluster_of(observed.cr) or {}


def _lacks_groups(observed: WorkloadSnapshot) -> bool:
    active = observed.active
    return active is None or len(worker_specs_of(active.cr)) < len(worker_specs_of(_written(observed)))


def _rejection(observed: WorkloadSnapshot) -> tuple[str, str] | None:
    if events := fresh_events(observed, *_REJECTIONS):
        return "is rejected by the operator", events[0]["message"]
    for event in fresh_events(observed, "FailedToUpdateServeApplications"):
        if _REFUSED_BY_SERVE in event["message"]:
            return "has a serve_config that Serve refuses", event["message"].partition("fail: ")[2]
    if timeout := final_timeout(observed.cr):
        return "timed out, which is final", timeout
    for condition in observed.status.get("conditions") or ():
        is_new = condition.get("observedGeneration") == observed.cr["metadata"].get("generation")
        if condition.get("reason") == "ValidationFailed" and is_new:
            return "is rejected by the operator", condition["message"]
    return None


def final_timeout(service: Object) -> str | None:
    """After its `ray.io/initializing-timeout`, the operator takes no edit of a RayService."""
    for condition in dig(service, "status", "conditions") or ():
        if (condition["type"], condition.get("reason")) == ("Ready", "InitializingTimeout"):
            return f"{condition['message']}\nGive it a new name, or destroy it"
    return None


def _messages(name: str, application: Object, mask: Callable[[str], str]) -> Iterator[str]:
    yield f"{name}: {application.get('status') or 'not deployed yet'}"
    deployments = application.get("serveDeploymentStatuses") or {}
    for message in (application.get("message"), *(each.get("message") for each in deployments.values())):
        yield from (f"  {line}" for line in quoted(mask(message or "")))


def _milestones(observed: WorkloadSnapshot) -> set[str]:
    where = observed.pending_name or observed.active_name
    steps = (
        dig(observed.status, side, field)
        for side in ("activeServiceStatus", "pendingServiceStatus")
        for field in ("trafficRoutedPercent", "targetCapacity")
    )
    reached = {"/".join(map(str, [observed.active_name, observed.cr["metadata"].get("generation"), *steps]))}
    for name, application in observed.applications.items():
        parts = {"": application, **(application.get("serveDeploymentStatuses") or {})}
        reached |= {f"{where}/{name}/{part}/{each.get('status')}" for part, each in parts.items()}
    return reached
