"""Follows a RayJob and its log, and removes one that is to run again."""

import contextlib
import time
from collections.abc import Callable
from dataclasses import replace

from ...faults import KubeRayError
from ...k8s.client import Client
from ...objects import Json, dig, uid_of
from ...observed.pods import read_pod
from ...update.kind import Report
from ...update.snapshots import read_custom
from ..workload.masking import Mask
from ..workload.progress import WaitStatus, quoted
from ..workload.reading import read_snapshot
from ..workload.snapshot import WorkloadSnapshot
from .log import JobLog, submitter_pod
from .progress import Until, job_wait_status
from .render import selected_cluster

_LINES_KEPT, _LINES_OF_A_SUCCESS = 40, 20
# Without a terminal, each new line of progress is printed.
_SECONDS_BETWEEN_LAST_LINES = 5


def read_job(api: Client, cr: Json, *, events: bool = False) -> WorkloadSnapshot:
    return _with_selected_cluster(api, read_snapshot(api, cr, events=events))


def look_at_job(api: Client, cr: Json) -> WorkloadSnapshot:
    """A job may run for days, and its own status then says nearly all that matters."""
    observed = WorkloadSnapshot(cr)
    if observed.has_ended or observed.status.get("jobStatus") == "RUNNING":
        return _with_selected_cluster(api, observed)
    observed = read_job(api, cr, events=True)
    if observed.is_running and (pod := submitter_pod(api, cr)) and dig(pod, "status", "phase") == "Pending":
        return replace(observed, submitter=read_pod(pod).not_ready)
    return observed


def _with_selected_cluster(api: Client, observed: WorkloadSnapshot) -> WorkloadSnapshot:
    """KubeRay goes on calling a job running when the cluster that it selected has gone."""
    if not (observed.is_running and (name := selected_cluster(observed.cr))):
        return observed
    cluster = read_custom(api, "rayclusters", name)
    is_lost = cluster is None or dig(cluster, "status", "state") == "suspended"
    return replace(observed, has_lost_cluster=is_lost)


class JobWatch:
    """One wait for a job. The log only explains, so one that cannot be read is no further failure."""

    def __init__(
        self,
        api: Client,
        until: Until,
        mask: Mask,
        show: Callable[[str], None] | None,
        *,
        may_send_token: bool,
    ) -> None:
        """`show` gets the end of the log of a job that succeeds."""
        self._api, self._until, self._mask, self._show = api, until, mask, show
        self._may_send_token = may_send_token
        self._log: JobLog | None = None
        self._last_line: list[str] = []
        self._last_line_at = -float(_SECONDS_BETWEEN_LAST_LINES)

    def look(self, cr: Json) -> tuple[WorkloadSnapshot, WaitStatus]:
        observed = look_at_job(self._api, cr)
        status = job_wait_status(observed, self._until)
        may_write = observed.is_running or observed.is_about_to_run
        if observed.has_succeeded and self._show and self._until != "created":
            if lines := quoted(self._mask(self._ending(observed)))[-_LINES_OF_A_SUCCESS:]:
                self._show("\n  ".join(["The end of the job's log:", *lines]))
        elif observed.has_ended and status.failed:
            log = self._ending(observed)
            masked = observed.status | {"message": self._mask(observed.status.get("message", ""))}
            status = job_wait_status(
                replace(observed, cr=cr | {"status": masked}), self._until, self._mask(log)
            )
        elif may_write and not status.done and (log_so_far := self._log_of(observed, follow=True)):
            status = replace(status, details=[*self._recent_line(log_so_far), *status.details])
        return observed, status

    def close(self) -> None:
        if self._log:
            self._log.stop()

    def _log_of(self, observed: WorkloadSnapshot, *, follow: bool) -> JobLog | None:
        if observed.status.get("jobId") and not (self._log and self._log.is_of(observed.cr)):
            self.close()
            self._log = JobLog(
                self._api, observed.cr, self._mask, tail=_LINES_KEPT, may_send_token=self._may_send_token
            )
            if follow:
                self._log.follow()
        return self._log

    def _ending(self, observed: WorkloadSnapshot) -> str:
        if (log := self._log_of(observed, follow=False)) is None:
            return ""
        with contextlib.suppress(KubeRayError):
            log.finish()
        return "\n".join(log.lines.copy())

    def _recent_line(self, log: JobLog) -> list[str]:
        if time.monotonic() - self._last_line_at >= _SECONDS_BETWEEN_LAST_LINES:
            self._last_line = quoted(self._mask("\n".join(log.lines.copy())))[-1:]
            self._last_line_at = time.monotonic() if self._last_line else self._last_line_at
        return self._last_line


def delete_job(api: Client, job: Json, report: Report, timeout_seconds: int) -> None:
    """Return once its name is free. The operator stops the job first."""
    name, uid, deadline = job["metadata"]["name"], uid_of(job), time.monotonic() + timeout_seconds
    api.delete("rayjobs", name, uid)
    while uid_of(api.get("rayjobs", name) or {}) == uid:
        if time.monotonic() > deadline:
            raise KubeRayError(
                f"the old RayJob {name} does not go; check that the KubeRay operator is running"
            )
        report("waiting for the old RayJob to go")
        time.sleep(1)
