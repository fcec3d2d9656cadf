"""Says whether a RayJob is green, red, or neither yet."""

from typing import Literal

from ...objects import namespaced_name
from ...observed.conditions import queued_reason
from ..workload.progress import Startup, WaitStatus, fresh_events, quoted, startup, warning_of
from ..workload.snapshot import WorkloadSnapshot
from .render import selected_cluster

Until = Literal["succeeded", "running", "created"]

RERUN = "To run it again as it is, set a new rerun_token"
_RESUME = (
    "To resume it, remove suspend, or clear the RayJob's spec.suspend if that was set by hand. "
    "To leave it so, write wait: false"
)
_MEND_THE_SUBMITTER = "To change that pod, edit submitter, and set a new rerun_token"
_REJECTIONS = ("InvalidRayJobSpec", "InvalidRayJobMetadata")
_REASONS = {
    "AppFailed": "failed",
    "DeadlineExceeded": "failed, since it ran past deadline_seconds",
    "SubmissionFailed": "could not be submitted",
    "ValidationFailed": "is rejected by the operator",
}


def job_wait_status(observed: WorkloadSnapshot, until: Until = "succeeded", log: str = "") -> WaitStatus:
    """`log` is the end of the job's, for a failure whose message does not quote it."""
    status, stage, name = observed.status, observed.stage, f"the job {namespaced_name(observed.cr)}"
    if observed.has_succeeded:
        return WaitStatus("succeeded", done=True)
    if observed.has_ended:
        reason = status.get("reason")
        what = "was stopped" if stage == "Complete" else _REASONS.get(str(reason), f"failed ({reason})")
        message = status.get("message", "")
        lines = quoted(message if "last available logs" in message else f"{message}\n{log}")
        return WaitStatus(
            f"{name} {what}", [*lines, *([] if stage == "ValidationFailed" else [RERUN])], failed=True
        )
    if observed.has_lost_cluster:
        lost = f"its cluster {selected_cluster(observed.cr)}, which is gone or suspended"
        return WaitStatus(f"{name} ended with {lost}", [RERUN], failed=True)
    if rejections := fresh_events(observed, *_REJECTIONS):  # Before KubeRay 1.5 only an event says so.
        return WaitStatus(
            f"{name} is rejected by the operator", quoted(rejections[0]["message"]), failed=True
        )
    if until == "created":
        return WaitStatus(stage.lower(), done=True)
    attempt = f" (attempt {status['failed'] + 1})" if status.get("failed") else ""
    if observed.is_running and status.get("jobStatus") in ("RUNNING", "SUCCEEDED"):
        return WaitStatus(f"running{attempt}", done=until == "running", has_deadline=False)
    if queued := queued_reason(observed.reports):
        return WaitStatus(queued, milestones=frozenset({"queued"}))
    if observed.is_suspended:
        return WaitStatus(f"{name} is suspended", [_RESUME], failed=True)

    cluster = observed.current_cluster
    pods = startup(cluster, workers_need_ready=True) if cluster and stage == "Initializing" else Startup()
    milestones = pods.milestones | {f"{attempt}/{stage}/{status.get('jobStatus')}"}
    if pods.is_hopeless:
        return WaitStatus(f"the cluster of {name} cannot start", pods.missing, failed=True)
    if trouble := observed.submitter:
        stuck = [trouble.why, _MEND_THE_SUBMITTER]
        return WaitStatus(
            "the submitter has not started", stuck, failed=trouble.terminal, milestones=milestones
        )
    waits_for = {
        "Initializing": f"waiting for the cluster {selected_cluster(observed.cr) or 'to start'}",
        "Waiting": "waiting for someone to submit the job, and to set its job_id",
        "Running": "setting up its runtime env" if status.get("jobStatus") else "submitting",
        "Retrying": "retrying on a new cluster",
    }.get(stage, "waiting for the operator")
    return WaitStatus(waits_for + attempt, pods.missing or warning_of(observed), milestones=milestones)
