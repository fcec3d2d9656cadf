"""Sees an update of a RayService through: does what KubeRay leaves undone, and waits for Serve."""

import time
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from ...faults import KubeRayError
from ...k8s.client import ApiError, Client
from ...objects import Json, Object, uid_of
from ...observed.snapshot import Snapshot
from ...plan import guard
from ...plan.policy import Policy
from ...ray.dashboard import Dashboard
from ...ray.head import Head
from ..workload.decide import forbidden, old_cluster
from ..workload.masking import Mask
from ..workload.progress import WaitStatus
from ..workload.reading import read_snapshot
from ..workload.snapshot import WorkloadSnapshot
from .progress import PendingWrites, is_observed, pending_writes, reads_old_secret, service_wait_status
from .render import serve_service_name

_SECONDS_FOR_SERVE = 10
# Where Serve cannot be asked, the operator's copy of its statuses is believed after several of its rounds.
_SECONDS_TO_BELIEVE_THE_OPERATOR = 15


class ServiceRollout:
    def __init__(self, policy: Policy, mask: Mask) -> None:
        self._policy, self._mask = policy, mask
        self._has_cancelled = False
        self._observed_since: float | None = None

    def look(self, api: Client, cr: Json) -> tuple[WorkloadSnapshot, WaitStatus]:
        observed = read_snapshot(api, cr, serve_service_name(cr), events=True)
        todo = pending_writes(observed)
        if self._has_cancelled:  # If KubeRay starts over, it has a reason of its own, such as a new CRD.
            todo = replace(todo, cancels_upgrade=False)
        if todo:
            try:
                self._do(api, todo, observed)
            except ApiError as error:
                if error.status not in (404, 409):  # Someone was quicker, so look again.
                    raise
            return observed, WaitStatus("updating what KubeRay leaves as it is")
        if not self._policy.wait and not reads_old_secret(observed):
            return observed, WaitStatus("written", done=True)
        wait_status = service_wait_status(observed, observed.applications, self._mask)
        if wait_status.done or wait_status.failed:
            # Just after an edit, the operator shows the new generation beside the old statuses.
            wait_status = service_wait_status(observed, self._confirmed(api, observed), self._mask)
        return observed, wait_status

    def _confirmed(self, api: Client, observed: WorkloadSnapshot) -> Mapping[str, Json] | None:
        cluster = observed.pending or observed.active
        if cluster is None or not is_observed(observed):
            return None
        try:
            return read_applications(api, cluster)
        except (KubeRayError, OSError):
            self._observed_since = self._observed_since or time.monotonic()
            has_settled = time.monotonic() - self._observed_since >= _SECONDS_TO_BELIEVE_THE_OPERATOR
            return observed.applications if has_settled else None

    def _do(self, api: Client, todo: PendingWrites, observed: WorkloadSnapshot) -> None:
        active = observed.active
        if todo.cancels_upgrade:
            # The version makes this fail if the pending cluster has taken over meanwhile.
            patch = {"metadata": _version(observed.cr), "status": {"pendingServiceStatus": None}}
            api.patch("rayservices", observed.cr["metadata"]["name"], patch, "status")
            self._has_cancelled = True
            if observed.pending:
                _delete(api, observed.pending)
        if todo.stops_active and active:
            _raise(forbidden(old_cluster(active), self._policy, is_outage=True))
            _delete(api, active)
        if todo.groups and todo.cluster:
            _raise(guard.refusal(todo.excess, None, self._policy))
            patch = {"metadata": _version(todo.cluster.cr), "spec": {"workerGroupSpecs": todo.groups}}
            api.patch("rayclusters", todo.cluster.cr["metadata"]["name"], patch)
        if todo.service_patch:
            api.patch("services", serve_service_name(observed.cr), todo.service_patch)


def _delete(api: Client, cluster: Snapshot) -> None:
    api.delete("rayclusters", cluster.cr["metadata"]["name"], uid_of(cluster.cr))


def read_applications(api: Client, cluster: Snapshot) -> dict[str, Json]:
    """Serve's own statuses, in the form in which the operator copies them."""
    if (head := Head.running_in(api, cluster)) is None:
        raise KubeRayError("the head is not running")
    dashboard = Dashboard(partial(head.dial, head.dashboard_port, _SECONDS_FOR_SERVE), head.token())
    return {
        name: {**application, "serveDeploymentStatuses": application.get("deployments")}
        for name, application in dashboard.serve_applications().items()
    }


def _version(resource: Object) -> Json:
    return {"resourceVersion": resource["metadata"]["resourceVersion"]}


def _raise(refused: str | None) -> None:
    if refused:
        raise KubeRayError(refused)
