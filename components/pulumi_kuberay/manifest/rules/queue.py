"""Kueue's limits on a RayCluster."""

from collections import Counter
from collections.abc import Iterator

from ...faults import NO_VALUE, Fault
from ...names import dns_label_problem
from ...objects import dig
from .. import kueue
from ..placement import REQUIRED
from ..raycluster import REPLICA_NAME, GroupSpec
from .context import Context

_MOST_GROUPS = 7  # Up to Kueue 0.17. Later releases take more, so the server decides.


def check(context: Context) -> Iterator[Fault]:
    if not (name := kueue.queue_of(context.cr)):
        return
    if (labelled := context.spec.labels.get(kueue.QUEUE_NAME, name)) != name:
        yield Fault(f"labels.{kueue.QUEUE_NAME}", labelled, f"contradicts queue: {name}", "remove the label")
    if len(context.groups) > _MOST_GROUPS:
        problem = f"groups are more than the {_MOST_GROUPS} that Kueue admits up to 0.17"
        fix = "use fewer, or check your Kueue: 0.18 admits 9, and 0.19 admits 17"
        yield Fault("worker_groups", len(context.groups), problem, fix, warning=True)
    if context.autoscaled and not kueue.is_elastic(context.cr):
        fix = f"turn it off, or write queue: {{name: {name}, elastic: true}}"
        yield Fault("autoscaler", NO_VALUE, "is refused by Kueue outside elastic jobs", fix)
    if "suspend" in context.cr["spec"]:
        fix = "remove it; to stop a queued cluster, deactivate its Workload"
        yield Fault(
            "suspend", context.cr["spec"]["suspend"], "belongs to Kueue on a cluster with a queue", fix
        )
    pod_sets = Counter(group.name.lower() for group in context.groups)
    for group in context.groups:
        if dns_label_problem(group.name.lower()) or pod_sets[group.name.lower()] > 1:
            fix = "use a distinct name of lower-case letters, digits and dashes"
            yield Fault(
                context.path(group, "name", "groupName"), group.name, "cannot name a pod set of Kueue", fix
            )
        yield from _topology(context, group)


def _topology(context: Context, group: GroupSpec) -> Iterator[Fault]:
    if kueue.SLICE_SIZE not in group.annotations:
        queue = context.spec.queue_options
        if queue and queue.topology and group.hosts > 1:
            path = context.path(group, "num_of_hosts", "numOfHosts")
            fix = "declare the group under worker_groups"
            yield Fault(
                path,
                group.hosts,
                "hosts are in a group that queue.topology does not apply to",
                fix,
                warning=True,
            )
        return
    fewest = most = context.path(group, "replicas", "replicas")
    if group.minimum < group.maximum:
        fewest = context.path(group, "min_replicas", "minReplicas")
        most = context.path(group, "max_replicas", "maxReplicas") if context.autoscaled else most
    slices = group.maximum if context.autoscaled else group.replicas
    if group.minimum == 0:
        fix = "keep at least one slice, or remove queue.topology"
        yield Fault(fewest, 0, "slices cannot be placed by topology", fix)
    elif slices > 1 and (harm := _mixing(group)):
        fix = "declare a group for each slice, or queue without topology, here and in the flavor"
        yield Fault(most, slices, f"slices look alike to Kueue, which may {harm}", fix, warning=True)


def _mixing(group: GroupSpec) -> str | None:
    """The harm that Kueue can do: it reserves room for whole slices, then fills it with pods in any order."""
    level = group.annotations.get(kueue.SLICE_TOPOLOGY)
    if level is None or group.hosts == 1:
        return None
    is_together = group.annotations.get(kueue.GROUP_TOPOLOGY) == level
    shared = _slice_domains(group, "podAffinity", "matchLabelKeys")
    exclusive = _slice_domains(group, "podAntiAffinity", "mismatchLabelKeys")
    if shared and (exclusive or shared != {level} or not is_together):
        return "send hosts to nodes that their slice's affinity forbids, where they stay pending"
    return None if is_together else f"split each over more than one {level}"


def _slice_domains(group: GroupSpec, kind: str, field: str) -> set[str]:
    """The topology keys of the required terms that tell one slice from another."""
    terms = dig(group.pod, "affinity", kind, REQUIRED) or ()
    return {term.get("topologyKey") for term in terms if REPLICA_NAME in (term.get(field) or ())}
