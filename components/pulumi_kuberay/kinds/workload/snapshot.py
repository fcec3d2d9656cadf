"""What was read of a RayJob or a RayService at one moment."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import cast

from ...manifest import kueue
from ...manifest.types import Declared, Live
from ...objects import Json, dig, uid_of
from ...observed.pods import NotReady, Pod
from ...observed.snapshot import Snapshot
from ...observed.work import Work
from .render import cluster_of


@dataclass(frozen=True)
class WorkloadSnapshot:
    cr: Json
    clusters: Mapping[str, Snapshot] = field(default_factory=dict)
    """The RayClusters that it owns, by name."""
    serve_service: Json | None = None
    workloads: Sequence[Json] = ()
    events: Sequence[Json] = ()
    has_lost_cluster: bool = False
    """The cluster that a job selected has gone or stopped under it, which its status never shows."""
    submitter: NotReady | None = None
    """Why the pod that is to submit a job has not started, which its status does not show either."""

    @classmethod
    def assumed(cls, cr: Json) -> "WorkloadSnapshot":
        """A job that has succeeded, or a service that runs as declared, for a plan made without access."""
        name, cluster = cr["metadata"]["name"], cluster_of(cr)
        has_gone = cr["spec"].get("shutdownAfterJobFinishes") or cr["spec"].get("suspend")
        status: Json = {"activeServiceStatus": {"rayClusterName": name}}
        if cr["kind"] == "RayJob" and cr["spec"].get("suspend") and not uid_of(cr):
            status = {"jobDeploymentStatus": "Suspended"}
        elif cr["kind"] == "RayJob":
            status = {"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED", "rayClusterName": name}
        return cls(
            cr | {"status": status},
            {name: Snapshot.assumed(cast(Declared, cluster))} if cluster and not has_gone else {},
        )

    @property
    def uid(self) -> str | None:
        return uid_of(self.cr)

    @property
    def status(self) -> Json:
        return self.cr.get("status") or {}

    @property
    def pods(self) -> list[Pod]:
        return [pod for cluster in self.clusters.values() for pod in cluster.own_pods]

    @property
    def own_pods(self) -> list[Pod]:
        return self.pods

    def with_work(self, read: Callable[[Snapshot], Work]) -> "WorkloadSnapshot":
        return replace(self, clusters={name: each.with_work(read) for name, each in self.clusters.items()})

    @property
    def reports(self) -> Snapshot:
        """What the operator and Kueue say of the object, in the form that they take for a RayCluster."""
        return Snapshot(cast(Live, self.cr), workloads=self.workloads, events=self.events)

    # A RayJob

    @property
    def stage(self) -> str:
        return str(self.status.get("jobDeploymentStatus") or "New")

    @property
    def has_succeeded(self) -> bool:
        """A job that was stopped is `Complete` too."""
        return (self.stage, self.status.get("jobStatus")) == ("Complete", "SUCCEEDED")

    @property
    def has_ended(self) -> bool:
        return self.stage in ("Complete", "Failed", "ValidationFailed")

    @property
    def is_running(self) -> bool:
        """The job has been submitted, or is about to be."""
        return self.stage == "Running" and not self.has_lost_cluster

    @property
    def is_about_to_run(self) -> bool:
        """Its pods run, so the job is submitted as soon as they are ready."""
        return self.stage == "Initializing" and bool(self.pods) and all(pod.running for pod in self.pods)

    @property
    def is_suspended(self) -> bool:
        """By a person. A job with a queue is suspended while it waits for its turn."""
        is_asked = bool(self.cr["spec"].get("suspend")) and not kueue.queue_of(self.cr)
        return is_asked and self.stage == "Suspended"

    # A RayService

    @property
    def active_name(self) -> str | None:
        return dig(self.status, "activeServiceStatus", "rayClusterName") or None

    @property
    def pending_name(self) -> str | None:
        return dig(self.status, "pendingServiceStatus", "rayClusterName") or None

    @property
    def active(self) -> Snapshot | None:
        return self.clusters.get(self.active_name or "")

    @property
    def pending(self) -> Snapshot | None:
        return self.clusters.get(self.pending_name or "")

    @property
    def applications(self) -> Json:
        """Serve's applications on the cluster that the operator is deploying to, as it last saw them."""
        side = "pendingServiceStatus" if self.pending_name else "activeServiceStatus"
        return dig(self.status, side, "applicationStatuses") or {}

    @property
    def current_cluster(self) -> Snapshot | None:
        """The cluster that runs the job or takes the requests, or else the one that is going to."""
        return self.clusters.get(self.status.get("rayClusterName", "")) or self.active or self.pending
