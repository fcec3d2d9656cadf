"""Looks at a live RayJob or RayService from outside any stack."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from ..faults import KubeRayError
from ..k8s.client import Client, ForbiddenError, NotServedError
from ..objects import Json, namespaced_name
from ..observed.snapshot import Snapshot
from ..observed.status import ClusterStatus, status_of
from ..ray.work import read_work
from ..spec import HEAD
from ..update.snapshots import observe, read_custom
from .cluster.status import SECONDS_BETWEEN_READS, SECONDS_FOR_RAY, Inspector, client_like_kubectl
from .importer import ImportedWorkload, import_workload
from .job.progress import job_wait_status
from .job.render import selected_cluster
from .registry import CLUSTER, JOB, KINDS, SERVICE, AnyKind
from .service.progress import service_wait_status
from .workload.kind import WorkloadKind
from .workload.snapshot import WorkloadSnapshot

State = Literal["pending", "running", "succeeded", "ready", "suspended", "failed"]


@dataclass(frozen=True)
class WorkloadStatus:
    name: str
    kind: str
    state: State
    why: str
    clusters: Sequence[ClusterStatus]

    def to_json(self) -> Json:
        return vars(self) | {"clusters": [cluster.to_json() for cluster in self.clusters]}

    def __str__(self) -> str:
        return "\n\n".join([f"{self.kind} {self.name}: {self.why}", *map(str, self.clusters)])


def inspect(
    name: str, namespace: str | None, kubeconfig: str | None, context: str | None, key: str | None = None
) -> "Inspector | WorkloadInspector":
    """The object of this name. Without the `key` of a kind, a cluster comes first, then a job."""
    api = client_like_kubectl(namespace, kubeconfig, context)
    kinds = [kind for kind in KINDS.values() if key in (None, kind.key)]
    kind = kinds[0] if key else next((kind for kind in kinds if _has(api, kind, name)), CLUSTER)
    return WorkloadInspector(api, kind, name) if isinstance(kind, WorkloadKind) else Inspector(api, name)


def _has(api: Client, kind: AnyKind, name: str) -> bool:
    try:
        return api.exists(kind.plural, name)
    except (ForbiddenError, NotServedError):
        return False


class WorkloadInspector:
    def __init__(self, api: Client, kind: WorkloadKind, name: str) -> None:
        self.api, self._kind, self._name = api, kind, name
        self.workload = self._observe()

    def _observe(self) -> WorkloadSnapshot:
        if (cr := read_custom(self.api, self._kind.plural, self._name)) is None:
            where = f"{self.api.namespace}/{self._name} at {self.api.server}"
            raise KubeRayError(f"there is no {self._kind.name} {where}")
        return self._kind.read(self.api, cr, events=True)

    @property
    def observed(self) -> Snapshot:
        """The cluster that runs the job, or takes the requests."""
        if cluster := self.workload.current_cluster or self._selected():
            return cluster
        raise KubeRayError(f"the {self._kind.name} {namespaced_name(self.workload.cr)} has no cluster now")

    def _selected(self) -> Snapshot | None:
        name = selected_cluster(self.workload.cr)
        return observe(self.api, name, events=True) if name else None

    def status(self, *, work: bool = False) -> WorkloadStatus:
        workload = self.workload
        if self._kind is SERVICE:
            wait_status = service_wait_status(workload, workload.applications)
        else:
            wait_status = job_wait_status(workload)
        clusters = [
            status_of(each, read_work(self.api, each, seconds=SECONDS_FOR_RAY) if work else None)
            for each in filter(None, [*workload.clusters.values(), self._selected()])
        ]
        state: State = "pending"
        if workload.is_suspended:
            state = "suspended"
        elif wait_status.failed:
            state = "failed"
        elif wait_status.done:
            state = (
                "suspended"
                if workload.cr["spec"].get("suspend")
                else "succeeded"
                if self._kind is JOB
                else "ready"
            )
        elif wait_status.delay_seconds or not wait_status.has_deadline:
            state = "running" if self._kind is JOB else "ready"
        return WorkloadStatus(
            namespaced_name(workload.cr), self._kind.name, state, str(wait_status), clusters
        )

    def statuses(self, *, work: bool = False) -> Iterator[WorkloadStatus]:
        """The status now, and then each time that it has changed."""
        last = None
        while True:
            if (status := self.status(work=work)) != last:
                yield (last := status)
            time.sleep(SECONDS_BETWEEN_READS)
            self.workload = self._observe()

    def imported(self) -> ImportedWorkload:
        version = next((pod.operator_version for pod in self.workload.pods if pod.group == HEAD), None)
        return import_workload(
            self.workload.cr, kuberay=version, workload=next(iter(self.workload.workloads), None)
        )
