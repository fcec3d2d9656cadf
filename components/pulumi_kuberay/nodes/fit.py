"""Whether the slices that start can get their nodes. A wrong "no" blocks honest work, so doubt is no "no"."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from .inventory import BoundPod, Inventory
from .misses import lack_of_room, nearest_miss
from .pools import source_of_nodes, why_none_can_come
from .quota import admitted
from .room import Starts, placed, suits

Answer = Literal["yes", "no", "cannot tell"]


@dataclass(frozen=True)
class Fit:
    answer: Answer
    why: str = ""
    lacks_nodes: bool = False
    """The nodes could not take the slices even if empty, and we know of nothing that would add any."""
    pods: Sequence[BoundPod] = ()
    """After a yes, where the new pods could go. The next group cannot count on that room."""


def fit(starts: Starts, inventory: Inventory) -> Fit:
    demand, nodes = starts.demand, inventory.nodes
    if inventory.queue:
        flavored = admitted(demand, starts.slices, inventory.queue)
        if isinstance(flavored, str):
            return Fit("no", flavored, lacks_nodes=True)
        demand, starts = flavored, replace(starts, demand=flavored)
    if nodes is None:
        return Fit("cannot tell", "RBAC does not grant list on nodes")
    if inventory.pods is not None and (pods := placed(starts, nodes, inventory.pods)) is not None:
        return Fit("yes", pods=pods)

    miss = nearest_miss(demand, starts.slices, nodes)
    # A node's taints and resources change as it starts, so only its labels rule it out for certain.
    is_matched = any(demand.matches(node.labels) for node in nodes)
    if not is_matched and (never := why_none_can_come(demand, inventory)):
        return Fit("no", f"{miss}, and {never}", lacks_nodes=True)
    if miss:
        why = miss
    elif inventory.pods is None:
        why = "RBAC does not grant list on the pods of all namespaces, which hold the nodes' room"
    else:
        why = lack_of_room(
            demand, [node for node in nodes if suits(node, demand)], starts.slices * demand.hosts
        )
    if source := source_of_nodes(demand, inventory):
        return Fit("cannot tell", f"{why}; {source} may add nodes, if the cloud has them")
    return Fit("cannot tell", why, lacks_nodes=bool(miss))
