"""A live cluster's groups, slices and hosts, for `status` and `get_cluster`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Literal

from ..accelerators import count_chips
from ..manifest.summary import model_of_chip, name_of_chip
from ..objects import Json, dig, namespaced_name
from ..text import count, table
from .checkpoint import Checkpoint
from .conditions import dead_end, first_trouble, queued_reason
from .groups import Group, Slice, Survey, survey
from .pods import Pod
from .snapshot import Snapshot, is_suspended
from .work import Work

State = Literal["ready", "pending", "stale", "orphaned", "stopping"]
ClusterState = Literal["ready", "pending", "updating", "stale", "edited", "failed", "suspended", "queued"]
_MOST_SLICES_SHOWN = 8


@dataclass(frozen=True)
class HostStatus:
    pod: str
    index: int | None
    node: str | None
    state: State
    why: str | None


@dataclass(frozen=True)
class SliceWork:
    busy: bool
    summary: str
    jobs: Sequence[str]
    """The ids of the running jobs that lose something if the slice stops."""


@dataclass(frozen=True)
class SliceStatus:
    index: int | None
    state: State
    hosts: Sequence[HostStatus]
    work: SliceWork | None = None
    """None unless Ray was read."""

    @property
    def is_busy(self) -> bool:
        return bool(self.work and self.work.busy)


@dataclass(frozen=True)
class GroupStatus:
    """`replicas`, `ready`, `pending`, `stale` and `orphaned` count slices; the resources are one pod's."""

    name: str
    replicas: int
    min_replicas: int
    max_replicas: int
    num_of_hosts: int
    cpu: str | None
    memory: str | None
    accelerator: str | None
    chips_per_host: int
    ready: int
    pending: int
    stale: int
    orphaned: int
    slices: Sequence[SliceStatus]
    accelerator_model: str | None = None


@dataclass(frozen=True)
class JobStatus:
    id: str
    name: str
    age_seconds: int | None = field(compare=False)
    """Growing older is no change of status."""


@dataclass(frozen=True)
class ClusterWork:
    unreadable: str | None
    is_cut: bool
    jobs: Sequence[JobStatus]


@dataclass(frozen=True)
class ClusterStatus:
    name: str
    state: ClusterState
    why: str | None
    groups: Sequence[GroupStatus]
    work: ClusterWork | None = None
    """None unless it was asked for."""

    def to_json(self) -> Json:
        return asdict(
            self, dict_factory=lambda fields: dict(each for each in fields if each != ("work", None))
        )

    def __str__(self) -> str:
        header = ("GROUP", "EACH POD", "SLICES", "HOSTS", "CHIPS", "STATE")
        rows = [row for group in self.groups for row in _rows(group)]
        # Kueue's reason starts with the state.
        state = self.why if self.state == "queued" else ": ".join(filter(None, [self.state, self.why]))
        return "\n".join([f"{self.name}: {state}{self._activity()}", *table([header, *rows])])

    def _activity(self) -> str:
        if self.work is None:
            return ""
        if self.work.unreadable:
            return f"; cannot read Ray: {self.work.unreadable}"
        if self.work.jobs:
            return f"; {count(len(self.work.jobs), 'job')} running"
        is_busy = any(each.is_busy for group in self.groups for each in group.slices)
        return "; busy, with no job running" if is_busy else "; idle"


def status_of(observed: Snapshot, work: Work | None = None, edited: Sequence[str] = ()) -> ClusterStatus:
    """`edited` names the groups whose templates someone has changed since they were written."""
    status = _status(observed, edited)
    return status if work is None else _with_work(status, observed, work)


def _with_work(status: ClusterStatus, observed: Snapshot, work: Work) -> ClusterStatus:
    if work.unreadable:
        return replace(status, work=ClusterWork(work.unreadable, is_cut=False, jobs=[]))
    pods = {pod.name: pod for pod in observed.pods}

    def annotated(each: SliceStatus) -> SliceStatus:
        hosts = [pods[host.pod] for host in each.hosts]
        summary = work.describe(hosts)
        return replace(each, work=SliceWork(bool(summary), summary, sorted(work.jobs_on(hosts))))

    groups = [replace(group, slices=[annotated(each) for each in group.slices]) for group in status.groups]
    jobs = [
        JobStatus(key, job.name, None if job.age_seconds is None else max(int(job.age_seconds), 0))
        for key, job in sorted(work.jobs.items())
    ]
    return replace(status, groups=groups, work=ClusterWork(None, work.is_cut, jobs))


def _status(observed: Snapshot, edited: Sequence[str]) -> ClusterStatus:
    state = survey(observed)
    strays = {name: list(slices) for name, slices in state.orphans.items()}
    for pod in state.foreign:
        strays.setdefault(pod.group, []).append([pod])
    groups = [_group(group, strays.pop(group.name, [])) for group in state.groups.values()]
    groups += (_removed_group(name, slices) for name, slices in strays.items())
    return ClusterStatus(namespaced_name(observed.cr), *_headline(observed, state, groups, edited), groups)


def _headline(
    observed: Snapshot, state: Survey, groups: Sequence[GroupStatus], edited: Sequence[str]
) -> tuple[ClusterState, str | None]:
    """The first state that applies, and why."""
    if why := dead_end(observed, state):
        return "failed", why
    if is_suspended(observed.cr):
        why = queued_reason(observed)
        return "queued" if why else "suspended", why
    if edited:
        return "edited", f"the template of {', '.join(edited)} was changed by hand; `pulumi up` undoes that"
    old = [group.name for group in groups if group.stale or group.orphaned]
    if not (old or any(group.pending for group in groups)):
        return "ready", None
    if why := first_trouble(state, only_terminal=True):
        return "failed", why
    if failure := Checkpoint.of(observed.cr).failure:
        return "failed", "; ".join(
            filter(None, [f"the last update gave up: {failure}", first_trouble(state)])
        )
    if not old:
        return "pending", first_trouble(state)
    left = count(sum(group.stale + group.orphaned for group in groups), "old slice")
    if any(_is_in_motion(group) for group in state.groups.values() if group.name in old):
        return "updating", "; ".join(
            filter(None, [f"{left} of {', '.join(old)} to go", first_trouble(state)])
        )
    return "stale", f"{left} of {', '.join(old)}, and no replacement has begun"


def _is_in_motion(group: Group) -> bool:
    """Whether a slice is making way, or its successor is starting."""
    return bool(
        group.terminating or group.missing or group.surge or not all(map(group.is_ready, group.current))
    )


def _group(group: Group, foreign: Sequence[Slice]) -> GroupStatus:
    spec = group.spec
    slices = [_slice(hosts, "ready" if group.is_ready(hosts) else "pending") for hosts in group.current]
    slices += (_slice(hosts, "stale") for hosts in group.stale)
    slices += (_slice(hosts, "orphaned") for hosts in [*group.malformed, *group.excess, *foreign])
    slices += (_slice(hosts, "stopping") for hosts in group.terminating)
    states = Counter(each.state for each in slices)
    resource, chips = count_chips(spec.limits)
    return GroupStatus(
        name=group.name,
        replicas=group.replicas,
        min_replicas=spec.minimum,
        max_replicas=spec.maximum,
        num_of_hosts=spec.hosts,
        cpu=_size(spec.container, "cpu"),
        memory=_size(spec.container, "memory"),
        accelerator=name_of_chip(resource, spec) or None,
        chips_per_host=chips,
        ready=states["ready"],
        pending=max(states["pending"], group.replicas - states["ready"] - states["stale"]),
        stale=states["stale"],
        orphaned=states["orphaned"],
        slices=sorted(slices, key=lambda each: each.index or 0),
        accelerator_model=model_of_chip(resource, spec),
    )


def _removed_group(name: str, slices: Sequence[Slice]) -> GroupStatus:
    pod = slices[0][0]
    container = dig(pod.containers, 0) or {}
    cpu, memory, chip = (
        _size(container, "cpu"),
        _size(container, "memory"),
        name_of_chip(pod.chip_resource, None),
    )
    orphans = [_slice(hosts, "orphaned") for hosts in slices]
    return GroupStatus(
        name, 0, 0, 0, len(slices[0]), cpu, memory, chip or None, pod.chips, 0, 0, 0, len(slices), orphans
    )


def _slice(hosts: Slice, state: State) -> SliceStatus:
    def host(pod: Pod) -> HostStatus:
        own: State = "ready" if state == "pending" and pod.ready else state
        return HostStatus(pod.name, pod.host, pod.node, own, pod.not_ready.why if pod.not_ready else None)

    return SliceStatus(hosts[0].index, state, [host(pod) for pod in hosts])


def _size(container: Json, resource: str) -> str | None:
    request, limit = (dig(container, "resources", side, resource) for side in ("requests", "limits"))
    return "/".join(dict.fromkeys(str(amount) for amount in (request, limit) if amount is not None)) or None


def _rows(group: GroupStatus) -> Iterator[Sequence[str]]:
    chips, wanted = group.chips_per_host, group.replicas * group.num_of_hosts
    chip = dict.fromkeys([group.accelerator, group.accelerator_model])
    each = [
        group.cpu and f"{group.cpu} CPU",
        group.memory,
        group.accelerator and f"{chips} x {' '.join(filter(None, chip))}",
    ]
    # A stale slice is up until its turn comes.
    kept = [each_slice for each_slice in group.slices if each_slice.state in ("ready", "pending", "stale")]
    up = [sum(host.why is None for host in each_slice.hosts) for each_slice in kept]
    slices, hosts = sum(number >= group.num_of_hosts for number in up), sum(up)
    states = {"pending": group.pending, "stale": group.stale, "orphaned": group.orphaned}
    summary = ", ".join(f"{number} {state}" for state, number in states.items() if number)
    busy = sum(each_slice.is_busy for each_slice in group.slices)
    yield (
        group.name,
        ", ".join(filter(None, each)),
        f"{slices}/{group.replicas}",
        f"{hosts}/{wanted}",
        f"{hosts * chips}/{wanted * chips}" if chips else "-",
        (summary or ("ready" if group.replicas else "empty")) + (f", {busy} busy" if busy else ""),
    )
    yield from _slice_rows(group)


def _slice_rows(group: GroupStatus) -> Iterator[Sequence[str]]:
    """Whatever is not ready or is busy gets a line, and so does every slice of a small multi-host group."""
    show_all = group.num_of_hosts > 1 and len(group.slices) <= _MOST_SLICES_SHOWN
    shown = [each for each in group.slices if show_all or each.state != "ready" or each.is_busy]
    if len(shown) > _MOST_SLICES_SHOWN:
        shown.sort(key=lambda each: each.state == "ready")
    for each_slice in shown[:_MOST_SLICES_SHOWN]:
        size = len(each_slice.hosts)
        name = (
            f"slice {each_slice.index}"
            if size > 1 and each_slice.index is not None
            else each_slice.hosts[0].pod
        )
        why = next((f": {host.why}" for host in each_slice.hosts if host.why), "")
        up = sum(host.why is None for host in each_slice.hosts)
        doing = f"; {each_slice.work.summary or 'idle'}" if each_slice.work else ""
        yield (f"  {name}", "", "", f"{up}/{size}", "", each_slice.state + why + doing)
    if len(shown) > _MOST_SLICES_SHOWN:
        yield (f"  and {count(len(shown) - _MOST_SLICES_SHOWN, 'other')}; --json lists all",)
