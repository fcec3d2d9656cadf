"""The transforms and hooks of a RayService."""

from functools import cached_property

from ..k8s.client import Client
from ..kinds.service.converge import ServiceRollout
from ..kinds.service.decide import decide_service
from ..kinds.service.in_place import service_patch
from ..kinds.service.progress import pending_writes, reads_old_secret, service_wait_status
from ..kinds.service.render import serve_service_name
from ..kinds.service.spec import ServiceSpec
from ..kinds.workload.decide import WorkloadDecision
from ..kinds.workload.progress import WaitStatus
from ..kinds.workload.render import cluster_of
from ..kinds.workload.snapshot import WorkloadSnapshot
from ..manifest import summary
from ..objects import UNKNOWN, Json
from ..plan import Policy
from .owner_run import OwnerRun


class ServiceRun(OwnerRun[ServiceSpec]):
    @property
    def active_cluster(self) -> str | None:
        if self.is_changing and not (self._decision and self._decision.keeps_cluster):
            return UNKNOWN
        return self.observed.active_name if self.observed else None

    @property
    def auth_secret_name(self) -> str | None:
        """KubeRay names it after the cluster, unless it is the user's own."""
        cluster = (cluster_of(self._declared) or {}) | {"metadata": {"name": self.active_cluster or ""}}
        return summary.auth_secret_name(cluster) or None

    @property
    def _adopts(self) -> bool:
        return self._spec.adopt

    def _decide(
        self, observed: WorkloadSnapshot | None, policy: Policy, previous: Json | None, replaced: str | None
    ) -> WorkloadDecision:
        return decide_service(self._declared, observed, policy, previous=previous, replaced=replaced)

    @property
    def _is_settled(self) -> bool:
        if (observed := self.observed) is None or pending_writes(observed) or reads_old_secret(observed):
            return False
        return self._spec.wait is False or service_wait_status(observed, observed.applications).done

    def _prepare(self, api: Client, observed: WorkloadSnapshot, decision: WorkloadDecision) -> None:
        # Only the RayService as it is now tells which of the Service's labels were ours.
        if not decision.replaces and (
            patch := service_patch(observed.serve_service, self._declared, observed.cr)
        ):
            api.patch("services", serve_service_name(observed.cr), patch)

    @cached_property
    def _rollout(self) -> ServiceRollout:
        return ServiceRollout(self._policy)

    def _look(self, api: Client, cr: Json) -> tuple[WorkloadSnapshot, WaitStatus]:
        return self._rollout.look(api, cr)
