"""The `logs` command."""

import time
from argparse import Namespace
from typing import TYPE_CHECKING

from ..faults import KubeRayError
from ..kinds.workload.masking import Mask
from ..kinds.workload.progress import as_text_line
from ..kinds.workload.snapshot import WorkloadSnapshot
from ..objects import namespaced_name
from .connect import find_inspector

if TYPE_CHECKING:
    from ..k8s.client import Client
    from ..kinds.job.log import JobLog

_SECONDS_BETWEEN_READS = 0.5


def show_logs(args: Namespace) -> int:
    """Print a job's log. With --follow, wait for its end, and exit with 1 unless it has succeeded."""
    # Late, so that the offline commands load no Kubernetes client.
    from ..kinds.job.log import JobLog
    from ..kinds.job.progress import job_wait_status
    from ..kinds.status import WorkloadInspector

    inspector = find_inspector(args)
    assert isinstance(inspector, WorkloadInspector)
    api, job, mask = inspector.api, inspector.workload, Mask()
    log: JobLog | None = None
    while True:
        status = job_wait_status(job)
        is_last = not args.follow or status.done or status.failed
        has_log = job.is_running or job.has_ended or (job.is_about_to_run and not is_last)
        if has_log and job.status.get("jobId") and not (log and log.is_of(job.cr)):
            if log:
                log.stop()
            log = JobLog(api, job.cr, mask, tail=None, may_send_token=True)
            if not is_last:
                log.follow()
        if is_last:
            break
        _print_new(log, mask)
        time.sleep(_SECONDS_BETWEEN_READS)
        job = _read_again(api, job)

    if log is None:
        raise KubeRayError(f"the job {namespaced_name(job.cr)} has no log: {status.status}")
    try:
        log.finish()
    except KubeRayError as error:
        fix = "To keep it, set ttl_seconds_after_finished, or submission_mode: K8sJobMode"
        raise KubeRayError(f"{error}. {fix}" if job.has_ended else str(error)) from None
    _print_new(log, mask)
    if args.follow and status.failed:
        raise KubeRayError(status.status)
    return 0


def _print_new(log: "JobLog | None", mask: Mask) -> None:
    while log and log.lines:
        print(as_text_line(mask(log.lines.popleft())), flush=True)


def _read_again(api: "Client", job: WorkloadSnapshot) -> WorkloadSnapshot:
    from ..kinds.job.converge import look_at_job

    cr = api.get("rayjobs", job.cr["metadata"]["name"])
    if cr is None or WorkloadSnapshot(cr).uid != job.uid:
        raise KubeRayError(f"the RayJob {namespaced_name(job.cr)} was deleted")
    return look_at_job(api, cr)
