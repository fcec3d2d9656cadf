"""What a cluster has to offer: the little that we keep of its nodes and pods, and what can add nodes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ..manifest.placement import REQUIRED
from ..objects import Json, Object, dig
from .demand import NODE_NAME
from .resources import HOST_PORT, ONE, Amounts, amounts_of, requests_of
from .selectors import Labels


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    labels: Labels
    taints: Sequence[Json]
    allocatable: Amounts
    is_open: bool = True
    """It is ready, and neither cordoned nor being deleted."""

    @classmethod
    def of(cls, node: Object) -> "Node":
        metadata, conditions = node["metadata"], dig(node, "status", "conditions") or ()
        is_ready = any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)
        return cls(
            name=metadata["name"],
            labels={**metadata.get("labels", {}), NODE_NAME: metadata["name"]},
            taints=dig(node, "spec", "taints") or (),
            allocatable=amounts_of(dig(node, "status", "allocatable")),
            is_open=is_ready
            and not dig(node, "spec", "unschedulable")
            and "deletionTimestamp" not in metadata,
        )

    def has(self, resource: str) -> int:
        return ONE if resource.startswith(HOST_PORT) else self.allocatable.get(resource, 0)


@dataclass(frozen=True, slots=True)
class BoundPod:
    """A pod of any owner that holds room on a node."""

    uid: str
    node: str
    labels: Labels
    requests: Amounts
    anti_affinity: Sequence[Json] = ()

    @classmethod
    def of(cls, pod: Object) -> "BoundPod":
        spec = pod["spec"]
        terms = dig(spec, "affinity", "podAntiAffinity", REQUIRED) or ()
        labels = pod["metadata"].get("labels") or {}
        return cls(pod["metadata"]["uid"], spec.get("nodeName", ""), labels, requests_of(spec), terms)


@dataclass(frozen=True)
class Queue:
    """A ClusterQueue of Kueue's, with the cluster's ResourceFlavors."""

    cluster_queue: Json
    flavors: Sequence[Json]


@dataclass(frozen=True)
class Inventory:
    """None stands for what was not read, or is no kind of this cluster."""

    nodes: Sequence[Node] | None = None
    pods: Sequence[BoundPod] | None = None
    node_pools: Sequence[Json] | None = None
    node_claims: Sequence[Labels] | None = None
    """The labels of each."""
    compute_classes: Collection[str] | None = None
    queue: Queue | None = None
    """Where the pods are queued."""
