"""Takes the steps of a rollout until the live pods are the declared ones."""

import contextlib
import json
import re
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from ...faults import KubeRayError
from ...k8s.client import Client
from ...manifest.raycluster import group_specs_of, worker_specs_of
from ...manifest.revision import REVISION
from ...manifest.types import Declared, Live
from ...objects import Json, Object, annotations_of, namespaced_name, uid_of
from ...observed.checkpoint import Checkpoint, surge_of
from ...observed.groups import pods_of, survey
from ...observed.snapshot import Snapshot
from ...plan import drift
from ...rollout.diagnosis import progress
from ...rollout.progress import ProgressDeadline
from ...rollout.rolling import REDIS_FINALIZER, next_step
from ...rollout.step import Step
from ...rollout.surge import abandon_surge, resized
from ...update.guard import SECONDS_BETWEEN_READS_OF_RAY, Guard
from ...update.kind import Report
from ...update.snapshots import observe, read_cr
from ...update.state import Owner
from ...update.watch import ClusterWatch
from ...update.writes import annotate, delete_pods, edit_cr, note_checkpoint, stamp_pods

# A pause of this many times the last tick's CPU time keeps a large cluster's events from eating a core.
_REST_FACTOR = 15
_LONGEST_REST = 0.4
_TRIES_TO_LOWER_COUNTS = 5
_SURGE_IS_LEFT = (
    "The extra slices of update.max_surge could not be stopped, and run until the next `pulumi up`."
)


@dataclass(frozen=True)
class Hold:
    """Time for the operator to answer the write before we judge it, cut short once a certain pod goes."""

    seconds: float = 0
    pod: str | None = None


class Reconciler:
    def __init__(
        self,
        api: Client,
        declared: Declared,
        guard: Guard,
        first: Snapshot | None,
        report: Report,
        now: float,
    ) -> None:
        """`first` is the cluster as it was before this update wrote anything."""
        self._api, self._declared, self._guard, self._report = api, declared, guard, report
        self._policy, self._name = guard.policy, declared["metadata"]["name"]
        self._progress = ProgressDeadline(self._policy, first, now)
        self._checkpoint = Checkpoint()
        self._deleted: set[str | None] = set()
        self._generation = 0
        """That of our last patch. An older snapshot is no ground for a step."""

    def begin(self, cr: Live, *, was_written: bool) -> None:
        """`cr` is the live RayCluster, which has been proved to be the provider's."""
        self._cr, self._checkpoint = self._verified(cr, cr), Checkpoint.of(cr)
        declared = {group.name for group in worker_specs_of(self._declared)}
        emptied = {name: count for name, count in self._checkpoint.emptied.items() if name not in declared}
        self._note(replace(self._checkpoint, rewrite=False, emptied=emptied, failure=""))
        if was_written and drift.unexplained(cr, self._declared):
            annotate(self._api, cr, {drift.ADMITTED: json.dumps(drift.altered(cr, self._declared))})

    def run(self, hold: Hold) -> Step:
        started = in_sync = deadline = time.monotonic()
        status = "reading the cluster"
        with ClusterWatch(self._api, self._cr) as watch:
            while True:
                self._report(status)
                has_changed = watch.wait(min(max(deadline - time.monotonic(), 0.01), 1))
                now, cpu_time = time.monotonic(), time.thread_time()
                if (observed := watch.snapshot()) is None:
                    if now - in_sync > self._policy.timeout_seconds:
                        raise watch.outage or KubeRayError("the API server does not answer")
                    status, deadline = str(watch.outage or status), now + 0.2
                    continue
                in_sync = now
                if not has_changed and now < deadline:
                    continue
                is_held = not hold.pod or any(pod.uid == hold.pod for pod in observed.pods)
                if is_held and now < started + hold.seconds:
                    deadline = started + hold.seconds
                    continue
                step = self.tick(observed, now)
                if step and step.done:
                    return step
                status, deadline = progress(observed, step) if step else status, self._next_look(step, now)
                time.sleep(min((time.thread_time() - cpu_time) * _REST_FACTOR, _LONGEST_REST))

    def _next_look(self, step: Step | None, now: float) -> float:
        """What we did may bring no event, and work that ends on Ray never does."""
        if step is None or step.acts:
            return now + 0.05 * (step is None)
        return now + SECONDS_BETWEEN_READS_OF_RAY if step.waiting else self._progress.deadline

    def tick(self, observed: Snapshot, now: float) -> Step | None:
        """Take the step that this state calls for. None if the state is older than our last patch."""
        self._verified(observed.cr, self._cr)
        if observed.cr["metadata"]["generation"] < self._generation:
            return None
        observed = self._without_deleted(observed)
        brakes = self._progress.brakes
        step = next_step(observed, self._policy, self._checkpoint, brakes)
        self._progress.observe(observed, step, now)
        if self._progress.brakes != brakes:
            step = next_step(observed, self._policy, self._checkpoint, self._progress.brakes)
        if step.stops or step.resizes:
            observed = observed.with_work(self._guard.work_on)
            step = next_step(observed, self._policy, self._checkpoint, self._progress.brakes)
        try:
            if failure := self._progress.failure(observed, step, now):
                self._note_failure(failure)
                raise KubeRayError(failure)
            if step.acts:
                self._take(step, observed)
        except KubeRayError as error:
            if (surge_of(observed.cr) or step.resizes) and not self._abandon_surges():
                raise KubeRayError(f"{error}\n{_SURGE_IS_LEFT}") from error
            raise
        if step.done:
            self._finish(step)
        return step

    def _without_deleted(self, observed: Snapshot) -> Snapshot:
        """The watch lags behind our own deletions, and a pod that is as good as gone must not count as up."""
        pods = [replace(pod, terminating=True) if pod.uid in self._deleted else pod for pod in observed.pods]
        services = [item for item in observed.services or () if uid_of(item) not in self._deleted]
        workloads = [item for item in observed.workloads if uid_of(item) not in self._deleted]
        return replace(observed, pods=pods, services=services, workloads=workloads)

    def _take(self, step: Step, observed: Snapshot) -> None:
        self._guard.permit(step.stops, observed)
        self._report("stopping pods")
        live = self._verified(read_cr(self._api, self._name), self._cr)
        if live["metadata"]["generation"] != observed.cr["metadata"]["generation"]:
            return  # The autoscaler or Kueue has moved, and the next tick sees how.
        self._note(step.checkpoint)
        if step.resizes and not self._patch(observed, lambda cr: resized(cr, self._declared, step.resizes)):
            return
        self._progress.took(step)
        self._deleted |= {pod.uid for pod in (*step.pods, *step.named)}
        delete_pods(self._api, step.pods)
        for plural, item in step.objects:
            self._deleted.add(uid_of(item))
            self._api.delete(plural, item["metadata"]["name"], uid_of(item))
        if step.emptied:
            self._patch(None, lambda cr: _without_groups(cr, step.emptied))
        if step.drops_finalizer:
            edit_cr(self._api, live, _without_redis_finalizer)
        self._note(step.afterwards)

    def _patch(self, basis: Snapshot | None, edit: Callable[[Live], Json]) -> bool:
        """Patch the spec, unless it has changed since the snapshot on which the patch rests."""

        def unless_moved(live: Live) -> Json | None:
            has_moved = basis and live["metadata"]["generation"] != basis.cr["metadata"]["generation"]
            return None if has_moved else edit(live)

        if patched := edit_cr(self._api, self._cr, unless_moved):
            self._generation = patched["metadata"]["generation"]
        return patched is not None

    def _abandon_surges(self) -> bool:
        """A failed update leaves the counts as they were. Returns whether it could."""
        with contextlib.suppress(KubeRayError):
            for _ in range(_TRIES_TO_LOWER_COUNTS):
                if (found := observe(self._api, self._name)) is None or not surge_of(found.cr):
                    return True
                self._verified(found.cr, self._cr)
                if self._lower_counts(found.with_work(self._guard.work_on)):
                    return True
        return False

    def _lower_counts(self, observed: Snapshot) -> bool:
        state = survey(observed, indexing=self._policy.indexing)
        resizes = [abandon_surge(group) for group in state.workers if group.surge]
        self._guard.permit(Step(state, self._checkpoint, resizes=resizes).stops, observed)
        return self._patch(observed, lambda cr: resized(cr, self._declared, resizes))

    def _finish(self, step: Step) -> None:
        # Pods that the operator made while an adoption was under way.
        late = [
            replace(pod, revision=group.revision)
            for group in step.state.groups.values()
            for pod in pods_of(group.current)
            if pod.revision is None
        ]
        stamp_pods(self._api, late)
        stale = {group.name for group in step.state.groups.values() if group.stale}
        self._note(Checkpoint(moved=[name for name in self._checkpoint.moved if name in stale]))

    def _note_failure(self, failure: str) -> None:
        """Only its first words, since the rest quotes the kubelet and Ray."""
        with contextlib.suppress(KubeRayError):
            self._note(replace(self._checkpoint, failure=re.split(r": |:\n|\. ", failure)[0]))

    def _note(self, checkpoint: Checkpoint) -> None:
        if checkpoint != self._checkpoint:
            note_checkpoint(self._api, self._cr, checkpoint)
            self._checkpoint = checkpoint

    def _verified(self, live: Live | None, known: Live) -> Live:
        """The live RayCluster, if it is still the one that Pulumi wrote, in the declared revision."""
        if live is None or uid_of(live) != uid_of(known):
            raise KubeRayError(
                f"the RayCluster {namespaced_name(known)} was deleted meanwhile; run `pulumi up --refresh`"
            )
        names = {group.name for group in worker_specs_of(live)} - {
            g.name for g in worker_specs_of(self._declared)
        }
        is_foreign = not names <= {*Checkpoint.of(live).emptied, *self._checkpoint.emptied}
        if Owner.of(live) != Owner.of(known) or is_foreign or not _has_revisions(live, self._declared):
            raise KubeRayError(
                f"someone else changed the RayCluster {self._name} meanwhile; run `pulumi up` again"
            )
        return live


def _has_revisions(live: Live, declared: Declared) -> bool:
    def revisions(cr: Object) -> set[object]:
        return {
            annotations_of(cr).get(REVISION),
            *((g.name, g.annotations.get(REVISION)) for g in group_specs_of(cr)),
        }

    return revisions(declared) <= revisions(live)


def _without_groups(live: Live, names: Collection[str]) -> Json:
    return {"spec": {"workerGroupSpecs": [g.spec for g in worker_specs_of(live) if g.name not in names]}}


def _without_redis_finalizer(live: Live) -> Json:
    finalizers = live["metadata"].get("finalizers", ())
    return {"metadata": {"finalizers": [each for each in finalizers if each != REDIS_FINALIZER]}}
