"""Reads what a cluster has to offer to new pods, with one list of each kind."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from ..k8s.client import Client
from ..k8s.errors import ApiError, ForbiddenError, NotServedError
from ..k8s.informer import Source
from ..nodes import BoundPod, Inventory, Node, Queue
from ..objects import Json, dig

T = TypeVar("T")

_HOLDS_ROOM = "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"


def read_inventory(api: Client, queue: str | None, pools: Sequence[Json], *, with_pods: bool) -> Inventory:
    """`pools` are those that the update makes or changes first."""
    if (nodes := _listed(api, "nodes", Node.of)) is None:
        return Inventory()
    node_pools = _listed(api, "nodepools", dict)
    classes = _listed(api, "computeclasses", _name)
    own = {_name(pool): pool for pool in pools if pool["kind"] == "NodePool"}
    if node_pools is not None:
        node_pools = [*own.values(), *(pool for pool in node_pools if _name(pool) not in own)]
    if classes is not None:
        classes += (_name(pool) for pool in pools if pool["kind"] == "ComputeClass")
    return Inventory(
        nodes=nodes,
        pods=_listed(api.everywhere(), "pods", BoundPod.of, _HOLDS_ROOM) if with_pods else None,
        node_pools=node_pools,
        node_claims=None if node_pools is None else _listed(api, "nodeclaims", _labels),
        compute_classes=classes,
        queue=_queue(api, queue) if queue else None,
    )


def _listed(api: Client, plural: str, read: Callable[[Json], T], fields: str = "") -> list[T] | None:
    try:
        return list(Source(plural, {"fieldSelector": fields} if fields else {}, read).items(api))
    except ApiError as error:
        if error.is_passing:
            raise
        return None  # Not served, or refused by RBAC or by a proxy.


def _queue(api: Client, name: str) -> Queue | None:
    try:
        target = dig(api.get("localqueues", name), "spec", "clusterQueue")
        cluster_queue = api.get("clusterqueues", target) if target else None
    except (ForbiddenError, NotServedError):
        return None
    flavors = _listed(api, "resourceflavors", dict) if cluster_queue else None
    return Queue(cluster_queue, flavors) if cluster_queue and flavors is not None else None


def _name(item: Json) -> str:
    return str(item["metadata"]["name"])


def _labels(item: Json) -> dict[str, str]:
    return dict(item["metadata"].get("labels") or {})
