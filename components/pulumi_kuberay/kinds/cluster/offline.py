"""The plan between two rendered specs, with the first taken to be running as declared."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import cast

from ...accelerators import count_chips
from ...manifest import Rendered
from ...manifest.raycluster import UNBOUNDED, GroupSpec, is_autoscaled, worker_specs_of
from ...manifest.summary import name_of_chip
from ...manifest.types import Declared
from ...objects import copied
from ...observed.snapshot import Snapshot, is_suspended
from ...plan.changes import Action, Change, Plan
from ...plan.policy import Policy
from ...plan.replacement import Replacement, moved
from ...text import count
from .decide import decide


def plan_between(old: Rendered, new: Rendered, environ: Mapping[str, str]) -> Plan:
    before, after, policy = declared(old), declared(new), Policy.of(new.spec, environ)
    replaced = moved(before, after)
    was, now = before["metadata"].get("namespace"), after["metadata"].get("namespace")
    if before["metadata"]["name"] == after["metadata"]["name"] and (was is None) != (now is None):
        replaced = Replacement(f"the provider's namespace may not be {was or now}", certain=False)

    def plan_from(cr: Declared) -> Plan:
        return decide(
            after, before, Snapshot.assumed(cr), policy, replaced.full_restart if replaced else None
        ).plan

    plan = plan_from(before)
    elastic = [group for group in worker_specs_of(before) if group.replicas < group.maximum]
    if not (is_autoscaled(before) and elastic) or is_suspended(before):
        return plan
    # The autoscaler may have added slices. One in each group shows what would happen to them.
    grown: Declared = copied(before)
    for group in worker_specs_of(grown):
        group.spec["replicas"] = group.clamp(max(group.replicas, 1))
    return _with_what_may_be_running(plan, plan_from(grown), elastic, after)


def declared(rendered: Rendered) -> Declared:
    return cast(Declared, rendered.cr)


def _with_what_may_be_running(plan: Plan, grown: Plan, elastic: list[GroupSpec], after: Declared) -> Plan:
    changes, notes = list(plan.changes), list(plan.notes)
    maximum = {group.name: group.maximum for group in worker_specs_of(after)}
    for old in elastic:
        for most in _at_most(old, maximum.get(old.name, 0), grown):
            same = [c for c in changes if c.group == old.name and c.action in (most.action, "configure")]
            if any(change.stops for change in same):
                verb = "restart" if most.action == "restart" else "stop"
                extent = "more pods may" if old.maximum == UNBOUNDED else f"up to {count(most.pods, 'pod')}"
                notes.append(f"{old.name} is autoscaled, so {extent} {verb}.")
                continue
            place = changes.index(same[0]) if same else len(changes)
            reasons = [*dict.fromkeys([*most.reasons, *(reason for c in same for reason in c.reasons)])]
            changes[place : place + bool(same)] = [replace(most, reasons=reasons)]
    return replace(plan, changes=changes, notes=notes)


def _at_most(old: GroupSpec, new_maximum: int, grown: Plan) -> Iterator[Change]:
    """What stops if a group is at its maximum. For a group without one, a single slice stands in."""
    stopping = {c.action: c for c in grown.changes if c.group == old.name and c.stops}
    resource, chips = count_chips(old.limits)

    def of(action: Action, slices: int) -> Change:
        pods = (1 if slices > UNBOUNDED // 2 else slices) * old.hosts
        return replace(
            stopping.get(action) or Change(old.name, action, chip_name=name_of_chip(resource, old)),
            pods=pods,
            slices=pods // old.hosts,
            chips=pods * chips,
            stops=pods,
            starts=pods if action == "restart" else 0,
            running=pods,
            certain=False,
        )

    if "remove" in stopping:
        yield of("remove", old.maximum)
    elif new_maximum < old.maximum:
        yield of("scale", old.maximum - new_maximum)
    if "restart" in stopping:
        yield of("restart", min(old.maximum, new_maximum))
