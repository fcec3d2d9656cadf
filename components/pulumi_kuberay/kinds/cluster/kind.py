"""What the flow needs to know of a RayCluster."""

import contextlib
import json
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, cast

from ...faults import KubeRayError
from ...k8s.client import ApiError, Client
from ...manifest import Rendered, render, summary
from ...manifest.raycluster import head_service_name
from ...manifest.revision import FIELD_MANAGER, REVISION, SURGE
from ...manifest.rules.feature_gates import gates_needed
from ...manifest.types import Declared, Live
from ...objects import UNKNOWN, Json, Object, annotations_of, namespaced_name
from ...observed.checkpoint import CHECKPOINT, Checkpoint
from ...observed.snapshot import Snapshot
from ...plan import Plan, Policy, drift, kueue
from ...plan.desired import desired_state
from ...plan.managed_fields import hand_over
from ...plan.notes import left_stale
from ...plan.replacement import Replacement
from ...plan.restarts import by_recreate_strategy
from ...plan.transforms import rewritten
from ...rollout.diagnosis import tally
from ...rollout.rolling import next_step
from ...spec import HEAD, ClusterSpec
from ...spec.deferred import Deferred
from ...update.kind import Context, Kind, Past
from ...update.snapshots import observe
from ...update.watch import ClusterWatch
from ...update.writes import edit_cr, note_checkpoint, stamp_pods
from .converge import Hold, Reconciler
from .decide import ClusterDecision, decide

ClusterContext = Context[Snapshot, ClusterDecision]


class ClusterKind(Kind[Snapshot, ClusterDecision]):
    name, key, model = "RayCluster", "cluster", ClusterSpec

    def render(self, spec: object, name: str, supply: Callable[[Deferred], object] | None) -> Rendered:
        return render(spec, name, supply)

    def policy(self, spec: Any, environ: Mapping[str, str]) -> Policy:
        return Policy.of(spec, environ)

    def cluster_of(self, cr: Object) -> Object:
        return cr

    def services_of(self, cr: Object) -> list[str]:
        return [head_service_name(cr)]

    def rewritten(self, sent: Object, spec: Json) -> str | None:
        return rewritten(sent, spec, self.name)

    def snapshot(self, api: Client, name: str, declared: Json | None = None) -> Snapshot | None:
        """If the cluster is not as it was written, a dry run shows whether admission made it so."""
        if (snapshot := observe(api, name)) is None:
            return None
        check_annotations(snapshot.cr)
        wanted, live = cast(Declared, declared), snapshot.cr
        if declared and annotations_of(declared)[REVISION] != UNKNOWN and drift.unexplained(live, wanted):
            desired = kueue.keep_injected(desired_state(wanted, live), live)
            with contextlib.suppress(ApiError):
                return replace(snapshot, dry_run=api.try_apply(self.plural, dict(desired), FIELD_MANAGER))
        return snapshot

    def assumed(self, cr: Json) -> Snapshot:
        return Snapshot.assumed(cast(Declared, cr))

    def plan_if_settled(
        self, spec: Any, declared: Json, snapshot: Snapshot | None, past: Past
    ) -> Plan | None:
        wanted = cast(Declared, declared)
        if (
            snapshot is None
            or Checkpoint.of(snapshot.cr).is_unfinished
            or not drift.is_in_sync(wanted, snapshot)
        ):
            return None
        step = next_step(snapshot, self.policy(spec, {}), Checkpoint())
        if not step.done or drift.pods_to_stamp(snapshot, wanted):
            return None
        stale = [left_stale(group) for group in step.state.groups.values() if group.stale]
        return Plan(namespaced_name(declared), "same", [], warnings=stale)

    def decide(
        self,
        declared: Json,
        snapshot: Snapshot | None,
        policy: Policy,
        past: Past,
        replaced: Replacement | None,
    ) -> ClusterDecision:
        before = None if replaced else cast(Declared | None, past.last_applied)
        decision = decide(
            cast(Declared, declared), before, snapshot, policy, replaced.full_restart if replaced else None
        )
        if not decision.refusal and (at_risk := decision.plan.refusal(policy, certain=False)):
            warnings = [*decision.plan.warnings, f"The update may be refused: {at_risk}"]
            return replace(decision, plan=replace(decision.plan, warnings=warnings))
        return decision

    def trial_write(self, decision: ClusterDecision) -> Json | None:
        """Kueue allows some edits only while the cluster is suspended, as it will be by then."""
        write = decision.desired
        return write | {"spec": write["spec"] | {"suspend": True}} if write and decision.deactivate else write

    def prepare(self, context: ClusterContext) -> None:
        api, decision, guard = context.api, context.decision, context.guard
        if (observed := decision.observed) is None:
            return
        guard.permit(decision.write_stops, observed)
        if decision.checkpoint != Checkpoint.of(observed.cr):
            note_checkpoint(api, observed.cr, decision.checkpoint)
        stamp_pods(api, decision.stamps)
        if decision.deactivate:
            guard.permit(observed.own_pods, observed)
            api.patch("workloads", decision.deactivate["metadata"]["name"], {"spec": {"active": False}})
            _wait_for_kueue(context, observed.cr)
        if decision.checkpoint.rewrite:
            edit_cr(api, observed.cr, hand_over)

    def converge(self, context: ClusterContext, live: Json) -> tuple[None, str]:
        api, decision, declared = context.api, context.decision, cast(Declared, context.declared)
        if not context.writes:
            stamp_pods(api, decision.stamps)
        first = None if decision.replaces else decision.observed
        reconciler = Reconciler(api, declared, context.guard, first, context.report, time.monotonic())
        reconciler.begin(cast(Live, live), was_written=context.writes)
        step = reconciler.run(_hold(decision, first) if context.writes else Hold())
        return None, "; ".join(f"{group.name} {tally(group)}" for group in step.state.groups.values())

    def outputs(self, declared: Json, snapshot: Snapshot | None, pending: ClusterDecision | None) -> Json:
        addresses = summary.addresses(declared, declared["metadata"]["namespace"])
        return {
            "head_service": head_service_name(declared),
            **{f"{name}_address": address for name, address in addresses.items()},
            "auth_secret_name": summary.auth_secret_name(declared),
            "pod_selector": summary.pod_selector(declared),
            "ports": summary.ports(declared),
            "groups": summary.group_summaries(declared),
        }


def check_annotations(live: Live) -> None:
    for key in (CHECKPOINT, SURGE, drift.ADMITTED):
        with contextlib.suppress(ValueError):
            if isinstance(json.loads(annotations_of(live).get(key) or "{}"), dict):
                continue
        raise KubeRayError(
            f"the annotation {key} of the RayCluster {namespaced_name(live)} was edited by hand; remove it"
        )


def _hold(decision: ClusterDecision, first: Snapshot | None) -> Hold:
    desired = decision.desired or {}
    if first and by_recreate_strategy(first.cr, desired, certain=True):
        head = next((pod.uid for pod in first.pods if pod.group == HEAD), None)
        return Hold(10, head) if head else Hold()
    # Only an event shows that a feature gate is off, and pods that are current already would hide it.
    return Hold(2) if gates_needed(desired) else Hold()


def _wait_for_kueue(context: ClusterContext, cr: Live) -> None:
    status, progressed, timeout = (
        "reading the cluster",
        time.monotonic(),
        context.guard.policy.stop_timeout_seconds,
    )
    with ClusterWatch(context.api, cr) as watch:
        while time.monotonic() - progressed < timeout:
            context.report(status)
            if watch.wait(1) and (observed := watch.snapshot()):
                if (line := kueue.still_stopping(observed)) is None:
                    return
                if line != status:
                    status, progressed = line, time.monotonic()
    raise KubeRayError(f"no progress for {timeout} seconds (wait.timeout_seconds): {status}")
