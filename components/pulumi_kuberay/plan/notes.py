"""The lines under a plan: what a user should know that no count of pods says."""

from collections.abc import Iterator

from ..manifest.drain import TIMEOUT_VARIABLE
from ..manifest.revision import service_shape
from ..manifest.types import Declared, Live
from ..objects import Json, dig
from ..observed.checkpoint import Checkpoint
from ..observed.groups import Group, Survey, pods_of
from ..observed.snapshot import Snapshot, is_suspended
from ..spec import HEAD
from ..text import count
from . import guard, kueue
from .policy import Policy
from .restarts import GroupRestart, Restarts

_RAYS_OWN_DRAIN_SECONDS = "30"


def on_the_cluster(before: Json, after: Survey, going: Restarts) -> Iterator[str]:
    if going.full:
        yield going.full.note
    elif is_suspended(after.cr):
        if not is_suspended(before):
            yield "The cluster is suspended: the whole cluster goes down, and every job ends."
    elif going.groups[HEAD].replaced:
        yield "The head restarts, and what runs on it ends. With fault tolerance, workers outlive it."


def on_the_write(live: Live, before: Json, after: Survey, declared: Declared) -> Iterator[str]:
    if repair := kueue.repair(live, declared):
        yield repair
    if service_shape(before) != service_shape(after.cr):
        yield "The head Service is rebuilt, so its address may change."


def on_the_pods(observed: Snapshot, after: Survey, going: Restarts, policy: Policy) -> Iterator[str]:
    if observed.work and observed.work.unreadable:
        yield f"The work on these pods is not known, because Ray cannot be read: {observed.work.unreadable}"
    if held := guard.waiting(going.pods, observed.work, policy):
        yield f"The update waits for the work on {', '.join(held)} to end (update.when_busy: wait)."
    checkpoint = Checkpoint.of(observed.cr)
    for group in after.groups.values():
        yield from _shorter_drain(going.groups[group.name], policy)
        if going.full:
            continue
        if group.stale and policy.is_manual(group.name):
            yield left_stale(group)
            if _loses_a_secret(group, after):
                yield f"{group.name}: they read a Secret that goes, so no container can restart in them"
        unready = [pod.not_ready.why for pod in pods_of(group.current) if pod.not_ready]
        if unready and group.ready < group.needed(checkpoint):
            yield f"{group.name}: {count(len(unready), 'pod')} not ready: {unready[0]}"
        if ending := pods_of(group.terminating):
            yield f"{group.name}: {count(len(ending), 'pod')} already terminating, such as {ending[0].name}"
    if after.foreign:
        names = ", ".join(pod.name for pod in after.foreign[:3])
        yield f"Pods with this cluster's labels but another owner are left alone: {names}"


def left_stale(group: Group) -> str:
    return f"{group.name}: {count(len(pods_of(group.stale)), 'pod')} left stale by update.strategy: manual"


def _shorter_drain(going: GroupRestart, policy: Policy) -> Iterator[str]:
    """A pod drains for as long as it was made to, whatever its template says now."""
    seconds, pods = policy.update_of(going.group.name).drain_seconds, guard.at_stake(pods_of(going.replaced))
    if not seconds or not pods or going.group.name == HEAD:
        return
    old = pods[0].env.get(TIMEOUT_VARIABLE, {}).get("value", _RAYS_OWN_DRAIN_SECONDS)
    if old != str(seconds):
        yield f"{going.group.name}: the pods that stop now get {old} s to drain, and new ones {seconds} s"


def _loses_a_secret(group: Group, after: Survey) -> bool:
    """Pulumi deletes the Secret of an old secret value, even if stale pods still refer to it."""
    env = (entry for pod in pods_of(group.stale) for entry in pod.env.values())
    names = {dig(entry, "valueFrom", "secretKeyRef", "name") or "" for entry in env}
    ours = f"{after.cr['metadata']['name']}-env-"
    return any(name.startswith(ours) and name not in str(after.cr) for name in names)
