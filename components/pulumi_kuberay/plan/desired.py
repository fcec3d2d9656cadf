"""The desired state: the declared RayCluster, plus whatever others have the right to set on the live one."""

import json
from collections.abc import Sequence

from ..manifest.eviction import protection_of, set_protection
from ..manifest.raycluster import UNBOUNDED, GroupSpec, group_specs_of, is_autoscaled, worker_specs_of
from ..manifest.revision import REVISION, SURGE
from ..manifest.types import Declared, Desired, Live
from ..objects import copied, dig
from ..observed.checkpoint import surge_of
from ..observed.groups import Group, Slice, Survey, pods_of
from . import autoscaler, kueue


def desired_state(declared: Declared, live: Live | None) -> Desired:
    desired: Desired = copied(declared)
    if live is None:
        return desired
    autoscaler.preserve_replicas(desired, live)
    _preserve_surge(desired, live)
    _spare_from_recreate(desired, live)
    if kueue.owns_suspend(live):
        desired["spec"].pop("suspend", None)
    elif "suspend" in live["spec"]:
        desired["spec"].setdefault("suspend", False)  # Without the field, a suspended cluster would stay so.
    return desired


def _spare_from_recreate(desired: Desired, live: Live) -> None:
    """KubeRay's Recreate strategy would stop every pod for `evictable`, so it waits for a real change."""
    if dig(desired, "spec", "upgradeStrategy", "type") != "Recreate":
        return
    old = {(group.name, group.annotations.get(REVISION)): group for group in group_specs_of(live)}
    new = {(group.name, group.annotations.get(REVISION)): group for group in group_specs_of(desired)}
    for key in new if new.keys() == old.keys() else ():
        set_protection(new[key].template, protection_of(old[key].template))


def _preserve_surge(desired: Desired, live: Live) -> None:
    """A surge that was interrupted goes on over the new counts, and the rollout ends it."""
    if not (surge := surge_of(live)):
        return
    old = {group.name: group for group in worker_specs_of(live) if group.name in surge}
    raised = [group for group in worker_specs_of(desired) if group.name in old]
    for group in raised:
        floor = old[group.name].minimum
        set_surge(group, group.replicas, surge[group.name])
        # The autoscaler may have added slices since the minimum was raised.
        group.spec["minReplicas"] = min(group.minimum, floor)
    desired["metadata"]["annotations"][SURGE] = json.dumps(
        {group.name: surge[group.name] for group in raised}
    )


def set_surge(group: GroupSpec, replicas: int, extra: int) -> None:
    """Give a group, which has its declared bounds, `extra` slices above `replicas`.

    The minimum rises to the count, or the autoscaler would remove a new slice for being idle.
    """
    group.spec["replicas"] = replicas + extra
    if extra:
        group.spec["minReplicas"] = replicas + extra
        group.spec["maxReplicas"] = min(group.maximum + extra, UNBOUNDED)


def mark_excess_for_deletion(state: Survey) -> None:
    """Left to itself the operator removes slices at random, so the write that lowers a count says which."""
    has_autoscaler = is_autoscaled(state.cr)
    for group in state.workers:
        # In a group of single pods, the operator counts each host of a former slice as a replica.
        leftovers = group.malformed if group.spec.hosts == 1 and not has_autoscaler else []
        name_in_workers_to_delete(group.spec, group, [*group.excess, *leftovers], has_autoscaler)


def name_in_workers_to_delete(
    target: GroupSpec, group: Group, slices: Sequence[Slice], has_autoscaler: bool
) -> None:
    """Have the operator delete these slices of `group`, and no others, when it reads `target`."""
    strategy = target.spec.pop("scaleStrategy", {})
    # The autoscaler clears its own list. The operator never does, so names that are spent go here.
    names = (strategy.pop("workersToDelete", None) or []) if has_autoscaler else []
    named = set(strategy.pop("workersToDelete", None) or ())
    going = [pod.name for pod in pods_of(slices)]
    # The operator counts terminating pods, and would delete a healthy one for each that is not named.
    counted = [hosts for hosts in group.kept + group.terminating if hosts not in slices]
    is_over = len(counted if target.hosts > 1 else pods_of(counted)) > target.replicas
    going += (pod.name for pod in pods_of(group.terminating) if is_over or pod.name in named)
    if names := list(dict.fromkeys(names + (going if target.replicas else []))):
        strategy["workersToDelete"] = names
    if strategy:
        target.spec["scaleStrategy"] = strategy
