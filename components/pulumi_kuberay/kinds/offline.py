"""The plan between two rendered specs of any kind, with the first taken to be as it declares."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import cast

from ..faults import KubeRayError
from ..manifest import Rendered
from ..manifest.pools import PLURALS
from ..manifest.types import Declared
from ..objects import Json, namespaced_name
from ..plan.changes import Plan
from ..plan.nodes import pool_notes
from ..plan.policy import Policy
from ..plan.preview import creation
from ..plan.replacement import moved
from .cluster.offline import plan_between
from .job.decide import decide_job
from .registry import JOB, KINDS, AnyRendered
from .service.decide import decide_service
from .workload.decide import policy_of
from .workload.snapshot import WorkloadSnapshot

_IF_RUNNING = "If the job is still running, it is stopped first, which needs update.allow: all."


def plan_and_refusal(
    old: AnyRendered | None, new: AnyRendered | None, environ: Mapping[str, str]
) -> tuple[Plan, str | None]:
    """A side is None if its file does not have the object."""
    plan, refusal = _plan_and_refusal(old, new, environ)
    return replace(plan, notes=[*plan.notes, *_pool_notes(old, new)]), refusal


def _pool_notes(old: AnyRendered | None, new: AnyRendered | None) -> Iterator[str]:
    was, now = (KINDS[each.cr["kind"]].cluster_of(each.cr) if each else None for each in (old, new))
    yield from pool_notes(was, now)
    before, after = _pools(old), _pools(new)
    for name in sorted(before.keys() & after.keys()):
        parts = [key for key in after[name] | before[name] if before[name].get(key) != after[name].get(key)]
        if parts:
            yield f"The node pool {name} gets new {' and '.join(parts)}, and keeps its nodes."


def _pools(rendered: AnyRendered | None) -> dict[str, Json]:
    companions = rendered.companions if rendered else ()
    return {each["metadata"]["name"]: each["spec"] for each in companions if each["kind"] in PLURALS}


def _plan_and_refusal(
    old: AnyRendered | None, new: AnyRendered | None, environ: Mapping[str, str]
) -> tuple[Plan, str | None]:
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
