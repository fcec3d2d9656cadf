"""Keeps the placement that an accelerator needs when `affinity` or `pod_template` adds more.

Kubernetes' merge replaces these lists, which would let a pod start on the wrong nodes.
"""

from collections.abc import Callable, Sequence

from ..objects import Json, dig
from ..spec.patches import PATCH

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_Join = Callable[[list[Json], list[Json]], list[Json]]


def node_affinity(expressions: Sequence[Json]) -> Json:
    """The part of an `affinity` that requires all of these of a node."""
    terms = {"nodeSelectorTerms": [{"matchExpressions": list(expressions)}]}
    return {"nodeAffinity": {REQUIRED: terms}} if expressions else {}


def keep_placement(patch: Json, affinity: Json, tolerations: Sequence[Json]) -> Json:
    """A pod template's patch, with the derived items in each list that would replace them."""
    derived = {"spec": {"affinity": affinity, "tolerations": list(tolerations)}}
    lists: dict[tuple[str, ...], _Join] = {
        ("spec", "tolerations"): union,
        ("spec", "affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms"): _in_each_term,
        ("spec", "affinity", "podAffinity", REQUIRED): union,
        ("spec", "affinity", "podAntiAffinity", REQUIRED): union,
        ("spec", "affinity", "podAntiAffinity", PREFERRED): union,
    }
    for path, join in lists.items():
        if items := dig(derived, *path):
            patch = _joined(patch, path, items, join)
    return patch


def union(derived: Sequence[Json], own: list[Json]) -> list[Json]:
    return [item for item in derived if item not in own] + own


def _in_each_term(derived: list[Json], own: list[Json]) -> list[Json]:
    """Terms are alternatives, so each must hold the derived expressions."""
    key = "matchExpressions"
    terms = [_joined({key: []} | term, (key,), derived[0][key], union) for term in own]
    return terms or derived


def _joined(patch: Json, path: Sequence[str], derived: list[Json], join: _Join) -> Json:
    """A null or a `$patch` on the way says that the derived items are meant to go."""
    key, *below = path
    own = patch.get(key)
    if own is None or PATCH in patch or (not below and {PATCH: "replace"} in own):
        return patch
    return patch | {key: _joined(own, below, derived, join) if below else join(derived, own)}
