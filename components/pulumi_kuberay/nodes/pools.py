"""What can add nodes. No API lists a cloud's machines or its stock, so a pool can only be ruled out."""

import re
from collections.abc import Sequence

from ..manifest.pools import COMPUTE_CLASS, NODE_POOL
from ..objects import Json, Object, dig
from .demand import Demand
from .inventory import Inventory
from .resources import amounts_of, describe
from .selectors import as_expressions, describe_taint, meets, untolerated

_ONLY_BY_KARPENTER = re.compile(r"karpenter\.(sh|k8s\.aws|azure\.com)/|eks\.amazonaws\.com/instance-")
# Labels that a pool need not list. Each provider has its own, so this takes in more than any one knows.
_WELL_KNOWN = re.compile(
    r"([\w.-]+\.)?(kubernetes\.io|karpenter\.[\w.]+|amazonaws\.com|azure\.com|csi\.[\w.]+)/"
    r"|topology\.k8s\.aws/zone-id$"
)
_BUILT_IN_CLASS = re.compile(r"Balanced$|Scale-Out$|Performance$|Accelerator$|autopilot|gke")
_MOST_POOLS_SHOWN = 3


def source_of_nodes(demand: Demand, inventory: Inventory) -> str | None:
    """A pool or class that passes every test that we can make."""
    if (name := _selected_class(demand)) and name in (inventory.compute_classes or ()):
        return f"the ComputeClass {name}"
    passing = (pool for pool in inventory.node_pools or () if not _objection(pool, demand))
    return next((f"the NodePool {pool['metadata']['name']}" for pool in passing), None)


def why_none_can_come(demand: Demand, inventory: Inventory) -> str | None:
    """Only where the pods ask for something that one provisioner alone can give, and it will not."""
    if (name := _selected_class(demand)) and inventory.compute_classes is not None:
        is_there = name in inventory.compute_classes or _BUILT_IN_CLASS.match(name)
        return None if is_there else f"the ComputeClass {name} does not exist"
    pools, claims = inventory.node_pools, inventory.node_claims
    if pools is None or claims is None or not all(map(_needs_karpenter, demand.terms)):
        return None
    objections = [_objection(pool, demand) for pool in pools]
    if not all(objections) or any(map(demand.matches, claims)):
        return None
    listed = [f"{pool['metadata']['name']} {why}" for pool, why in zip(pools, objections, strict=True)]
    return f"no NodePool can add one ({'; '.join(listed[:_MOST_POOLS_SHOWN]) or 'there is none'})"


def _selected_class(demand: Demand) -> str | None:
    named = [
        {v for e in term if _requires(e) and e["key"] == COMPUTE_CLASS for v in e.get("values", ())}
        for term in demand.terms
    ]
    names = set().union(*named)
    return names.pop() if all(named) and len(names) == 1 else None


def _requires(expression: Object) -> bool:
    return expression["operator"] not in ("NotIn", "DoesNotExist")


def _needs_karpenter(term: Sequence[Json]) -> bool:
    return any(_requires(each) and _ONLY_BY_KARPENTER.match(each["key"]) for each in term)


def _objection(pool: Object, demand: Demand) -> str | None:
    """Why a NodePool launches no node for these pods, in the order of Karpenter's own tests."""
    template = pool["spec"]["template"]
    labels = {**(dig(template, "metadata", "labels") or {}), NODE_POOL: pool["metadata"]["name"]}
    offered = [*as_expressions(labels), *(template["spec"].get("requirements") or ())]
    if taint := untolerated(template["spec"].get("taints") or (), demand.tolerations):
        return f"has the taint {describe_taint(taint)}"
    together = [{"key": demand.domain_key, "operator": "Exists"}] if demand.domain_key else []
    conflicts = [_conflict(offered, [*term, *together]) for term in demand.terms]
    if conflicts and all(conflicts):
        return conflicts[0]
    for name, limit in amounts_of(pool["spec"].get("limits")).items():
        if limit < demand.requests.get(name, 0) * demand.hosts:
            return f"has a limit of {describe(name, limit)}"
    return None


def _conflict(offered: Sequence[Json], asked: Sequence[Json]) -> str | None:
    for key in dict.fromkeys(each["key"] for each in asked):
        theirs, ours = ([each for each in side if each["key"] == key] for side in (offered, asked))
        if not theirs and not _WELL_KNOWN.match(key) and any(map(_requires, ours)):
            return f"does not set {key}"
        listed = next((each["values"] for each in (*ours, *theirs) if each["operator"] == "In"), None)
        if listed and not any(all(meets(each, value) for each in (*ours, *theirs)) for value in listed):
            return f"rules out that value of {key}"
    return None
