"""Living beside Ray's autoscaler: its counts survive a write, and a group is emptied before it is removed."""

from collections.abc import Collection, Iterator

from ..manifest.raycluster import GroupSpec, is_autoscaled, worker_specs_of
from ..manifest.types import Declared, Desired, Live
from ..objects import Json, Object, copied
from ..observed.checkpoint import Checkpoint, surge_of
from ..observed.snapshot import Snapshot, is_suspended


def counts_of(live: Live) -> dict[str, int]:
    """Each group's count, without what an update has added to it or taken from it."""
    emptied, surge = Checkpoint.of(live).emptied, surge_of(live)
    return {
        group.name: group.replicas - surge.get(group.name, 0) if group.maximum else emptied.get(group.name, 0)
        for group in worker_specs_of(live)
    }


def preserve_replicas(desired: Desired, live: Live) -> None:
    """Give `desired` the autoscaler's counts, within the new bounds, and its pending deletions."""
    counts, old = counts_of(live), {group.name: group for group in worker_specs_of(live)}
    for group in (group for group in worker_specs_of(desired) if group.name in old):
        if is_autoscaled(desired):
            group.spec["replicas"] = group.clamp(counts[group.name])
        if pending := old[group.name].spec.get("scaleStrategy"):
            group.spec["scaleStrategy"] = copied(pending) | group.spec.get("scaleStrategy", {})
    if "idleSuspend" in live["spec"]:
        desired["spec"].setdefault("idleSuspend", live["spec"]["idleSuspend"])
    _keep_order(desired, live)


def groups_to_empty(observed: Snapshot, desired: Object) -> list[GroupSpec]:
    """Removed groups that may have pods. A pod whose group has left the spec crashes the autoscaler."""
    if not (is_autoscaled(observed.cr) and is_autoscaled(desired)) or is_suspended(desired):
        return []
    kept, inhabited = {g.name for g in worker_specs_of(desired)}, {pod.group for pod in observed.own_pods}
    removed = (group for group in worker_specs_of(observed.cr) if group.name not in kept)
    return [group for group in removed if group.replicas or group.name in inhabited]


def keep_empty(desired: Desired, groups: Collection[GroupSpec], live: Live) -> None:
    """Keep removed groups in `desired`, with no room for a pod. The rollout takes them out once empty."""
    zero = {"replicas": 0, "minReplicas": 0, "maxReplicas": 0}
    for group in groups:
        desired["spec"].setdefault("workerGroupSpecs", []).append(copied(group.spec) | zero)
    _keep_order(desired, live)


def _keep_order(desired: Desired, live: Live) -> None:
    """The autoscaler patches groups by their position."""
    places = {group.name: place for place, group in enumerate(worker_specs_of(live))}
    groups: list[Json] = desired["spec"].get("workerGroupSpecs", [])
    groups.sort(key=lambda group: places.get(group["groupName"], len(places)))


def ignored_counts(declared: Declared, last_applied: Declared, desired: Desired) -> Iterator[str]:
    """A warning for each edit of `replicas` that has no effect."""
    if not is_autoscaled(declared):
        return
    before, kept = ({g.name: g for g in worker_specs_of(cr)} for cr in (last_applied, desired))
    for new in worker_specs_of(declared):
        old, count = before.get(new.name), kept[new.name].replicas
        if old and new.replicas not in (new.clamp(old.replicas), count) and new.minimum == old.minimum:
            yield (
                f"worker_groups[{new.name}].replicas: {new.replicas} is only the first count of an "
                f"autoscaled group, which stays at {count}; to move it, change its bounds"
            )
