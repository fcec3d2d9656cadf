"""What was read from a cluster at one moment."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import cast

from ..accelerators import count_chips
from ..manifest.eviction import protection_of
from ..manifest.kueue import queue_of
from ..manifest.pools import own_pool
from ..manifest.raycluster import GroupSpec, group_specs_of, overwrites_command
from ..manifest.revision import stamped_revision
from ..manifest.types import Declared, Live
from ..objects import Json, Object, uid_of
from .pods import Pod
from .work import Work


@dataclass(frozen=True)
class Snapshot:
    cr: Live
    pods: Sequence[Pod] = ()
    services: Sequence[Json] | None = None
    """The head Services; None if they were not read."""
    workloads: Sequence[Json] = ()
    events: Sequence[Json] = ()
    work: Work | None = None
    """What Ray is running; None if Ray was not asked."""
    dry_run: Object | None = None
    """What the API server would store for the declared RayCluster; None if it was not asked."""

    @property
    def uid(self) -> str | None:
        return uid_of(self.cr)

    @property
    def own_pods(self) -> list[Pod]:
        """Pods with the cluster's labels may have another owner."""
        uid = self.uid
        return [pod for pod in self.pods if pod.owner == uid]

    def with_work(self, read: Callable[["Snapshot"], Work]) -> "Snapshot":
        return replace(self, work=read(self))

    def with_pods(self, changed: Sequence[Pod]) -> "Snapshot":
        by_uid = {pod.uid: pod for pod in changed}
        return replace(self, pods=[by_uid.get(pod.uid, pod) for pod in self.pods]) if changed else self

    @classmethod
    def assumed(cls, declared: Declared) -> "Snapshot":
        """A cluster that runs just what it declares, for a plan made without access to it."""
        # Kueue suspends every cluster as it is made, which is when the state records it.
        groups = [] if is_suspended(declared) and not queue_of(declared) else group_specs_of(declared)
        return cls(cast(Live, declared), [pod for group in groups for pod in _assumed_pods(declared, group)])


def _assumed_pods(cr: Declared, group: GroupSpec) -> Iterator[Pod]:
    revision, (resource, chips) = stamped_revision(cr, group), count_chips(group.limits)
    owner, own_command = uid_of(cr), overwrites_command(cr, group.template)
    for index in range(group.replicas):
        slice_name = f"{group.name}-{index}" if group.hosts > 1 else None
        for host in range(group.hosts):
            name = f"{group.name}-{index}-{host}"
            yield Pod(
                name,
                name,
                group.name,
                owner,
                revision,
                slice_name,
                index,
                host,
                chip_resource=resource,
                chips=chips,
                overwrites_command=own_command,
                protection=protection_of(group.template),
                node_pool=own_pool(group.pod),
            )


def is_suspended(cr: Object) -> bool:
    return bool(cr["spec"].get("suspend") or cr["spec"].get("idleSuspend"))
