"""`max_surge`: raise a group's counts, await the successors, then lower the counts and name what goes.

The lowering and the naming are one patch. If a slice were deleted first, the operator would count its
terminating pods against the lower count, and delete a healthy slice too.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from ..manifest.raycluster import is_autoscaled, worker_specs_of
from ..manifest.revision import SURGE
from ..manifest.types import Declared, Live
from ..objects import Json, copied
from ..observed.checkpoint import surge_of
from ..observed.groups import Group, Slice, is_running
from ..plan.desired import name_in_workers_to_delete, set_surge
from ..plan.restarts import GroupRestart


@dataclass(frozen=True)
class Resize:
    group: Group
    surge: int
    """The slices that the group is to have above its own count."""
    going: Sequence[Slice] = ()


def spare_slices(going: GroupRestart, free: Sequence[Slice], floor: int | None) -> list[Slice]:
    """Which of the `free` stale slices can go now. `floor` slices must stay up, and with None all of them.

    With 3 stale slices and a floor of 3, none is spare, so the surge rises to 1. Once the successor is
    ready, 4 are up, so one stale slice goes and the surge returns to 0.
    """
    group = going.group
    up = sum(map(group.is_ready, group.current)) + sum(map(is_running, going.replaced))
    spare = 0 if floor is None else max(up - floor, 0)
    return [s for s in free if not is_running(s)] + [s for s in free if is_running(s)][:spare]


def end_surge(going: GroupRestart) -> Resize:
    """Back to the group's own count. Stale slices make way for the successors that have been made."""
    return Resize(going.group, 0, [*going.replaced[: going.successors_started], *going.unneeded])


def abandon_surge(group: Group) -> Resize:
    """Back to the group's own count after a failure. The successors go, unless an old slice costs less."""
    above = max(len(group.kept) - (group.replicas - group.surge), 0)
    order = group.cheapest_first([*reversed(group.current), *group.stale])
    return Resize(group, 0, order[: min(above, group.surge)])


def resized(live: Live, declared: Declared, resizes: Sequence[Resize]) -> Json:
    """The merge patch for these resizes. The counts and the note of the surge change together."""
    cr: Live = copied(live)
    groups, bounds = ({group.name: group for group in worker_specs_of(each)} for each in (cr, declared))
    surge = surge_of(live)
    for resize in resizes:
        name, target = resize.group.name, groups[resize.group.name]
        own = bounds[name].clamp(target.replicas - resize.group.surge)
        target.spec.update(minReplicas=bounds[name].minimum, maxReplicas=bounds[name].maximum)
        set_surge(target, own, resize.surge)
        name_in_workers_to_delete(target, resize.group, resize.going, is_autoscaled(live))
        surge[name] = resize.surge
    noted = {name: extra for name, extra in surge.items() if extra and name in bounds}
    return {
        "metadata": {"annotations": {SURGE: json.dumps(noted) if noted else None}},
        "spec": {"workerGroupSpecs": cr["spec"]["workerGroupSpecs"]},
    }
