"""Whether today's nodes are sure to take new slices, whichever of them the scheduler prefers."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from .demand import Demand
from .inventory import BoundPod, Node
from .selectors import selects, untolerated


@dataclass(frozen=True)
class Starts:
    """The slices of one group that start."""

    demand: Demand
    slices: int
    freed: Sequence[Collection[str]] = ()
    """The uids of the pods of each slice that makes way for them, in the order in which they stop."""
    predecessor: Demand | None = None
    """What those slices asked for."""
    together: bool = True
    """They all stop first. Otherwise one new slice starts after each."""


def suits(node: Node, demand: Demand) -> bool:
    """Whether a pod could run on the node, if it were open and empty."""
    return (
        demand.matches(node.labels)
        and not untolerated(node.taints, demand.tolerations)
        and all(amount <= node.has(name) for name, amount in demand.requests.items())
        and (demand.domain_key is None or demand.domain_key in node.labels)
    )


def placed(starts: Starts, nodes: Sequence[Node], pods: Sequence[BoundPod]) -> list[BoundPod] | None:
    """The new pods, each on a node that has room for it; None unless all of them are sure to find one."""
    demand = starts.demand
    room = _Room(starts, nodes, pods)
    if not room.takes_all():
        return None
    if demand.unjudged:
        # What we cannot judge is known to hold only where a pod with the same fields makes way.
        room = _Room(starts, nodes, pods, only_freed=True)
        if not (starts.predecessor and starts.predecessor.unjudged == demand.unjudged and room.takes_all()):
            return None
    return [BoundPod("", node, demand.labels, demand.requests) for node in room.some_placement()]


class _Room:
    """Counts how many new pods each domain holds. The pods are alike, so each takes exactly one place."""

    def __init__(
        self, starts: Starts, nodes: Sequence[Node], pods: Sequence[BoundPod], *, only_freed: bool = False
    ) -> None:
        self._starts, self._demand, self._only_freed = starts, starts.demand, only_freed
        self._all = {node.name: node for node in nodes}
        self._suited = {node.name: node for node in nodes if node.is_open and suits(node, starts.demand)}
        self._pods = {pod.uid: pod for pod in pods}
        self._used: dict[str, Counter[str]] = defaultdict(Counter)
        self._vacated: Counter[str] = Counter()
        self._repelling: Counter[tuple[str, str]] = Counter()
        """By a node label and its value, the pods whose anti-affinity, or ours, keeps new pods out."""
        for pod in pods:
            self._repelling.update(self._repels(pod))
            if pod.node in self._suited:
                self._used[pod.node].update(pod.requests)
        self._repelling_keys = {key for key, _ in self._repelling}
        self._nodes_with: dict[tuple[str, str], list[str]] = defaultdict(list)
        for node in self._suited.values():
            for key in self._repelling_keys & node.labels.keys():
                self._nodes_with[key, node.labels[key]].append(node.name)
        self._on_node: Counter[str] = Counter()
        self._in_domain: Counter[str] = Counter()
        self._slices = self._traps = 0
        self._recount(self._suited)

    def takes_all(self) -> bool:
        """With 3 slices in turn, there must be room for 1 once one has stopped, then for 2, then for 3."""
        starts = self._starts
        for turn, uids in enumerate(starts.freed, start=1):
            self._free(uids)
            if not starts.together and not self._is_sure_of(min(turn, starts.slices)):
                return False
        return self._is_sure_of(starts.slices)

    def some_placement(self) -> Iterator[str]:
        """A node for each new pod, the vacated ones first."""
        hosts, left = self._demand.hosts, self._starts.slices
        by_domain: dict[str, list[str]] = defaultdict(list)
        for name in sorted(self._on_node, key=lambda name: not self._vacated[name]):
            places = by_domain[self._domain(name)]
            places += [name] * min(self._on_node[name], max(left * hosts - len(places), 0))
        for places in by_domain.values():
            slices = min(self._demand.slices_in(len(places)), left)
            left -= slices
            yield from places[: slices * hosts]

    def _is_sure_of(self, slices: int) -> bool:
        return self._slices >= slices and not self._traps

    def _free(self, uids: Iterable[str]) -> None:
        touched = set()
        for pod in filter(None, map(self._pods.get, uids)):
            self._used[pod.node].subtract(pod.requests)
            self._vacated[pod.node] += 1
            touched.add(pod.node)
            for place in self._repels(pod):
                self._repelling[place] -= 1
                touched.update(() if self._repelling[place] else self._nodes_with[place])
        self._recount(name for name in touched if name in self._suited)

    def _recount(self, names: Iterable[str]) -> None:
        for name in names:
            domain, places = self._domain(name), self._places_on(self._suited[name])
            before = self._in_domain[domain]
            self._in_domain[domain] = after = before + places - self._on_node[name]
            self._on_node[name] = places
            self._slices += self._demand.slices_in(after) - self._demand.slices_in(before)
            self._traps += self._is_trap(after) - self._is_trap(before)

    def _places_on(self, node: Node) -> int:
        if any(self._repelling[key, node.labels[key]] for key in self._repelling_keys & node.labels.keys()):
            return 0
        used = self._used.get(node.name) or Counter()
        places = min(
            (node.has(name) - used[name]) // amount for name, amount in self._demand.requests.items()
        )
        return max(min(places, self._vacated[node.name]) if self._only_freed else places, 0)

    def _domain(self, node: str) -> str:
        return self._suited[node].labels[key] if (key := self._demand.domain_key) else ""

    def _is_trap(self, places: int) -> bool:
        """The scheduler places one pod at a time, so a slice can begin in a domain too small for it.

        For slices of 4 hosts, a domain with 6 places is a trap for the second. One with 8 is a trap only for
        3 slices that start together, whose first pods may all choose it.
        """
        hosts, slices = self._demand.hosts, self._starts.slices
        if not places or self._demand.domain_key is None or places >= hosts * slices:
            return False
        if self._demand.apart:
            return places < hosts
        return bool(places % hosts) or self._starts.together

    def _repels(self, pod: BoundPod) -> Iterator[tuple[str, str]]:
        """Namespaces are left out of account, which can only make us less sure."""
        demand, node = self._demand, self._all.get(pod.node)
        keys = [t["topologyKey"] for t in pod.anti_affinity if selects(t.get("labelSelector"), demand.labels)]
        if demand.domain_key and selects(demand.apart, pod.labels):
            keys.append(demand.domain_key)
        return ((key, node.labels[key]) for key in keys if node and key in node.labels)
