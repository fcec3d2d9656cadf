"""Merges the layers of a job or a service. Its `cluster` has layers of its own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from ..spec.base import snake_case
from .layers import Layer, Merged, resolve
from .tree import Node

KEYS = (_CLUSTER, _JOB, _SERVICE) = ("cluster", "job", "service")
"""The config keys that the commands and the shipped program look for."""

_ONLY_IN = {
    _JOB: {"entrypoint", "on_cluster", "submission_mode"},
    _SERVICE: {"serve_config", "upgrade"},
    _CLUSTER: {"ray_version", "image", "head", "worker_groups", "workers", "defaults"},
}


def kind_of(config: Mapping[str, object], key: str = "") -> str | None:
    """Which of `KEYS` a config is for, by the keys in it and then by its own. None if nothing tells."""
    given = {snake_case(str(each)) for each in config}
    if key == _CLUSTER:
        return key
    if key in KEYS and _CLUSTER in given:
        return key
    if kind := next((kind for kind, own in _ONLY_IN.items() if own & given), None):
        return kind
    if _CLUSTER not in given:
        return None
    raw = config.get("raw_spec")
    return _SERVICE if isinstance(raw, Mapping) and "serveConfigV2" in raw else _JOB


def resolve_workload(
    tops: Sequence[Layer], read: Callable[[str], Layer | None], keys: Sequence[str]
) -> Merged:
    """As `resolve`. The cluster of each layer goes over that of the one below, and over what it extends."""
    merged = resolve(tops, read, keys)
    clusters: list[Layer] = []
    for layer in (each for each in merged.layers if _CLUSTER in each.value):
        value, node = layer.value[_CLUSTER], layer.node and layer.node.entries.get(_CLUSTER)
        if isinstance(value, Mapping):
            clusters.append(Layer(f"{layer.name}.{_CLUSTER}".lstrip("."), value, layer.file, node))
        else:  # A null removes the cluster, and validation refuses anything else.
            clusters = []
    if not clusters:
        return merged
    cluster = resolve(clusters, read, keys)
    extended = [_nested(layer) for layer in cluster.layers if layer not in clusters]
    return Merged({**merged.value, _CLUSTER: cluster.value}, [*extended, *merged.layers])


def _nested(layer: Layer) -> Layer:
    """A cluster's layer as a job's or a service's, so that the path of a fault leads into it."""
    node = layer.node and Node({_CLUSTER: layer.node}, layer.node.line)
    return replace(layer, value={_CLUSTER: layer.value}, node=node)
