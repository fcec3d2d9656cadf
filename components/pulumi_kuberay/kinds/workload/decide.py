"""What the decisions for a RayJob and for a RayService have in common."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...accelerators import count_chips
from ...manifest.normalise import normalise
from ...manifest.raycluster import GroupSpec, group_specs_of
from ...manifest.revision import is_stamp
from ...manifest.summary import name_of_chip
from ...objects import Json, Object, dig, present
from ...observed.pods import Pod
from ...observed.snapshot import Snapshot
from ...plan import guard
from ...plan.changes import Action, Change
from ...plan.decision import Decision
from ...plan.field_diff import differences
from ...plan.policy import Policy
from ...plan.reasons import config_reasons, restart_reasons
from ...spec import HEAD, ClusterSpec, Update
from ...text import count

_ANY_WORKERS = ""
"""No group has this name, so only a keyword allows it."""


@dataclass(frozen=True)
class WorkloadDecision(Decision):
    keeps_cluster: bool = False


def policy_of(spec: Any, environ: Mapping[str, str]) -> Policy:
    """The policy of a job's or a service's cluster, with the workload's own guard and wait."""
    own = {"update": Update(**spec.update.model_dump(exclude_unset=True)), "wait": spec.wait}
    return Policy.of((spec.cluster or ClusterSpec.model_construct()).model_copy(update=own), environ)


def starting(
    group_spec: GroupSpec, slices: int, action: Action = "add", reasons: Sequence[str] = ()
) -> Change:
    pods, (resource, chips) = slices * group_spec.hosts, count_chips(group_spec.limits)
    chip = name_of_chip(resource, group_spec)
    return Change(group_spec.name, action, reasons, pods, slices, pods * chips, chip, starts=pods)


def stopping(
    group_spec: GroupSpec, pods: Sequence[Pod], action: Action = "remove", reasons: Sequence[str] = ()
) -> Change:
    return Change(
        group_spec.name,
        action,
        reasons,
        pods=len(pods),
        slices=len(pods) // group_spec.hosts,
        chips=sum(pod.chips for pod in pods),
        chip_name=name_of_chip(count_chips(group_spec.limits)[0], group_spec),
        stops=len(pods),
        running=sum(pod.running for pod in pods),
    )


def new_cluster(cluster: Json | None, old: Object | None = None) -> list[Change]:
    """A row for each group of a cluster that starts, with how it differs from the one before."""
    reasons = cluster_differences(old, cluster) if old and cluster else {}
    return [
        starting(group_spec, group_spec.replicas, reasons=reasons.get(group_spec.name, ()))
        for group_spec in (group_specs_of(cluster) if cluster else ())
    ]


def old_cluster(cluster: Snapshot, reason: str = "") -> list[Change]:
    """A row for each group of a cluster that goes."""
    pods = [pod for pod in cluster.own_pods if not pod.terminating]
    return [
        stopping(group_spec, own, reasons=[reason] if reason else [])
        for group_spec in group_specs_of(cluster.cr)
        if (own := [pod for pod in pods if pod.group == group_spec.name])
    ]


def cluster_differences(old: Object, new: Json) -> dict[str, list[str]]:
    """By group. The metadata is the workload's, and is compared as such."""
    old = {**old, "metadata": new["metadata"]}
    before = {group_spec.name: group_spec for group_spec in group_specs_of(old)}
    found = {}
    for group_spec in group_specs_of(new):
        if (was := before.pop(group_spec.name, None)) is None:
            found[group_spec.name] = ["a new group"]
            continue
        reasons = restart_reasons(old, was, new, group_spec) + config_reasons(old, was, new, group_spec)
        if was.minimum == was.maximum and group_spec.minimum == group_spec.maximum:
            reasons = [each for each in reasons if not each.startswith(("min_replicas", "max_replicas"))]
        if was.replicas != group_spec.replicas:
            reasons.append(f"replicas: {was.replicas} -> {group_spec.replicas}")
        found[group_spec.name] = list(dict.fromkeys(reasons))
    found[HEAD] += (f"the group {name} is removed" for name in before)
    return found


def own_differences(
    live: Object,
    declared: Object,
    previous: Object | None,
    take_keys: Callable[[Json], Json],
    skipped: Collection[str],
) -> Iterator[str]:
    """The differences outside the cluster, in the keys that `import` would take from the spec's fields."""

    def view(cr: Object) -> Json:
        rest = {
            field: value for field, value in normalise(cr["spec"]).items() if field not in skipped and value
        }
        config = take_keys(rest) | present(raw_spec=rest)
        for part in ("labels", "annotations"):
            ours = {key for each in (declared, previous) for key in dig(each, "metadata", part) or ()}
            has = dig(cr, "metadata", part) or {}
            config |= {
                f"metadata.{part}.{key}": has[key] for key in sorted(ours & has.keys()) if not is_stamp(key)
            }
        return config

    return differences(view(live), view(declared))


def with_whole_lists(document: object) -> object:
    """A runtime env or a Serve config for `differences`, which would read `env` or `ports` as a pod's."""
    if isinstance(document, dict):
        return {key: with_whole_lists(inner) for key, inner in document.items()}
    return tuple(document) if isinstance(document, list) else document


def extent(changes: Iterable[Change]) -> str:
    """Pods and chips, as in `5 pods and 16 H100 chips`."""
    rows, chips = list(changes), Counter[str]()
    for change in rows:
        chips[change.chip_name] += change.chips
    parts = [count(number, f"{name} chip") for name, number in chips.items() if number]
    return " and ".join([count(sum(change.pods for change in rows), "pod"), *parts])


def forbidden(changes: Iterable[Change], policy: Policy, *, is_outage: bool) -> str | None:
    """Why `update.allow` forbids some changes. A head that nothing depends on any more counts as a worker."""
    groups = dict.fromkeys(change.group for change in changes if change.running)
    if not is_outage and policy.allows(_ANY_WORKERS):
        groups.pop(HEAD, None)
    return guard.not_allowed(groups, policy)
