"""Follows a RayJob, and removes one that is to run again."""

import contextlib
import time

from ...faults import KubeRayError
from ...k8s.client import Client
from ...k8s.informer import Source
from ...objects import Json, uid_of
from ...update.kind import Report
from ..workload.progress import WaitStatus
from ..workload.reading import read_snapshot
from ..workload.snapshot import WorkloadSnapshot
from .progress import Until, job_wait_status
from .render import DEFAULT_MODE


def look_at_job(api: Client, cr: Json, until: Until = "succeeded") -> tuple[WorkloadSnapshot, WaitStatus]:
    observed = WorkloadSnapshot(cr)
    # A job may run for days, and its own status then says all that matters.
    if not (observed.has_ended or observed.status.get("jobStatus") == "RUNNING"):
        observed = read_snapshot(api, cr, events=True)
    has_failed = observed.has_ended and not observed.has_succeeded
    return observed, job_wait_status(observed, until, _submitters_log(api, cr) if has_failed else "")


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


def _submitters_log(api: Client, cr: Json) -> str:
    """It only explains, so a log that cannot be read is no further failure."""
    if cr["spec"].get("submissionMode", DEFAULT_MODE) == DEFAULT_MODE:
        with contextlib.suppress(KubeRayError):
            pods = Source("pods", {"labelSelector": f"job-name={cr['metadata']['name']}"}).items(api)
            if last := max(pods, key=lambda pod: pod["metadata"]["creationTimestamp"], default=None):
                return api.log(last["metadata"]["name"], last["spec"]["containers"][0]["name"])
    return ""
