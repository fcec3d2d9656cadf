"""What an update does to the node pools and to the protection of running pods."""

from collections import Counter
from collections.abc import Iterable, Iterator

from ..manifest.eviction import protection_of
from ..manifest.pools import own_pool
from ..manifest.raycluster import worker_specs_of
from ..objects import UNKNOWN, Object
from ..observed.pods import Pod
from ..text import count


def pools_of(cluster: Object | None) -> set[str]:
    return set(filter(None, (own_pool(group.pod) for group in worker_specs_of(cluster or {}))))


def pools_that_go(old: Object | None, new: Object | None, pods: Iterable[Pod] = ()) -> set[str]:
    """After a failed update, `pods` may be on a pool that the `old` cluster no longer names."""
    staying = pools_of(new)
    used = pools_of(old) | {pod.node_pool for pod in pods if pod.node_pool}
    return set() if UNKNOWN in staying else used - staying


def pool_notes(old: Object | None, new: Object | None, pods: Iterable[Pod] = ()) -> Iterator[str]:
    yield from (f"The node pool {name} is new." for name in sorted(pools_of(new) - pools_of(old) - {UNKNOWN}))
    for name in sorted(pools_that_go(old, new, pods)):
        yield f"The node pool {name} goes last, with its nodes."


def protections(cluster: Object | None, pods: Iterable[Pod]) -> list[tuple[Pod, str | None]]:
    """The pods whose protection from eviction is not their declared group's, each with the one it gets."""
    wanted = {group.name: protection_of(group.template) for group in worker_specs_of(cluster or {})}
    staying = (pod for pod in pods if pod.group in wanted and not pod.terminating)
    return [(pod, wanted[pod.group]) for pod in staying if pod.protection != wanted[pod.group]]


def protection_notes(cluster: Object | None, pods: Iterable[Pod]) -> Iterator[str]:
    changed = Counter((pod.group, note is None) for pod, note in protections(cluster, pods))
    for (group, is_evictable), number in changed.items():
        yield f"{group}: evictable becomes {str(is_evictable).lower()} on {count(number, 'pod')}, in place"
