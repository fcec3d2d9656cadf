"""Sorts a cluster's pods into slices, and judges each against a RayCluster.

The plan, the rollout and `status` all start from this survey, so they cannot disagree about a pod.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..manifest.raycluster import (
    GroupSpec,
    group_specs_of,
    is_autoscaled,
    is_fault_tolerant,
    overwrites_command,
)
from ..manifest.revision import same_runtime, stamped_revision
from ..objects import Object, dig
from ..spec import HEAD
from .checkpoint import Checkpoint, surge_of
from .matching import has_edited_image, mismatches
from .pods import Pod
from .snapshot import Snapshot, is_suspended
from .work import Work

Slice = Sequence[Pod]


def pods_of(slices: Iterable[Slice]) -> list[Pod]:
    return [pod for hosts in slices for pod in hosts]


def is_running(hosts: Slice) -> bool:
    return any(pod.running for pod in hosts)


@dataclass
class Group:
    """The slices of the head or of one group. Each slice is in one of the five lists, in order of index."""

    spec: GroupSpec
    revision: str
    replicas: int
    """The slices that the operator keeps running, those of a surge included."""
    autoscaled: bool
    surge: int
    overwrites_command: bool
    work: Work
    current: list[Slice] = field(default_factory=list)
    stale: list[Slice] = field(default_factory=list)
    malformed: list[Slice] = field(default_factory=list)
    """Of a size that KubeRay either does not count or deletes itself, so that they cannot go in turn."""
    excess: list[Slice] = field(default_factory=list)
    terminating: list[Slice] = field(default_factory=list)
    """A host is terminating, or is named in `workersToDelete`."""
    unindexed: bool = False
    """Its pods need KubeRay's index labels and came without them."""

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def kept(self) -> list[Slice]:
        return self.current + self.stale

    @property
    def ready(self) -> int:
        return sum(map(self.is_ready, self.kept))

    @property
    def missing(self) -> int:
        """How many slices the operator has yet to make."""
        return max(self.replicas - len(self.kept) - len(self.malformed) - len(self.terminating), 0)

    @property
    def is_multislice(self) -> bool:
        return "MEGASCALE_NUM_SLICES" in self.spec.env

    @property
    def is_named_by_index(self) -> bool:
        """Whether a slice's index is part of its hosts' names, so that the indexes may have no gap."""
        return self.is_multislice or "SLICE_HOSTNAMES" in self.spec.env

    def is_ready(self, hosts: Slice) -> bool:
        return len(hosts) >= self.spec.hosts and all(pod.ready for pod in hosts)

    def is_current(self, pod: Pod) -> bool:
        if pod.overwrites_command != self.overwrites_command or has_edited_image(pod, self.spec):
            return False
        return not mismatches(pod, self.spec) if pod.revision is None else pod.revision == self.revision

    def cheapest_first(self, slices: Iterable[Slice]) -> list[Slice]:
        """Broken slices that hold no work, then idle ones, then busy ones. Equals keep their order."""
        return sorted(slices, key=lambda hosts: (any(map(self.work.is_busy, hosts)), self.is_ready(hosts)))

    def needed(self, checkpoint: Checkpoint) -> int:
        """How many slices must be ready before the rollout is done.

        An autoscaled group needs its minimum, or as many as it had when its rollout began. New capacity
        beyond that is the autoscaler's business.
        """
        replicas = self.replicas - self.surge
        if not self.autoscaled:
            return replicas
        return min(max(self.spec.minimum - self.surge, checkpoint.awaited.get(self.name, 0)), replicas)


def awaiting(checkpoint: Checkpoint, groups: Iterable[Group]) -> Checkpoint:
    """Note the size of autoscaled groups, so that a replacement is never taken for new capacity."""
    awaited = dict(checkpoint.awaited)
    for group in (group for group in groups if group.autoscaled):
        placed = sum(all(pod.node for pod in hosts) for hosts in group.stale + group.malformed)
        size = placed + sum(map(group.is_ready, group.current)) - group.surge
        awaited[group.name] = max(size, awaited.get(group.name, 0))
    return replace(checkpoint, awaited=awaited)


@dataclass(frozen=True)
class Survey:
    cr: Object
    """What the pods were judged against."""
    groups: Mapping[str, Group]
    """The head first, then the groups in the RayCluster's order."""
    orphans: Mapping[str, Sequence[Slice]]
    """Slices of groups that the RayCluster no longer has."""
    foreign: Sequence[Pod]
    """Pods with the cluster's labels that it does not own. They are never deleted."""

    @property
    def head(self) -> Group:
        return self.groups[HEAD]

    @property
    def workers(self) -> list[Group]:
        return [group for group in self.groups.values() if group.name != HEAD]

    @property
    def workers_outlive_head(self) -> bool:
        """Whether the workers can join the head that replaces the stale one."""
        old_heads = pods_of(self.head.stale)
        return is_fault_tolerant(self.cr) and all(
            same_runtime(pod.revision, self.head.revision) for pod in old_heads
        )


def survey(observed: Snapshot, cr: Object | None = None, *, indexing: bool = False) -> Survey:
    """Judge the observed pods against `cr`, which is the observed RayCluster unless given.

    `indexing` says whether the operator is expected to label slices.
    """
    cr, uid = cr or observed.cr, observed.uid
    surge, suspended = surge_of(cr), is_suspended(cr)
    by_group: dict[str, list[Pod]] = defaultdict(list)
    for pod in observed.own_pods:
        by_group[pod.group].append(pod)
    groups = {}
    for spec in group_specs_of(cr):
        replicas = 0 if suspended else spec.replicas
        groups[spec.name] = group = Group(
            spec,
            stamped_revision(cr, spec),
            replicas,
            autoscaled=is_autoscaled(cr) and spec.minimum < spec.maximum and not suspended,
            surge=min(surge.get(spec.name, 0), replicas),
            overwrites_command=overwrites_command(cr, spec.template),
            work=observed.work or Work(),
        )
        _sort_into(group, by_group.pop(spec.name, []), indexing)
    orphans = {name: _by_label(pods) for name, pods in sorted(by_group.items())}
    return Survey(cr, groups, orphans, [pod for pod in observed.pods if pod.owner != uid])


def _sort_into(group: Group, pods: list[Pod], indexing: bool) -> None:
    """Fill the group's lists. A slice goes into the first that fits it:

    terminating  a host is on its way out
    malformed    KubeRay does not count it, or it is stale and lacks a host
    excess       the group has more slices than it may have
    current      every host has the group's revision
    stale        any other
    """
    hosts_each, current = group.spec.hosts, {pod.uid for pod in pods if group.is_current(pod)}
    named = set(dig(group.spec.spec, "scaleStrategy", "workersToDelete") or ())
    going = {pod.uid for pod in pods if pod.terminating or pod.name in named}
    is_loose = _check_labels(group, pods, current, indexing)

    counted: list[Slice] = []
    for hosts in (
        _in_runs(pods, hosts_each, current, going) if is_loose else _slices(pods, hosts_each, current)
    ):
        is_uncounted = not is_loose and (hosts[0].slice is None if hosts_each > 1 else len(hosts) > 1)
        if any(pod.uid in going for pod in hosts):
            group.terminating.append(hosts)
        elif is_uncounted or (len(hosts) < hosts_each and not _all_in(hosts, current)):
            group.malformed.append(hosts)
        else:
            counted.append(hosts)

    counted.sort(
        key=lambda s: (s[0].index or 0, not _all_in(s, current), not group.is_ready(s), s[0].created)
    )
    excess, is_named_by_index = _excess(group, counted), group.is_named_by_index
    for hosts in counted:
        is_nameless = is_named_by_index and (hosts[0].index or 0) >= group.spec.maximum
        if hosts[0].uid in excess:
            group.excess.append(hosts)
        elif _all_in(hosts, current) and len(hosts) <= hosts_each and not is_nameless:
            group.current.append(hosts)
        else:
            group.stale.append(hosts)


def _check_labels(group: Group, pods: list[Pod], current: set[str], indexing: bool) -> bool:
    """Note whether index labels are missing. Returns whether a multi-host group is only loose pods."""
    is_multi_host = group.spec.hosts > 1
    # The newest pod shows what the operator does now, whatever is declared and whatever it did before.
    newest = max(
        pods, key=lambda pod: (pod.created, pod.slice is not None, pod.index is not None), default=None
    )
    if newest is None or (newest.slice if is_multi_host else newest.index) is not None:
        return False
    if indexing and newest.uid in current:
        group.unindexed = is_multi_host or "SLICE_INDEX" in group.spec.env
    return is_multi_host and (group.unindexed or not indexing)


def _excess(group: Group, counted: list[Slice]) -> set[str]:
    """The first host of each slice that a scale-down takes. Among equals it takes the highest index."""
    over = len(counted) - (group.spec.maximum if group.autoscaled else group.replicas)
    if over <= 0:
        return set()
    order = counted[::-1] if group.is_named_by_index else group.cheapest_first(reversed(counted))
    return {hosts[0].uid for hosts in order[:over]}


def _slices(pods: list[Pod], hosts_each: int, current: set[str]) -> Sequence[Slice]:
    if hosts_each > 1:
        return _by_label(pods)
    # Stale pods may be left from a time when the group had several hosts.
    return [[pod] for pod in pods if pod.uid in current] + _by_label(p for p in pods if p.uid not in current)


def _by_label(pods: Iterable[Pod]) -> list[list[Pod]]:
    slices: dict[str, list[Pod]] = defaultdict(list)
    for pod in sorted(pods, key=lambda pod: (pod.index or 0, pod.host or 0, pod.name)):
        slices[pod.slice or pod.uid].append(pod)
    return list(slices.values())


def _in_runs(pods: list[Pod], hosts_each: int, current: set[str], going: set[str]) -> Sequence[Slice]:
    """Without index labels there are no slices, so pods that were made together stand in for one."""
    slices = [[pod] for pod in pods if pod.uid in going]
    staying = sorted((p for p in pods if p.uid not in going), key=lambda p: (not p.ready, p.created, p.name))
    for is_current in (True, False):
        alike = [pod for pod in staying if (pod.uid in current) == is_current]
        slices += (alike[start : start + hosts_each] for start in range(0, len(alike), hosts_each))
    return slices


def _all_in(hosts: Slice, uids: set[str]) -> bool:
    return all(pod.uid in uids for pod in hosts)
