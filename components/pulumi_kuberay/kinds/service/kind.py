"""What the flow needs to know of a RayService."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from ...k8s.client import Client
from ...manifest import summary
from ...objects import UNKNOWN, Json, Object, dig, present
from ...observed.snapshot import Snapshot
from ...observed.work import Work
from ...plan import Plan, Policy
from ...plan.nodes import pools_that_go
from ...update.kind import Past
from ...update.preflight import Findings, Trial
from ..workload.decide import WorkloadDecision
from ..workload.kind import Look, WorkloadContext, WorkloadKind
from ..workload.masking import Mask
from ..workload.reading import read_snapshot, secrets_in_env
from ..workload.render import RenderedWorkload, Supply, cluster_of
from ..workload.snapshot import WorkloadSnapshot
from .converge import ServiceRollout
from .decide import decide_service
from .in_place import service_patch
from .ports import serve_port
from .progress import pending_writes, reads_old_secret, service_wait_status
from .render import render_service, serve_service_name, strategy_of
from .spec import ServiceSpec


def _check_old_pools_outlast_the_switch(trial: Trial, findings: Findings) -> None:
    going = pools_that_go(trial.old_cluster, trial.cluster, trial.pods)
    if going and trial.stops and not (trial.waits or trial.successions):
        findings.denial = (
            f"wait: false would have Pulumi delete the pool {min(going)} while its pods still take the "
            "requests. Remove it for this update"
        )


class ServiceKind(WorkloadKind):
    name, key, model = "RayService", "service", ServiceSpec
    checks = (_check_old_pools_outlast_the_switch,)

    def render(self, spec: object, name: str, supply: Supply | None) -> RenderedWorkload[ServiceSpec]:
        return render_service(spec, name, supply)

    def services_of(self, cr: Object) -> list[str]:
        return [*super().services_of(cr), serve_service_name(cr)]

    def read(self, api: Client, cr: Json, *, events: bool = False) -> WorkloadSnapshot:
        return read_snapshot(api, cr, serve_service_name(cr), events=events)

    def plan_if_settled(
        self, spec: Any, declared: Json, snapshot: WorkloadSnapshot | None, past: Past
    ) -> Plan | None:
        if snapshot is None or pending_writes(snapshot) or reads_old_secret(snapshot):
            return None
        # Just after a write, the operator shows the old statuses, so only a wait can call that write green.
        if past.rollout.get("generation") not in (None, dig(past.object, "metadata", "generation")):
            return None
        decision = self._decide(declared, snapshot, self.policy(spec, {}), past, None)
        is_green = spec.wait is False or service_wait_status(snapshot, snapshot.applications).done
        return decision.plan if is_green and decision.is_written else None

    def _decide(
        self,
        declared: Json,
        snapshot: WorkloadSnapshot | None,
        policy: Policy,
        past: Past,
        replaced: str | None,
    ) -> WorkloadDecision:
        decision = decide_service(declared, snapshot, policy, previous=past.last_applied, replaced=replaced)
        is_outage = strategy_of(declared) == "None" and not decision.keeps_cluster
        return replace(decision, stops_everything=is_outage and decision.plan.cluster != "suspend")

    def _work_of_others(self, snapshot: WorkloadSnapshot, cluster: Snapshot) -> Work | None:
        return cluster.work.apart_from_serve() if cluster.work else None

    def prepare(self, context: WorkloadContext) -> None:
        # Only the RayService as it is now tells which of the Service's labels were ours.
        if (old := context.snapshot) and (
            patch := service_patch(old.serve_service, context.declared, old.cr)
        ):
            context.api.patch("services", serve_service_name(old.cr), patch)
        super().prepare(context)

    @contextmanager
    def _watching(self, context: WorkloadContext) -> Iterator[Look]:
        mask = Mask([*context.secrets, *secrets_in_env(context.api, cluster_of(context.declared) or {})])
        yield partial(ServiceRollout(context.guard.policy, mask).look, context.api)

    def record(self, declared: Json, written: Json) -> Json:
        return present(generation=written.get("generation"))

    def outputs(
        self, declared: Json, snapshot: WorkloadSnapshot | None, pending: WorkloadDecision | None
    ) -> Json:
        cluster, namespace = cluster_of(declared) or {}, declared["metadata"]["namespace"]
        is_known = pending is None or (pending.keeps_cluster and snapshot and snapshot.uid)
        active = (snapshot.active_name if snapshot else None) if is_known else UNKNOWN
        service = serve_service_name(declared)
        return {
            "serve_service": service,
            "serve_address": f"http://{service}.{namespace}.svc.cluster.local:{serve_port(declared)}",
            "dashboard_address": summary.addresses(cluster, namespace)["dashboard"],
            "active_cluster": active,
            # KubeRay names it after the cluster, unless it is the user's own.
            "auth_secret_name": summary.auth_secret_name(cluster | {"metadata": {"name": active or ""}})
            or None,
        }
