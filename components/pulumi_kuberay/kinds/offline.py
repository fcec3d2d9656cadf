"""The plan between two rendered specs of any kind, with the first taken to be as it declares."""

from collections.abc import Mapping
from dataclasses import replace
from typing import cast

from ..faults import KubeRayError
from ..manifest import Rendered
from ..manifest.types import Declared
from ..objects import namespaced_name
from ..plan.changes import Plan
from ..plan.policy import Policy
from ..plan.preview import creation
from ..plan.replacement import moved
from .cluster.offline import plan_between
from .job.decide import decide_job
from .registry import JOB, AnyRendered
from .service.decide import decide_service
from .workload.decide import policy_of
from .workload.snapshot import WorkloadSnapshot

_IF_RUNNING = "If the job is still running, it is stopped first, which needs update.allow: all."


def plan_and_refusal(
    old: AnyRendered | None, new: AnyRendered | None, environ: Mapping[str, str]
) -> tuple[Plan, str | None]:
    """A side is None if its file does not have the object."""
    if old and new and old.cr["kind"] != new.cr["kind"]:
        raise KubeRayError(f"a {old.cr['kind']} cannot become a {new.cr['kind']}; compare two of one kind")
    if new is None:
        assert old
        headline = f"the {old.cr['kind']} leaves the stack, and is destroyed"
        return Plan(namespaced_name(old.cr), "update", [], headline=headline), None
    if isinstance(new, Rendered):
        plan = (
            plan_between(old, new, environ) if isinstance(old, Rendered) else creation(cast(Declared, new.cr))
        )
        return plan, plan.refusal(Policy.of(new.spec, environ))
    is_job = new.cr["kind"] == JOB.name
    decision = (decide_job if is_job else decide_service)(
        new.cr,
        WorkloadSnapshot.assumed(old.cr) if old else None,
        policy_of(new.spec, environ),
        previous=old.cr if old else None,
        replaced="Its name or namespace changes." if old and moved(old.cr, new.cr) else None,
    )
    notes = [*decision.plan.notes, *([_IF_RUNNING] if is_job and decision.replaces else [])]
    return replace(decision.plan, notes=notes), decision.refusal
