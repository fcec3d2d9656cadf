"""Which slices go, and whether together or in turn.

The preview puts the answer into words, and the rollout asks again on every tick and paces it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..manifest.normalise import normalise
from ..manifest.raycluster import group_specs_of
from ..objects import UNKNOWN, Object, copied, dig
from ..observed.checkpoint import Checkpoint
from ..observed.groups import Group, Slice, Survey, pods_of
from ..observed.pods import Pod
from ..observed.snapshot import is_suspended
from ..spec import HEAD
from .policy import Policy

FOLLOWS_THE_HEAD = "follows the head"


@dataclass(frozen=True)
class FullRestart:
    """Why every pod goes, whichever groups were edited."""

    reason: str
    """Short, for each group's line."""
    note: str
    certain: bool = True
    """False where it depends on a value that is unknown at preview."""
    spares_head: bool = False


@dataclass(frozen=True)
class GroupRestart:
    group: Group
    replaced: Sequence[Slice]
    """Slices that get a successor, in the order in which they go."""
    together: bool
    """They go at once, and not in turn."""
    rebuilt: Sequence[Slice]
    """Malformed slices that get a successor. They cannot wait for their turn."""
    dropped: Sequence[Slice]
    """Malformed slices for which the group has no room, and pods that the operator leaves behind."""
    unneeded: Sequence[Slice]
    """Slices that a surge added, and for which no stale slice is left to make way."""

    @property
    def successors_started(self) -> int:
        """How many of the replaced slices have their successor already, from a surge."""
        return min(_above_its_count(self.group), len(self.replaced))

    @property
    def slices(self) -> list[Slice]:
        return [*self.replaced, *self.rebuilt, *self.dropped, *self.unneeded, *self.group.excess]


@dataclass(frozen=True)
class Restarts:
    groups: Mapping[str, GroupRestart]
    orphans: Sequence[Slice]
    full: FullRestart | None

    @property
    def pods(self) -> list[Pod]:
        """Every pod that goes."""
        return pods_of([*(hosts for each in self.groups.values() for hosts in each.slices), *self.orphans])


def restarts(
    state: Survey, policy: Policy, checkpoint: Checkpoint, by_write: FullRestart | None = None
) -> Restarts:
    """`by_write` is given if the write itself takes the cluster down."""
    full = by_write or _with_the_head(state, policy, checkpoint)
    groups = {name: _of_group(group, policy, full) for name, group in state.groups.items()}
    return Restarts(groups, [hosts for slices in state.orphans.values() for hosts in slices], full)


def _of_group(group: Group, policy: Policy, full: FullRestart | None) -> GroupRestart:
    """The first case that applies decides which slices are replaced:

    a full restart            all, together
    strategy: manual          none
    multislice, if any stale  all, together, since they run one job
    strategy: recreate        the stale ones, together
    strategy: rolling         the stale ones, in turn
    """
    strategy = policy.update_of(group.name).strategy
    if full and not (group.name == HEAD and full.spares_head):
        replaced, together = group.kept, True
    elif strategy == "manual":
        replaced, together = [], False
    elif group.is_multislice and group.stale:
        replaced, together = group.kept, True
    else:
        replaced, together = group.stale, strategy == "recreate"
    room = max(group.replicas - group.surge - len(group.kept), 0)
    spare = max(_above_its_count(group) - len(replaced), 0)
    staying = group.cheapest_first([*reversed(group.current), *group.stale]) if spare else []
    unneeded = [hosts for hosts in staying if hosts not in replaced][:spare]
    # A multislice group's stale slices go last, so that a restart which is cut short leaves a sign.
    order = replaced if group.is_multislice else group.cheapest_first(replaced)
    dropped = [*group.malformed[room:], *_left_behind(group, policy)]
    return GroupRestart(group, order, together, group.malformed[:room], dropped, unneeded)


def _left_behind(group: Group, policy: Policy) -> Iterator[Slice]:
    """Pods that seem to be on their way out, and that the operator leaves now that `numOfHosts` differs."""
    for hosts in group.terminating:
        left = [pod for pod in hosts if not pod.terminating]
        # The rest of a larger slice passes for a whole one.
        is_half_deleted = group.spec.hosts <= len(left) < len(hosts)
        # In a group of slices, a name in `workersToDelete` has no effect on a pod that belongs to none.
        is_named_in_vain = policy.indexing and group.spec.hosts > 1 and hosts[0].slice is None
        if left and (is_half_deleted or is_named_in_vain):
            yield left


def _above_its_count(group: Group) -> int:
    return min(max(len(group.kept) - (group.replicas - group.surge), 0), group.surge)


def _with_the_head(state: Survey, policy: Policy, checkpoint: Checkpoint) -> FullRestart | None:
    """Without fault tolerance, no worker can join a new head."""
    if is_suspended(state.cr):
        return None
    head_restarts = bool(state.head.stale) and not policy.is_manual(HEAD)
    if head_restarts and not state.workers_outlive_head:
        is_known = state.head.revision != UNKNOWN
        why = (
            "its Ray version, Python version, auth or store changes, which fault tolerance cannot bridge"
            if "gcsFaultToleranceOptions" in state.cr["spec"]
            else "fault tolerance is off"
        )
        verb = "restarts" if is_known else "may restart"
        note = f"The head {verb}, and {why}: every job ends, and every worker restarts."
        return FullRestart(FOLLOWS_THE_HEAD, note, is_known)
    if checkpoint.workers_follow:
        note = "An earlier update restarted the head, and the workers have yet to follow."
        return FullRestart(FOLLOWS_THE_HEAD, note, spares_head=True)
    return None


def by_recreate_strategy(live: Object, desired: Object, *, certain: bool) -> FullRestart | None:
    """Whether the operator's own Recreate strategy answers this write by deleting every pod."""
    if dig(desired, "spec", "upgradeStrategy", "type") != "Recreate":
        return None
    # The head remembers the spec that it was made from, so earlier edits count once the strategy is on.
    is_new = dig(live, "spec", "upgradeStrategy", "type") != "Recreate"
    if not (is_new and live["metadata"].get("generation", 1) > 1) and _hashed(live) == _hashed(desired):
        return None
    note = (
        "KubeRay's Recreate strategy deletes every pod at once, the head included, and every job ends. "
        "Remove raw_spec.upgradeStrategy, in this same update if you like, to avoid that."
    )
    return FullRestart("KubeRay's Recreate strategy", note, certain)


def _hashed(cr: Object) -> object:
    """The part of a spec that the operator hashes."""
    cr = {"spec": copied(cr["spec"]) | {"upgradeStrategy": None}}
    for group in group_specs_of(cr):
        for field in ("replicas", "minReplicas", "maxReplicas", "scaleStrategy"):
            group.spec.pop(field, None)
        for field in ("tolerations", "schedulingGates"):
            group.pod.pop(field, None)
    return normalise(cr["spec"])
