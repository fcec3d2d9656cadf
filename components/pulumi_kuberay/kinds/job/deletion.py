"""What goes when a job ends, and what the operator demands of the fields that say so.

It never looks at a rejected RayJob again, even one that was running. So each of these has to be refused here.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

from ...faults import NO_VALUE, Fault
from ...manifest.raycluster import is_autoscaled
from ...objects import Json, dig, present
from ...versions import Version
from ..workload.document import is_number
from .spec import DeletionRule

CONDITION = {
    "job_status": "jobStatus",
    "job_deployment_status": "jobDeploymentStatus",
    "ttl_seconds": "ttlSeconds",
}
FIELDS = ("shutdownAfterJobFinishes", "ttlSecondsAfterFinished", "deletionStrategy")
PAST_ITS_DEADLINE = {"jobDeploymentStatus": "Failed", "jobStatus": "RUNNING"}
"""The status of a job that ran too long. KubeRay does not stop it, so it ends only with its cluster."""
_IN_ORDER = ("DeleteWorkers", "DeleteCluster", "DeleteSelf")


def deletion_strategy(rules: Iterable[DeletionRule]) -> Json:
    return present(
        deletionRules=[
            {
                "policy": rule.policy,
                "condition": present(**{field: getattr(rule, key) for key, field in CONDITION.items()}),
            }
            for rule in rules
        ]
    )


def seconds_until(policy: str, spec: Json, status: Json) -> float:
    """How long after a job has ended with `status` the operator deletes what a policy deletes."""
    strategy, ttl = spec.get("deletionStrategy") or {}, spec.get("ttlSecondsAfterFinished", 0)
    if "deletionRules" in strategy:
        conditions = ((rule.get("policy"), rule.get("condition") or {}) for rule in strategy["deletionRules"])
        due = [
            (action, condition.get("ttlSeconds", 0))
            for action, condition in conditions
            if all(status.get(field) == value for field, value in condition.items() if field != "ttlSeconds")
        ]
    elif strategy:
        outcome = {"SUCCEEDED": "onSuccess", "FAILED": "onFailure"}.get(status.get("jobStatus", ""), "")
        due = [(dig(strategy, outcome, "policy"), ttl)]
    else:
        due = [("DeleteCluster", ttl)] if spec.get("shutdownAfterJobFinishes") else []
    enough = _IN_ORDER[_IN_ORDER.index(policy) :]
    return min(
        (seconds for action, seconds in due if action in enough and is_number(seconds)), default=math.inf
    )


def deletion_faults(spec: Json, release: Version, path_of: Callable[[str], str]) -> Iterator[Fault]:
    """`path_of` says where the user wrote a field of the spec."""
    shuts_down, strategy = spec.get("shutdownAfterJobFinishes"), spec.get("deletionStrategy")
    for field in ("ttlSecondsAfterFinished", "suspend"):
        if spec.get(field) and not shuts_down:
            problem = "is refused by the operator unless the job's own cluster goes when it ends"
            other = "deletion_rules" if path_of("deletionStrategy") == "deletion_rules" else "keep_cluster"
            fix = "remove it" if spec.get("clusterSelector") else f"remove it, or remove {other}"
            yield Fault(path_of(field), spec[field], problem, fix)
    for field, least in (("ttlSecondsAfterFinished", 0), ("preRunningDeadlineSeconds", 1)):
        if isinstance(spec.get(field), int) and spec[field] < least:
            yield Fault(path_of(field), spec[field], "is too small", f"use {least} or more")
    deadline = spec.get("activeDeadlineSeconds")
    if deadline and math.isinf(seconds_until("DeleteCluster", spec, PAST_ITS_DEADLINE)):
        problem = "marks the job as failed, and leaves it running on a cluster that stays"
        fix = (
            "put `timeout` before the entrypoint, or have the cluster deleted on job_deployment_status Failed"
        )
        yield Fault(path_of("activeDeadlineSeconds"), deadline, problem, fix, warning=True)
    if strategy is None:
        return
    path = path_of("deletionStrategy")
    if strategy.keys() == {"onSuccess", "onFailure"}:
        for outcome, action in strategy.items():
            yield from _policy_faults(spec, release, action.get("policy"), f"{path}.{outcome}.policy")
    elif strategy.keys() != {"deletionRules"} or not strategy["deletionRules"]:
        yield Fault(path, NO_VALUE, "is incomplete", "give deletionRules, or both onSuccess and onFailure")
    elif shuts_down:
        yield Fault(path, NO_VALUE, "has rules of its own for the cluster", "add keep_cluster: true")
    else:
        is_typed = path == "deletion_rules"
        yield from _rule_faults(spec, release, path if is_typed else f"{path}.deletionRules")
    if release < (1, 6, 0):
        problem = "needs the operator's RayJobDeletionPolicy gate, which is off before 1.6"
        yield Fault(path, NO_VALUE, problem, "turn it on", warning=True)


def _rule_faults(spec: Json, release: Version, path: str) -> Iterator[Fault]:
    delays: dict[str, dict[str, int]] = {}
    for place, rule in enumerate(spec["deletionStrategy"]["deletionRules"]):
        where, policy, condition = f"{path}[{place}]", rule.get("policy"), rule.get("condition") or {}
        outcomes = [f"{field} {value}" for field, value in condition.items() if field != "ttlSeconds"]
        yield from _policy_faults(spec, release, policy, f"{where}.policy")
        if len(outcomes) != 1:
            yield Fault(where, NO_VALUE, "needs just one outcome", "give jobStatus or jobDeploymentStatus")
        elif policy in delays.setdefault(outcomes[0], {}):
            yield Fault(where, policy, f"is given twice for {outcomes[0]}", "keep one rule")
        elif isinstance(delay := condition.get("ttlSeconds", 0), int):
            delays[outcomes[0]][policy] = delay
            if delay < 0:
                yield Fault(f"{where}.condition.ttlSeconds", delay, "is too small", "use 0 or more")
    for outcome, seconds in delays.items():
        for first, second in pairwise(policy for policy in _IN_ORDER if policy in seconds):
            if seconds[second] < seconds[first]:
                problem = f"has {second} after {seconds[second]} s and {first} after {seconds[first]} s"
                yield Fault(path, NO_VALUE, f"{problem}, for {outcome}", f"let {first} come first")


def _policy_faults(spec: Json, release: Version, policy: str | None, path: str) -> Iterator[Fault]:
    is_borrowed = bool(spec.get("clusterSelector"))
    if policy is None:
        yield Fault(path, NO_VALUE, "is required", f"use one of {', '.join(_IN_ORDER)} or DeleteNone")
    elif policy in ("DeleteCluster", "DeleteWorkers") and is_borrowed:
        yield Fault(path, policy, "needs a cluster of the job's own", "use DeleteSelf or DeleteNone")
    elif policy == "DeleteWorkers" and is_autoscaled({"spec": dig(spec, "rayClusterSpec")}):
        yield Fault(path, policy, "is refused beside the autoscaler", "use DeleteCluster")
    elif policy == "DeleteNone" and spec.get("shutdownAfterJobFinishes"):
        yield Fault(path, policy, "is refused while the cluster goes with the job", "add keep_cluster: true")
    elif policy == "DeleteSelf" and is_borrowed and release < (1, 8, 0):
        problem = "has no effect with on_cluster before KubeRay 1.8, so the RayJob stays"
        yield Fault(path, policy, problem, "remove it, or upgrade the operator", warning=True)
