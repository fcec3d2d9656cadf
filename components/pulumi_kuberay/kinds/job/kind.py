"""What the flow needs to know of a RayJob."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from ...k8s.client import Client
from ...objects import UNKNOWN, Json, namespaced_name, uid_of
from ...observed.snapshot import Snapshot
from ...observed.work import Work
from ...plan import Plan, Policy
from ...update.kind import Past
from ...update.preflight import Findings, Trial
from ..workload.decide import WorkloadDecision
from ..workload.kind import Look, WorkloadContext, WorkloadKind
from ..workload.masking import Mask
from ..workload.render import RenderedWorkload, Supply
from ..workload.snapshot import WorkloadSnapshot
from .converge import JobWatch, delete_job, read_job
from .decide import History, decide_job, run_of, what_runs
from .progress import Until, job_wait_status
from .render import has_submitter_pod, render_job, selected_cluster
from .spec import JobSpec, JobWait
from .submitter import not_inherited


def _check_selected_cluster(trial: Trial, findings: Findings) -> None:
    name, is_new = selected_cluster(trial.declared), trial.live is None
    if not (name and trial.write) or name == UNKNOWN:
        return
    # At preview, the same update may be about to make it.
    if not trial.is_preview and not trial.api.exists("rayclusters", name):
        findings.denial = (
            f"on_cluster: there is no RayCluster {trial.api.namespace}/{name}. Correct the name, "
            "or pass the component that makes it"
        )
    cluster = trial.api.get("rayclusters", name) if is_new and has_submitter_pod(trial.declared) else None
    if cluster and (lacking := not_inherited(cluster, trial.declared)):
        findings.warnings.append(
            f"The head of {name} has {', '.join(lacking)}, which the submitter's pod does not inherit with "
            "on_cluster, so that pod may never start. Write them under submitter, or use HTTPMode."
        )


class JobKind(WorkloadKind):
    name, key, model = "RayJob", "job", JobSpec
    runs_once = True
    checks = (_check_selected_cluster,)

    def render(self, spec: object, name: str, supply: Supply | None) -> RenderedWorkload[JobSpec]:
        return render_job(spec, name, supply)

    def read(self, api: Client, cr: Json, *, events: bool = False) -> WorkloadSnapshot:
        return read_job(api, cr, events=events)

    def assumed(self, cr: Json) -> WorkloadSnapshot:
        """A RayJob that the state has, and has not seen end, may be running. Or it has left its cluster."""
        if uid_of(cr) and not WorkloadSnapshot(cr).has_ended:
            return replace(super().assumed(cr), cr=cr | {"status": {"jobDeploymentStatus": "Running"}})
        return super().assumed(cr)

    def plan_if_settled(
        self, spec: Any, declared: Json, snapshot: WorkloadSnapshot | None, past: Past
    ) -> Plan | None:
        decision = self._decide(declared, snapshot, self.policy(spec, {}), past, None)
        is_over = snapshot is None or job_wait_status(snapshot, _until(spec)).done
        return decision.plan if is_over and not (decision.write or decision.refusal) else None

    def _decide(
        self,
        declared: Json,
        snapshot: WorkloadSnapshot | None,
        policy: Policy,
        past: Past,
        replaced: str | None,
    ) -> WorkloadDecision:
        history = history_of(declared, past)
        return decide_job(
            declared,
            snapshot,
            policy,
            previous=past.last_applied,
            history=history,
            replaced=replaced,
            now=datetime.now(UTC),
        )

    def _work_of_others(self, snapshot: WorkloadSnapshot, cluster: Snapshot) -> Work | None:
        """Until the job has ended, all that runs on its own cluster counts as the job."""
        is_assumed = not snapshot.status.get("rayClusterName")
        return cluster.work if snapshot.has_ended or is_assumed else None

    def prepare(self, context: WorkloadContext) -> None:
        super().prepare(context)
        if context.snapshot and context.decision.replaces:
            # Pulumi has deleted it already, unless a killed run left it unrecorded.
            delete_job(
                context.api, context.snapshot.cr, context.report, context.guard.policy.stop_timeout_seconds
            )

    @contextmanager
    def _watching(self, context: WorkloadContext) -> Iterator[Look]:
        is_old_news = context.snapshot and context.snapshot.has_succeeded and not context.decision.replaces
        watch = JobWatch(
            context.api,
            _until(context.spec),
            Mask(context.secrets),
            None if is_old_news else context.info,
            may_send_token=context.guard.policy.asks_for_ray,
        )
        with closing(watch):
            yield watch.look

    def outputs(
        self, declared: Json, snapshot: WorkloadSnapshot | None, pending: WorkloadDecision | None
    ) -> Json:
        status = snapshot.status if snapshot else {}
        known = {"job_id": status.get("jobId") or None, "cluster_name": status.get("rayClusterName") or None}
        is_final = pending is None or (
            snapshot and snapshot.has_succeeded and snapshot.uid and not pending.replaces
        )
        return known if is_final else dict.fromkeys(known, UNKNOWN)

    def repeats(self, old: Json, declared: Json) -> bool:
        return what_runs(old) == what_runs(declared)

    def record(self, declared: Json, written: Json) -> Json:
        return {"job": namespaced_name(declared), "run": run_of(declared)}


def history_of(declared: Json, past: Past) -> History:
    """The RayJob's own record is the newest, until a refresh drops it. Then the Stashes have to tell."""
    started, green = (
        each if each.get("job") == namespaced_name(declared) else {} for each in (past.started, past.rollout)
    )
    if past.object:
        started = {"run": run_of(past.object), "uid": uid_of(past.object)}
    history = History(started.get("run") or green.get("run"))
    is_awaited = green.get("run") == history.started and started.get("uid") in (None, green.get("uid"))
    return replace(history, awaited=history.started) if is_awaited else history


def _until(spec: JobSpec) -> Until:
    return spec.wait.until if isinstance(spec.wait, JobWait) else "succeeded" if spec.wait else "created"
