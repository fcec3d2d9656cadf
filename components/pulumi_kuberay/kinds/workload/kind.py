"""What the flow needs to know of both a RayJob and a RayService. Neither has a rollout to pace."""

import time
from abc import abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from ...faults import KubeRayError
from ...k8s.client import Client
from ...manifest.normalise import normalise
from ...manifest.revision import REVISION
from ...objects import UNKNOWN, Json, Object, annotations_of, dig, uid_of
from ...observed.snapshot import Snapshot
from ...observed.work import Work
from ...plan import Policy, guard
from ...plan.managed_fields import hand_over
from ...plan.replacement import Replacement
from ...plan.successors import after_an_outage
from ...plan.transforms import refusal_of_transform, rewritten
from ...update.kind import Context, Kind, Past
from ...update.snapshots import read_custom
from ...update.writes import edit_custom
from .decide import WorkloadDecision, policy_of
from .progress import Deadline, WaitStatus
from .render import CLUSTER_FIELDS, cluster_of
from .snapshot import WorkloadSnapshot

WorkloadContext = Context[WorkloadSnapshot, WorkloadDecision]
Look = Callable[[Json], tuple[WorkloadSnapshot, WaitStatus]]
"""One round of the wait, from the object as it is now."""

_SECONDS_BETWEEN_READS = 1
# A pause of this many times the last read's length keeps a large cluster from loading the API server.
_REST_FACTOR = 5


class WorkloadKind(Kind[WorkloadSnapshot, WorkloadDecision]):
    secret_outputs = ("status",)  # KubeRay quotes a job's log and Serve's tracebacks there.

    @abstractmethod
    def read(self, api: Client, cr: Json, *, events: bool = False) -> WorkloadSnapshot: ...

    @abstractmethod
    def _decide(
        self,
        declared: Json,
        snapshot: WorkloadSnapshot | None,
        policy: Policy,
        past: Past,
        replaced: str | None,
    ) -> WorkloadDecision: ...

    @abstractmethod
    def _watching(self, context: WorkloadContext) -> AbstractContextManager[Look]: ...

    @abstractmethod
    def _work_of_others(self, snapshot: WorkloadSnapshot, cluster: Snapshot) -> Work | None:
        """What `when_busy` is about. The workload's own work is a matter for `update.allow`."""

    def policy(self, spec: Any, environ: Mapping[str, str]) -> Policy:
        return policy_of(spec, environ)

    def cluster_of(self, cr: Object) -> Json | None:
        return cluster_of(cr)

    def services_of(self, cr: Object) -> list[str]:
        return [f"{cr['metadata']['name']}-head-svc"] if cluster_of(cr) else []

    def rewritten(self, sent: Object, spec: Json) -> str | None:
        field = CLUSTER_FIELDS[self.name]
        if annotations_of(sent)[REVISION] == UNKNOWN:
            return None
        for key in sorted({*spec, *sent["spec"]} - {field}):
            if normalise({key: spec.get(key)}) != normalise({key: sent["spec"].get(key)}):
                return refusal_of_transform(f"spec.{key}", self.name)
        cluster = cluster_of(sent)
        return rewritten(cluster, dig(spec, field) or {}, self.name) if cluster else None

    def snapshot(self, api: Client, name: str, declared: Json | None = None) -> WorkloadSnapshot | None:
        cr = read_custom(api, self.plural, name)
        return self.read(api, cr) if cr else None

    def assumed(self, cr: Json) -> WorkloadSnapshot:
        return WorkloadSnapshot.assumed(cr)

    def decide(
        self,
        declared: Json,
        snapshot: WorkloadSnapshot | None,
        policy: Policy,
        past: Past,
        replaced: Replacement | None,
    ) -> WorkloadDecision:
        why = f"{replaced.note(self.name)}." if replaced else None
        decision = self._decide(declared, snapshot, policy, past, why)
        stopping = {change.group for change in decision.plan.changes if change.running}
        stops = guard.at_stake(pod for pod in (snapshot.pods if snapshot else ()) if pod.group in stopping)
        is_outage = decision.replaces or decision.stops_everything
        decision = replace(decision, stops=stops, stops_everything=is_outage and bool(stops))
        if is_outage and (successor := cluster_of(declared)):
            decision = replace(decision, successions=list(after_an_outage(successor, stops)))
        if snapshot and decision.is_certain:  # What is unknown is guarded once it is known.
            for cluster in snapshot.clusters.values():
                decision = _with_busy_guard(
                    decision, cluster, self._work_of_others(snapshot, cluster), policy
                )
        return decision

    def prepare(self, context: WorkloadContext) -> None:
        if context.snapshot and not context.decision.replaces:
            edit_custom(context.api, self.plural, context.snapshot.cr, hand_over)

    def converge(self, context: WorkloadContext, live: Json) -> tuple[WorkloadSnapshot, str]:
        with self._watching(context) as look:
            return self._wait(context, live, look)

    def _wait(self, context: WorkloadContext, live: Json, look: Look) -> tuple[WorkloadSnapshot, str]:
        deadline = Deadline(context.guard.policy.timeout_seconds, time.monotonic())
        while True:
            started = time.monotonic()
            snapshot, status = look(self._as_written(context, live))
            context.report("; ".join([*status.details[:1], status.status]))  # Pulumi cuts the end.
            if status.done:
                return snapshot, status.status
            if failure := deadline.failure(snapshot, status, time.monotonic()):
                raise KubeRayError(failure)
            time.sleep(min(max(_SECONDS_BETWEEN_READS, (time.monotonic() - started) * _REST_FACTOR), 10))

    def _as_written(self, context: WorkloadContext, written: Json) -> Json:
        """The very object that Pulumi wrote, in the revision that it wrote."""
        api, name = context.api, written["metadata"]["name"]
        cr = read_custom(api, self.plural, name)
        if cr is None or uid_of(cr) != uid_of(written):
            raise KubeRayError(
                f"the {self.name} {api.namespace}/{name} was deleted meanwhile; run `pulumi up --refresh`"
            )
        if annotations_of(cr).get(REVISION) != annotations_of(context.declared)[REVISION]:
            raise KubeRayError(
                f"someone else changed the {self.name} {name} meanwhile; run `pulumi up` again"
            )
        return cr


def _with_busy_guard(
    decision: WorkloadDecision, cluster: Snapshot, work: Work | None, policy: Policy
) -> WorkloadDecision:
    uids = {pod.uid for pod in cluster.pods}
    pods, plan = [pod for pod in decision.stops if pod.uid in uids], decision.plan
    if work and (named := work.describe(pods)):
        plan = replace(plan, notes=[*plan.notes, f"Other work is on the pods that stop: {named}"])
    refusal = decision.refusal or guard.busy_refusal(pods, work, policy)
    return replace(
        decision,
        plan=plan,
        refusal=refusal,
        waiting={**decision.waiting, **guard.waiting(pods, work, policy)},
    )
