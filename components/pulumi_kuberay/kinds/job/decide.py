"""Decides whether a job runs.

KubeRay runs a RayJob once, whatever is edited later. So a job runs again only as a new object, and the hash
on the live one says what has run. Where the object has gone, the stack's state says it.
"""

import math
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from ...manifest import kueue
from ...manifest.revision import PREFIX, REVISION
from ...objects import UNKNOWN, Json, Object, annotations_of, copied, dig, namespaced_name, present
from ...plan.changes import Change, Plan
from ...plan.field_diff import differences
from ...plan.policy import ALLOW_VARIABLE, Policy
from ...spec import HEAD
from ..workload.decide import (
    WorkloadDecision,
    cluster_differences,
    extent,
    forbidden,
    new_cluster,
    old_cluster,
    own_differences,
    with_whole_lists,
)
from ..workload.render import cluster_of, from_text
from ..workload.snapshot import WorkloadSnapshot
from . import deletion
from .entrypoint import as_written
from .importer import job_keys
from .render import RERUN_TOKEN, RUN, RUN_AS_QUEUED, selected_cluster

# The operator reads these while the job runs and after it. The others it reads as the job starts.
_READ_LIVE = (
    "activeDeadlineSeconds",
    "preRunningDeadlineSeconds",
    "backoffLimit",
    "suspend",
    *deletion.FIELDS,
)
_WHAT_RUNS = ("entrypoint", "runtimeEnvYAML", "rayClusterSpec", "clusterSelector")
_REPLACES = f"{PREFIX}replaces"
_QUEUE_LABELS = (kueue.QUEUE_NAME, kueue.PRIORITY_CLASS)


@dataclass(frozen=True)
class History:
    """What the stack's state remembers, as hashes of what was run."""

    started: str | None = None
    awaited: str | None = None
    """The run that an `up` last saw through, as far as `wait` asked."""


def run_of(job: Object) -> str | None:
    run: str | None = annotations_of(job).get(RUN)
    return run


def _is_run_of(job: Object, run: str | None) -> bool:
    return run is not None and run in (run_of(job), annotations_of(job).get(RUN_AS_QUEUED))


def decide_job(
    declared: Json,
    observed: WorkloadSnapshot | None,
    policy: Policy,
    *,
    previous: Json | None = None,
    history: History | None = None,
    replaced: str | None = None,
    now: datetime | None = None,
) -> WorkloadDecision:
    """`previous` was declared last time. `replaced` says why the observed job has to go, if it has moved."""
    if observed is None:
        return _without_object(declared, history or History())
    if replaced or not _is_run_of(declared, run_of(observed.cr)) or _never_got_its_turn(declared, observed):
        return _run_again(declared, observed, policy, replaced)
    return _in_place(declared, observed, policy, previous, now)


def _without_object(declared: Json, history: History) -> WorkloadDecision:
    name = namespaced_name(declared)
    if _is_run_of(declared, history.awaited):
        return WorkloadDecision(
            Plan(name, "same", [], headline="the job has run, and its RayJob has gone since")
        )
    if _is_run_of(declared, history.started):
        refusal = (
            f"the RayJob {name} was deleted before it was seen to succeed, and a job never runs twice "
            "unasked. To run it again, set a new rerun_token"
        )
        return WorkloadDecision(Plan(name, "same", [], headline="its RayJob has gone"), refusal=refusal)
    starts = _starts(declared)
    headline = f"the job {_runs(declared, starts)}"
    return WorkloadDecision(Plan(name, "create", starts, headline=headline), declared)


def _never_got_its_turn(declared: Json, observed: WorkloadSnapshot) -> bool:
    """KubeRay never looks at a rejected job again. One that waits has yet to run, and so runs as declared."""
    live = observed.cr
    if annotations_of(live).get(REVISION) == annotations_of(declared)[REVISION]:
        return False
    if observed.has_ended:
        return observed.stage == "ValidationFailed" and not observed.status.get("startTime")
    # Before KubeRay 1.8 a job has a start time even while it waits.
    is_waiting = not observed.is_running and bool(
        observed.stage in ("New", "Suspended") or live["spec"].get("suspend")
    )
    was, now = (
        (_queue_labels(job), annotations_of(job).get(RUN_AS_QUEUED, run_of(job))) for job in (live, declared)
    )
    return is_waiting and (was != now or bool(_held_back(declared, _as_it_started(declared, observed))))


def _run_again(
    declared: Json, observed: WorkloadSnapshot, policy: Policy, replaced: str | None
) -> WorkloadDecision:
    live = observed.cr
    old, new = cluster_of(live), cluster_of(declared)
    if old and new:
        old = kueue.without_injected(old, new)
    starts = _starts(declared, old)
    stops = [change for cluster in observed.clusters.values() for change in old_cluster(cluster)]
    is_certain = run_of(declared) != UNKNOWN
    headline = f"the job {_runs(declared, starts, 'runs again' if is_certain else 'may run again')}"
    if not is_certain:
        starts, stops = ([replace(change, certain=False) for change in rows] for rows in (starts, stops))
    notes = [*filter(None, [replaced]), *differences(what_runs(live), what_runs(declared))]
    if not notes and not (old and new and any(cluster_differences(old, new).values())):
        held_back = _held_back(declared, _as_it_started(declared, observed))
        notes += [*held_back, "It has not started as it was declared before."]
    if observed.is_running:
        notes.append("The running job is stopped first" + (f", with its {extent(stops)}." if stops else "."))
    elif stops:
        notes.append(f"The cluster of the last run goes first, with its {extent(stops)}.")
    refusal = stop_refusal(observed, stops, policy) if is_certain else None
    job_id = declared["spec"].get("jobId")
    if job_id and selected_cluster(declared) and job_id == observed.status.get("jobId"):
        refusal = f"job_id: Ray has run {job_id} already, and would not run it again; change or remove it"
    plan = Plan(namespaced_name(declared), "replace", [*stops, *starts], notes, headline=headline)
    # With the old uid, Pulumi sees a change whatever its state holds.
    metadata = declared["metadata"] | {
        "annotations": annotations_of(declared) | {_REPLACES: observed.uid or ""}
    }
    return WorkloadDecision(
        plan, declared | {"metadata": metadata}, refusal, replaces=True, is_certain=is_certain
    )


def _in_place(
    declared: Json, observed: WorkloadSnapshot, policy: Policy, previous: Json | None, now: datetime | None
) -> WorkloadDecision:
    live, name = observed.cr, namespaced_name(declared)
    write, revision = _as_it_started(declared, observed), annotations_of(declared)[REVISION]
    if annotations_of(live).get(REVISION) == revision:
        plan = Plan(name, "same", [], headline=f"no change; {_state(observed)}")
        return WorkloadDecision(plan, write, is_written=True)
    notes = _edits(live, write, previous)
    notes += (f"{each} (from the next run)" for each in _held_back(declared, write))

    if _is_held(live) and not (_is_held(write) or observed.has_ended):
        starts = _starts(write)
        headline = f"the job is resumed, and {_runs(write, starts, 'runs from its start')}"
        return WorkloadDecision(Plan(name, "update", starts, notes, headline=headline), write)

    is_overdue = _is_overdue(write, observed, now) and not observed.has_ended
    ends_job = observed.is_running and (_is_held(write) or is_overdue)
    stops = [change for cluster in observed.clusters.values() for change in old_cluster(cluster)]
    if not _is_held(write) or observed.has_ended:
        stops = _deleted_sooner(stops, write, observed, is_overdue=is_overdue)
    loses_head = any(change.group == HEAD for change in stops)
    headline = f"nothing runs again; {_state(observed)}"
    if ends_job:
        headline = "the running job is stopped" if loses_head else "the job is marked as failed, and runs on"
    if stops:
        notes.append(
            f"The job's {'cluster goes, with its' if loses_head else 'cluster loses'} {extent(stops)}."
        )
    refusal = stop_refusal(observed, stops, policy) if ends_job or stops else None
    return WorkloadDecision(Plan(name, "update", stops, notes, headline=headline), write, refusal)


def _deleted_sooner(
    rows: list[Change], write: Json, observed: WorkloadSnapshot, *, is_overdue: bool
) -> list[Change]:
    """The groups that this write has the operator delete, of a job that ends with it or has ended."""

    def goes(group: str) -> bool:
        policy = "DeleteCluster" if group == HEAD else "DeleteWorkers"
        if is_overdue:
            return math.isfinite(deletion.seconds_until(policy, write["spec"], deletion.PAST_ITS_DEADLINE))
        return _is_sooner(policy, write, observed)

    return [change for change in rows if goes(change.group)]


def _is_sooner(policy: str, job: Json, observed: WorkloadSnapshot) -> bool:
    new, old = (deletion.seconds_until(policy, each["spec"], observed.status) for each in (job, observed.cr))
    return observed.has_ended and new < old


def _held_back(declared: Json, write: Json) -> list[str]:
    """The edits that this run no longer reads."""
    return _edits(write, declared, write)


def _edits(old: Json, new: Json, previous: Json | None) -> list[str]:
    """In the config's keys, but for what runs, and for what Kueue writes."""
    skipped = (*_WHAT_RUNS, *(("suspend", "submitterPodTemplate") if kueue.queue_of(old) else ()))
    take_keys = partial(job_keys, new, notes=[], has_cluster=bool(cluster_of(new)))
    return list(own_differences(old, new, previous, take_keys, skipped))


def _as_it_started(declared: Json, observed: WorkloadSnapshot) -> Json:
    """The declared RayJob, but for what this run has read already, and what Kueue has added to that."""
    cr: Json = copied(declared)
    live = observed.cr
    # Under InteractiveMode the operator waits for the id of a job that someone else has submitted.
    awaits_id = live["spec"].get("submissionMode") == "InteractiveMode" and not live["spec"].get("jobId")
    read_live = {*_READ_LIVE, *(["jobId"] if awaits_id else [])}
    if _is_sooner("DeleteSelf", declared, observed):  # The RayJob would vanish before the update has ended.
        read_live -= {*deletion.FIELDS}
    started = {key: copied(value) for key, value in live["spec"].items() if key not in read_live}
    cr["spec"] = started | {key: value for key, value in cr["spec"].items() if key in read_live}
    labels = {
        key: value for key, value in cr["metadata"].pop("labels", {}).items() if key not in _QUEUE_LABELS
    }
    cr["metadata"] |= present(labels=labels | _queue_labels(live))
    if kueue.queue_of(live):
        cr["spec"].pop("suspend", None)
        cr["spec"]["shutdownAfterJobFinishes"] = True  # Kueue's webhook insists.
    elif live["spec"].get("suspend"):
        cr["spec"].setdefault("suspend", False)
    return cr


def stop_refusal(observed: WorkloadSnapshot, stops: list[Change], policy: Policy) -> str | None:
    if observed.is_running and not policy.allows(HEAD):
        return (
            f"update.allow forbids stopping the running job {namespaced_name(observed.cr)}.\n"
            f"Wait for it to end, or set update.allow: all, or for one run {ALLOW_VARIABLE}=all"
        )
    return forbidden(stops, policy, is_outage=False)


def _is_overdue(job: Json, observed: WorkloadSnapshot, now: datetime | None) -> bool:
    deadline, start = job["spec"].get("activeDeadlineSeconds"), observed.status.get("startTime")
    return bool(
        deadline and start and now and (now - datetime.fromisoformat(start)).total_seconds() >= deadline
    )


def _queue_labels(job: Object) -> Json:
    return {key: value for key in _QUEUE_LABELS if (value := dig(job, "metadata", "labels", key))}


def what_runs(job: Object) -> Json:
    text = job["spec"].get("runtimeEnvYAML")
    return present(
        entrypoint=as_written(job["spec"].get("entrypoint", "")) or None,
        runtime_env=with_whole_lists(from_text(text) or text),
        on_cluster=selected_cluster(job),
        rerun_token=annotations_of(job).get(RERUN_TOKEN),
    )


def _is_held(job: Object) -> bool:
    """Suspended by a person. On a job with a queue, the field is Kueue's."""
    return bool(job["spec"].get("suspend")) and not kueue.queue_of(job)


def _starts(job: Json, old: Object | None = None) -> list[Change]:
    return [] if _is_held(job) else new_cluster(cluster_of(job), old)


def _runs(job: Json, starts: list[Change], verb: str = "runs") -> str:
    """As in `runs on the cluster train`, with whatever has to happen first."""
    if _is_held(job):
        return f"{verb} once it is no longer suspended"
    conditions = {
        "Kueue admits it": kueue.queue_of(job),
        "someone submits it": job["spec"].get("submissionMode") == "InteractiveMode",
    }
    first = " and ".join(condition for condition, applies in conditions.items() if applies)
    existing = selected_cluster(job)
    where = f"a cluster of its own, with {extent(starts)}"
    if existing:
        where = f"the cluster {'?' if existing == UNKNOWN else existing}"
    return f"{verb} once {first}, on {where}" if first else f"{verb} on {where}"


def _state(observed: WorkloadSnapshot) -> str:
    if observed.has_ended or observed.has_lost_cluster:
        return (
            "the job has succeeded"
            if observed.has_succeeded
            else "the job has failed, and a new rerun_token runs it again"
        )
    if observed.is_suspended:
        return "the job is suspended"
    return "the job is running" if observed.is_running else "the job has not started yet"
