"""The transforms and hooks of a RayJob."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property

from pulumi import ResourceHookArgs, ResourceTransformArgs, ResourceTransformResult

from ..faults import KubeRayError
from ..k8s.client import Client
from ..kinds.job.converge import delete_job, look_at_job
from ..kinds.job.decide import History, decide_job, run_of, unseen_refusal
from ..kinds.job.progress import Until, job_wait_status
from ..kinds.job.render import selected_cluster
from ..kinds.job.spec import JobSpec, JobWait
from ..kinds.workload.decide import WorkloadDecision
from ..kinds.workload.progress import WaitStatus
from ..kinds.workload.snapshot import WorkloadSnapshot
from ..objects import UNKNOWN, Json, dig, namespaced_name
from ..plan import Policy
from .engine import Progress
from .inputs import for_engine
from .origin import Origin
from .owner_run import OwnerRun
from .provider import Route
from .run import Start
from .state import recorded_jobs, resource_name_of


def remembered(
    records: Mapping[str, Json], urn: str, role: str, job: str, others: Collection[str]
) -> tuple[str, Json]:
    """What a component's Stash says of a job, and the URN that the component had then.

    An alias may have yet to move the Stash from an older URN. But `others`, the names of the program's
    other RayJobs, have Stashes of their own, for what may be the same name on another Kubernetes cluster.
    """
    found = {
        each.replace("$pulumi:index:Stash::", "::").removesuffix(f"-{role}"): outputs["input"]
        for each, outputs in records.items()
        if each.endswith(f"-{role}") and dig(outputs, "input", "job") == job
    }
    if urn not in found:
        urn = next((each for each in found if resource_name_of(each) not in others), urn)
    return urn, found.get(urn, {})


class JobRun(OwnerRun[JobSpec]):
    """Two Stashes remember a run once its RayJob has gone: one that it was made, and the rollout's."""

    def __init__(self, start: Start, spec: JobSpec) -> None:
        super().__init__(start, spec)
        # The state is read here, in a thread, and only if the live object cannot tell.
        is_missing = self._api is not None and self._live is None
        self._records = recorded_jobs() if is_missing else {}

    def _stash_input(self, role: str) -> tuple[str, Json]:
        me = self._start.member
        others = {m.resource_name for m in self._start.program.members if m is not me and m.kind == me.kind}
        return remembered(self._records or {}, self._urn, role, namespaced_name(self._declared), others)

    @cached_property
    def _history(self) -> History:
        def run_in(role: str) -> str | None:
            _, record = self._stash_input(role)
            return None if self._now.route.replaces(Route.parse(record.get("route"))) else record.get("run")

        return History(run_in("started"), run_in("rollout"))

    @property
    def has_gone(self) -> bool:
        """This run was made, and its RayJob has been deleted since."""
        return run_of(self._declared) in (self._history.started, self._history.awaited)

    @property
    def _until(self) -> Until:
        wait = self._spec.wait
        return wait.until if isinstance(wait, JobWait) else "succeeded" if wait else "created"

    @property
    def status(self) -> Json:
        """The job's id and its cluster, under the names of the outputs."""
        if self.has_gone:
            records, (former_urn, _) = self._records or {}, self._stash_input("rollout")
            return records.get(self._urn) or records.get(former_urn, {})
        status = self.observed.status if self.observed else {}
        known = {"job_id": status.get("jobId"), "cluster_name": status.get("rayClusterName")}
        is_over = self.observed and self.observed.has_succeeded and not self._at_first_sight.replaces
        return dict.fromkeys(known, UNKNOWN) if self.is_changing and not is_over else known

    def _decide(
        self, observed: WorkloadSnapshot | None, policy: Policy, previous: Json | None, replaced: str | None
    ) -> WorkloadDecision:
        history = self._history
        if self._records is None and previous:  # Without the state, what was declared may have run.
            history = History(started=run_of(previous))
        return decide_job(
            self._declared,
            observed,
            policy,
            previous=previous,
            history=history,
            replaced=replaced,
            now=datetime.now(UTC),
        )

    def _decide_from(self, origin: Origin, observed: WorkloadSnapshot | None) -> WorkloadDecision:
        decision, old = super()._decide_from(origin, observed), origin.predecessor
        if old is None or old.is_within_reach or not old.why.certain:
            return decision
        return replace(decision, refusal=decision.refusal or unseen_refusal(old.object, self._policy))

    def _open_gate(self, args: ResourceHookArgs) -> None:
        # Pulumi is about to drop the RayJob from its state, and would delete one that we only fail to see.
        if self.has_gone and (doubt := self._connection.doubt):
            raise KubeRayError(f"the RayJob {namespaced_name(self._declared)} seems to have gone. {doubt}")
        super()._open_gate(args)

    def _needs_write(self) -> bool:
        return not self.has_gone and super()._needs_write()

    @property
    def _is_settled(self) -> bool:
        if self.observed is None:
            return self._at_first_sight.refusal is None and not self._connection.doubt
        return job_wait_status(self.observed, self._until).done

    def _obstacle(self, api: Client) -> str | None:
        name = selected_cluster(self._declared)
        if name and not self._is_preview and not api.exists("rayclusters", name):
            return (
                f"on_cluster: there is no RayCluster {api.namespace}/{name}. Correct the name, "
                "or pass the component that makes it"
            )
        return super()._obstacle(api)

    def _prepare(self, api: Client, observed: WorkloadSnapshot, decision: WorkloadDecision) -> None:
        if decision.replaces:  # Pulumi has deleted it already, unless a killed run left it unrecorded.
            delete_job(api, observed.cr, Progress(self._urn), self._policy.stop_timeout_seconds)

    def _look(self, api: Client, cr: Json) -> tuple[WorkloadSnapshot, WaitStatus]:
        return look_at_job(api, cr, self._until)

    @property
    def _record(self) -> Json:
        record: Json = for_engine(
            {
                "job": namespaced_name(self._declared),
                "run": run_of(self._declared),
                "route": str(self._now.route),
            }
        )
        return record

    def started_input(self, args: ResourceTransformArgs) -> ResourceTransformResult:
        if not self._writes or self._late_error:
            args.opts.ignore_changes = ["input"]
        return ResourceTransformResult({"input": self._record}, args.opts)

    def rollout_input(self, args: ResourceTransformArgs) -> ResourceTransformResult:
        result = self._stash(args, {}, runs_hook=False) if self.has_gone else super().rollout_input(args)
        return ResourceTransformResult({"input": {**dig(result.props, "input"), **self._record}}, result.opts)

    def _roll_out(self, args: ResourceHookArgs) -> None:
        if not self.has_gone:
            super()._roll_out(args)
