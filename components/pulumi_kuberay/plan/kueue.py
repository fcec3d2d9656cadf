"""Updating a cluster that Kueue admits: what it forbids, when it admits again, and what it has injected."""

from collections.abc import Iterator
from typing import cast

from ..manifest import kueue
from ..manifest.raycluster import group_specs_of
from ..manifest.revision import REVISION
from ..manifest.types import Declared, Desired, Live
from ..objects import Json, Object, dig, uid_of
from ..observed.checkpoint import Checkpoint
from ..observed.snapshot import Snapshot, is_suspended
from ..text import count
from .restarts import FullRestart

_NEW_NAME = "give it a new name too"


def refusals(live: Live, declared: Declared) -> Iterator[str]:
    was, now = kueue.queue_of(live), kueue.queue_of(declared)
    # A LocalQueue named `default` captures clusters that name none.
    if was != now and (was, now) != ("default", None):
        yield f"queue: Kueue cannot move a cluster from {was or 'no queue'} to {now or 'none'}; {_NEW_NAME}"
    if now and kueue.is_elastic(live) != kueue.is_elastic(declared):
        yield f"queue.elastic: Kueue lets it change on no existing cluster; {_NEW_NAME}"


def owns_suspend(cr: Object) -> bool:
    """Kueue suspends a cluster to queue it, so `suspend` is then not ours to write."""
    return kueue.queue_of(cr) is not None


def as_written(live: Object, declared: Declared) -> Json:
    """A RayCluster without what Kueue injected when it admitted it."""
    return kueue.without_injected(live, declared)


def keep_injected(desired: Desired, admitted: Live | None) -> Desired:
    """`desired`, with what Kueue injected into the `admitted` cluster, so that new pods have it too."""
    is_queued = kueue.queue_of(desired) or (admitted and kueue.queue_of(admitted))
    return cast(Desired, kueue.with_injected(desired, admitted)) if is_queued else desired


def repair(live: Live, declared: Declared) -> str | None:
    """Why Kueue needs a write although nothing else differs."""
    if not kueue.lacks_implied_mode(live, declared):
        return None
    return "This puts back Kueue's topology annotation, without which new pods stay gated."


def readmission(before: Object, desired: Desired, *, certain: bool) -> FullRestart | None:
    if not (kueue.queue_of(before) and kueue.needs_readmission(before, desired)):
        return None
    note = "Kueue re-admits the whole cluster: every pod stops, every job ends, and it queues again."
    return FullRestart("Kueue re-admits the cluster", note, certain)


def workload_to_deactivate(observed: Snapshot, desired: Desired) -> Json | None:
    """Kueue restores the old templates when it stops a cluster, so it has to stop it before the write."""
    live = observed.cr
    unfinished = [workload for workload in observed.workloads if not _is_finished(workload)]
    if not unfinished:
        return None
    newest = max(unfinished, key=lambda workload: workload["metadata"]["creationTimestamp"])
    if dig(newest, "spec", "active") is False and uid_of(newest) != Checkpoint.of(live).workload:
        return None  # Someone else holds the cluster back.
    # A cluster that is still queued loses nothing but its place, and gets a flavor that fits the new pods.
    is_requeued = is_suspended(live) and _revisions(live) != _revisions(desired)
    return newest if is_requeued or kueue.needs_readmission(live, desired) else None


def still_stopping(observed: Snapshot) -> str | None:
    """A line of progress, until Kueue has stopped a cluster whose Workload was deactivated."""
    pods = len(observed.own_pods)
    if is_suspended(observed.cr) and not pods:
        return None
    return f"waiting for Kueue to stop the cluster: {count(pods, 'pod')} to go"


def spent_workloads(observed: Snapshot, checkpoint: Checkpoint) -> list[Json]:
    """The Workload that we deactivated. Kueue makes a new one only once it has gone."""
    ours = (workload for workload in observed.workloads if uid_of(workload) == checkpoint.workload)
    return [workload for workload in ours if dig(workload, "spec", "active") is False]


def references(declared: Object) -> Iterator[tuple[str, str]]:
    """The plural and the name of each object without which Kueue does not admit the cluster."""
    if queue := kueue.queue_of(declared):
        yield "localqueues", queue
    if priority := dig(declared, "metadata", "labels", kueue.PRIORITY_CLASS):
        yield "workloadpriorityclasses", priority


def _revisions(cr: Object) -> Json:
    return {group.name: group.annotations.get(REVISION) for group in group_specs_of(cr)}


def _is_finished(workload: Json) -> bool:
    conditions = dig(workload, "status", "conditions") or ()
    return any((each["type"], each["status"]) == ("Finished", "True") for each in conditions)
