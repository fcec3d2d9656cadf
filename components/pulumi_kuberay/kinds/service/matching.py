"""Tells whether a RayService's cluster is the one that some config describes.

KubeRay replaces the cluster when a hash of the config moves. The hash leaves out the counts, takes appended
groups in place, and from 1.6 overlooks tolerations, which do shape pods.
"""

from ...manifest.normalise import normalise
from ...manifest.raycluster import GroupSpec, group_specs_of, head_of
from ...manifest.revision import PREFIX, REVISION, unstamped
from ...objects import Json, Object

REPLACES = f"{PREFIX}replaces"
"""On the head's template, the cluster that this one succeeds. It moves KubeRay's hash whenever we mean to."""
COUNTS = ("replicas", "minReplicas", "maxReplicas")

_NOT_CLUSTER_WIDE = ("headGroupSpec", "workerGroupSpecs", "suspend")


def can_become(cluster: Object, wanted: Object) -> bool:
    """Whether new counts and further groups are all that `cluster` lacks."""
    group_specs = {group_spec.name: group_spec for group_spec in group_specs_of(wanted)}
    return _cluster_wide(cluster) == _cluster_wide(wanted) and all(
        group_spec.name in group_specs and _matches(group_spec, group_specs[group_spec.name])
        for group_spec in group_specs_of(cluster)
    )


def predecessor(cluster: Object) -> str | None:
    name: str | None = head_of(cluster).annotations.get(REPLACES)
    return name


def is_made_from(cluster: Object, written: Object) -> bool:
    """Whether KubeRay made a cluster from the config that the RayService has now."""
    ours = {group_spec.name: group_spec.annotations.get(REVISION) for group_spec in group_specs_of(written)}
    return predecessor(cluster) == predecessor(written) and all(
        group_spec.name in ours and group_spec.annotations.get(REVISION) == ours[group_spec.name]
        for group_spec in group_specs_of(cluster)
    )


def contains(whole: object, part: object) -> bool:
    """Whether `whole` is `part`, but for fields that a server or a webhook has added."""
    if isinstance(part, dict) and isinstance(whole, dict):
        return all(contains(whole.get(key), value) for key, value in part.items())
    if isinstance(part, list) and isinstance(whole, list):
        return len(part) == len(whole) and all(map(contains, whole, part))
    return whole == part


def _matches(live: GroupSpec, wanted: GroupSpec) -> bool:
    """An adopted cluster has no stamps, and gets none, since they would move the hash."""
    has, wants = _content(live), _content(wanted)
    if (stamp := live.annotations.get(REVISION)) is None:
        return has == wants
    return stamp == wanted.annotations.get(REVISION) and has.keys() == wants.keys() and contains(has, wants)


def _content(group_spec: GroupSpec) -> Json:
    fields = {key: value for key, value in group_spec.spec.items() if key not in (*COUNTS, "scaleStrategy")}
    content: Json = normalise(fields | {"template": unstamped(group_spec.template)})
    return content


def _cluster_wide(cluster: Object) -> object:
    return normalise({key: value for key, value in cluster["spec"].items() if key not in _NOT_CLUSTER_WIDE})
