"""Which running slices make way for new ones, and whether the new ones ask for other nodes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ..accelerators import count_chips
from ..manifest import kueue
from ..manifest.raycluster import HOST_INDEX, REPLICA_NAME, GroupSpec, group_specs_of, is_autoscaled
from ..nodes import Demand
from ..objects import UNKNOWN, Json, Object, copied, dig
from ..observed.checkpoint import Checkpoint
from ..observed.groups import Group, Slice, Survey, is_running
from ..observed.pods import Pod
from .policy import Policy
from .restarts import GroupRestart, Restarts

# What KubeRay asks for, for the containers that it adds.
_AUTOSCALER = {"limits": {"cpu": "500m", "memory": "512Mi"}}
_WAITS_FOR_THE_HEAD = {"limits": {"cpu": "200m", "memory": "256Mi"}}


@dataclass(frozen=True)
class Succession:
    """The slices of one group that start in place of running ones."""

    group: str
    slices: int
    stopping: Sequence[Slice]
    """In the order in which they stop."""
    why_first: str | None = None
    """Why they all stop before a successor can start. None if they stop in turn."""

    @property
    def predecessor(self) -> str:
        return self.stopping[0][0].group


def successions(state: Survey, going: Restarts, before: Object) -> Iterator[Succession]:
    """Those of a RayCluster. A new group with accelerators succeeds a removed one that had some."""
    known = {group.name for group in group_specs_of(before)}
    removed = [hosts for hosts in going.orphans if is_running(hosts) and hosts[0].chips]
    for name, each in going.groups.items():
        group, replaced = each.group, [*each.rebuilt, *each.replaced]
        if any(map(is_running, replaced)):
            stopping = [*group.excess, *each.dropped, *replaced]
            yield Succession(name, len(replaced), stopping, _obstacle_to_surge(each, going, state.cr))
        elif removed and name not in known and group.replicas and count_chips(group.spec.limits)[1]:
            yield Succession(name, group.replicas, removed, f"the group {removed[0][0].group} is removed")


def after_an_outage(cluster: Object, stops: Iterable[Pod]) -> Iterator[Succession]:
    """Those of a cluster that starts only once all of these pods have stopped."""
    slices: dict[str, dict[str, list[Pod]]] = defaultdict(lambda: defaultdict(list))
    for pod in stops:
        slices[pod.group][pod.slice or pod.uid].append(pod)
    for group in group_specs_of(cluster):
        if group.name in slices and group.replicas:
            stopping = list(slices[group.name].values())
            yield Succession(group.name, group.replicas, stopping, "the whole cluster stops first")


def awaits_first_successor(group: Group, policy: Policy) -> bool:
    """Whether no running slice of the group may stop yet, because no new one has shown that it gets nodes."""
    return group.name in policy.successor_first and not any(map(group.is_ready, group.current))


def demand_of(cr: Object, group: GroupSpec, admitted: Object | None = None) -> Demand:
    """`admitted` is the group's trial pod as a dry run returned it. Without one, the template serves."""
    pod: Json = copied(admitted or group.template)
    spec, metadata = pod["spec"], pod.setdefault("metadata", {})
    if not group.is_head:
        spec["initContainers"] = [*spec.get("initContainers", ()), {"resources": _WAITS_FOR_THE_HEAD}]
    elif is_autoscaled(cr) and all(each["name"] != "autoscaler" for each in spec["containers"]):
        own = dig(cr, "spec", "autoscalerOptions", "resources")
        spec["containers"].append({"resources": _AUTOSCALER if own is None else own})
    ports = spec["containers"][0].setdefault("ports", [])
    if all(port.get("name") != "metrics" for port in ports):
        ports.append({"containerPort": 8080})
    if group.hosts > 1:
        metadata["labels"] = {**metadata.get("labels", {}), REPLICA_NAME: "successor", HOST_INDEX: "0"}
    return Demand.of(pod, group.hosts)


class Placements:
    """What the groups of a running RayCluster ask of the nodes, beside what the declared ones do."""

    def __init__(self, running: Object, declared: Object) -> None:
        self._running, self._declared = kueue.without_injected(running, declared), declared
        moved = Checkpoint.of(running).moved
        self._old = {group.name: group for group in group_specs_of(self._running) if group.name not in moved}

    def of_running(self, name: str) -> Demand | None:
        """None if its pods are from before an update that changed that."""
        return demand_of(self._running, self._old[name]) if name in self._old else None

    def has_moved(self, group: GroupSpec, predecessor: str) -> bool:
        """Whether a declared group's pods may not fit where those of the predecessor ran."""
        if UNKNOWN in str(group.spec):
            return False
        old = self.of_running(predecessor)
        return old is None or not demand_of(self._declared, group).asks_no_more_than(old)


def _obstacle_to_surge(each: GroupRestart, going: Restarts, cr: Object) -> str | None:
    group = each.group
    if group.spec.is_head:
        return "a cluster has one head"
    if going.full:
        return "every pod restarts"
    if any(map(is_running, each.rebuilt)):
        return "KubeRay stops the old slices as soon as num_of_hosts changes"
    if kueue.queue_of(cr) and not kueue.is_elastic(cr):
        return "without queue.elastic Kueue admits no extra slice"
    if group.is_named_by_index:
        return "slice_dns and multislice have no place for an extra slice"
    return "update.strategy is recreate" if each.together else None
