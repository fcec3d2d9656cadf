"""Carries out one update of one RayCluster. Each method reads, asks `decide`, and acts."""

import contextlib
import json
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from ...faults import KubeRayError
from ...k8s.client import Client
from ...k8s.errors import ApiError
from ...manifest.raycluster import worker_specs_of
from ...manifest.revision import FIELD_MANAGER, REVISION
from ...manifest.rules.feature_gates import gates_needed
from ...manifest.types import Declared, Live
from ...objects import UNKNOWN, annotations_of, namespaced_name
from ...observed.checkpoint import CHECKPOINT, SURGE, Checkpoint
from ...observed.snapshot import Snapshot
from ...observed.work import Work
from ...plan import drift, guard, kueue
from ...plan.desired import desired_state
from ...plan.managed_fields import hand_over
from ...plan.policy import Policy
from ...plan.restarts import FullRestart, by_recreate_strategy
from ...rollout.diagnosis import waiting_for
from ...rollout.step import Step
from ...spec import HEAD
from ...update.guard import Guard
from ...update.snapshots import observe
from ...update.watch import ClusterWatch
from ...update.writes import edit_cr, note_checkpoint, stamp_pods
from .converge import SECONDS_BETWEEN_READS_OF_RAY, Hold, Reconciler, Report
from .decide import Decision, decide

if TYPE_CHECKING:
    from ...ray.work import WorkReader


def look(api: Client, declared: Declared) -> Snapshot | None:
    """The cluster now. If it is not as it was written, a dry run shows whether admission made it so."""
    has_host_services = any("SLICE_HOSTNAMES" in group.env for group in worker_specs_of(declared))
    observed = observe(api, declared["metadata"]["name"], all_services=has_host_services)
    if observed:
        _check_annotations(observed.cr)
    if (
        observed
        and annotations_of(declared)[REVISION] != UNKNOWN
        and drift.unexplained(observed.cr, declared)
    ):
        desired = kueue.keep_injected(desired_state(declared, observed.cr), observed.cr)
        with contextlib.suppress(ApiError):
            return replace(observed, dry_run=api.try_apply("rayclusters", dict(desired), FIELD_MANAGER))
    return observed


def _check_annotations(live: Live) -> None:
    for key in (CHECKPOINT, SURGE, drift.ADMITTED):
        with contextlib.suppress(ValueError):
            if isinstance(json.loads(annotations_of(live).get(key) or "{}"), dict):
                continue
        raise KubeRayError(
            f"the annotation {key} of the RayCluster {namespaced_name(live)} was edited by hand; remove it"
        )


class Updater:
    def __init__(
        self,
        api: Client | None,
        declared: Declared,
        last_applied: Declared | None,
        policy: Policy,
        replaced: FullRestart | None = None,
    ) -> None:
        """`api` reaches the cluster whose pods are at stake, and is None if that is out of reach."""
        self._api, self._declared, self._last_applied, self._replaced = api, declared, last_applied, replaced
        self._policy, self._guard = policy, Guard(policy, self._read_work)

    def decide(self, observed: Snapshot | None) -> Decision:
        """Ray is dialled only if running pods stop. What it says can change which of them do."""
        decision = decide(self._declared, self._last_applied, observed, self._policy, self._replaced)
        if observed and any(change.running for change in decision.plan.changes):
            observed = self._guard.with_work(observed)
            decision = decide(self._declared, self._last_applied, observed, self._policy, self._replaced)
        return decision

    def decide_again(self, decision: Decision) -> Decision:
        if self._api is None or decision.observed is None:
            return decision
        name = decision.observed.cr["metadata"]["name"]
        observed = observe(self._api, name) if self._replaced else look(self._api, self._declared)
        if observed is None or observed.uid != decision.observed.uid:
            raise KubeRayError(
                f"the RayCluster {name} was deleted during the update; run `pulumi up --refresh`"
            )
        return self.decide(observed)

    def when_idle(self, decision: Decision, report: Report) -> Decision:
        """Under `when_busy: wait`, hold the write back until the pods that it stops at once are idle."""
        started = time.monotonic()
        while decision.waiting and not decision.refusals:
            for group, work in decision.waiting.items():
                if time.monotonic() - started >= self._policy.update_of(group).busy_timeout_seconds:
                    raise KubeRayError(guard.gave_up(group, work, self._policy))
            report(waiting_for(decision.waiting))
            time.sleep(SECONDS_BETWEEN_READS_OF_RAY)
            decision = self.decide_again(decision)
        return decision

    def permit_write(self, decision: Decision) -> None:
        if decision.refusals:
            raise KubeRayError(decision.refusals[0])
        if decision.observed:
            self._guard.permit(decision.write_stops, decision.observed)

    def prepare(self, api: Client, decision: Decision, report: Report) -> None:
        """Ready the live cluster for the write. The caller has proved that it is the provider's."""
        if decision.observed is None:
            return
        live = decision.observed.cr
        if decision.checkpoint != Checkpoint.of(live):
            note_checkpoint(api, live, decision.checkpoint)
        stamp_pods(api, decision.stamps)
        if decision.deactivate:
            self._guard.permit(decision.observed.own_pods, decision.observed)
            api.patch("workloads", decision.deactivate["metadata"]["name"], {"spec": {"active": False}})
            self._until(api, live, kueue.still_stopping, report)
        if decision.checkpoint.rewrite:
            edit_cr(api, live, hand_over)

    def reconciler(
        self, api: Client, live: Live, decision: Decision, report: Report, now: float, *, was_written: bool
    ) -> Reconciler:
        """`live` is the RayCluster after the write. The caller has proved that it is the provider's."""
        if not was_written:
            stamp_pods(api, decision.stamps)
        first = None if self._replaced else decision.observed
        reconciler = Reconciler(api, self._declared, self._guard, first, report, now)
        reconciler.begin(live, was_written=was_written)
        return reconciler

    def roll_out(
        self, api: Client, live: Live, decision: Decision, report: Report, *, was_written: bool
    ) -> Step:
        self._api = api
        reconciler = self.reconciler(api, live, decision, report, time.monotonic(), was_written=was_written)
        return reconciler.run(self._hold(decision) if was_written else Hold())

    def _hold(self, decision: Decision) -> Hold:
        observed = None if self._replaced else decision.observed
        if observed and by_recreate_strategy(observed.cr, decision.desired, certain=True):
            head = next((pod.uid for pod in observed.pods if pod.group == HEAD), None)
            return Hold(10, head) if head else Hold()
        # Only an event shows that a feature gate is off, and pods that are current already would hide it.
        return Hold(2) if gates_needed(dict(self._declared)) else Hold()

    def _read_work(self, observed: Snapshot) -> Work:
        if self._api is None:
            return Work(unreadable="the cluster is out of reach")
        return self._ray.read(self._api, observed)

    @cached_property
    def _ray(self) -> "WorkReader":
        from ...ray.work import WorkReader  # Late, because most runs never dial Ray.

        return WorkReader(is_asked_for=self._policy.minds_work)

    def _until(self, api: Client, cr: Live, left: Callable[[Snapshot], str | None], report: Report) -> None:
        status, progressed, timeout = (
            "reading the cluster",
            time.monotonic(),
            self._policy.stop_timeout_seconds,
        )
        with ClusterWatch(api, cr) as watch:
            while time.monotonic() - progressed < timeout:
                report(status)
                if watch.wait(1) and (observed := watch.snapshot()):
                    if (line := left(observed)) is None:
                        return
                    if line != status:
                        status, progressed = line, time.monotonic()
        raise KubeRayError(f"no progress for {timeout} seconds (wait.timeout_seconds): {status}")
