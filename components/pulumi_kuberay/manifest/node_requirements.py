"""The nodes that the head or a group needs, read from its finished pod template and from the catalog."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..accelerators import CapacityType, Hardware, tpu
from ..accelerators.machines import Machine
from ..objects import Json, dig
from ..spec import ClusterSpec, WorkerGroup
from ..spec.groups import RayPod
from .placement import REQUIRED
from .raycluster import GroupSpec
from .summary import model_of_chip

INSTANCE_TYPE = "node.kubernetes.io/instance-type"


@dataclass(frozen=True, kw_only=True)
class NodeRequirements:
    """What a node pool must offer to the head or to one group."""

    machine_types: Sequence[str]
    """The cloud's machines that can take a pod, the smallest first. Empty where the catalog knows none."""
    accelerator: str | None
    """The model, such as `H100` or `v6e`."""
    accelerator_resource: str | None
    """The Kubernetes resource, such as `nvidia.com/gpu`."""
    accelerator_count: int
    """The chips on the first of `machine_types`, or without those the chips of one pod."""
    labels: Mapping[str, str]
    """The labels that the nodes must have."""
    label_expressions: Sequence[Json]
    """What else their labels must meet, as the `matchExpressions` of a node affinity."""
    taints: Sequence[Json]
    """The taints that the pods tolerate, as in Kubernetes. One without a `value` may have any."""
    capacity: CapacityType
    reservation: str | None
    topology: str | None
    """A TPU slice's shape."""
    topology_key: str | None
    """The node label in which the hosts of a slice must agree."""
    hosts_per_slice: int
    pod_requests: Mapping[str, str]
    """What the Ray container asks for."""
    min_nodes: int
    max_nodes: int
    """With `update.max_surge`. Both count one pod on a node, or as many as the node's chips hold."""


def requirements_of(spec: ClusterSpec, pod: RayPod, rendered: GroupSpec) -> NodeRequirements:
    hardware, group = spec.hardware_of(pod), pod if isinstance(pod, WorkerGroup) else None
    labels, expressions = dict(rendered.pod.get("nodeSelector") or {}), _expressions(rendered)
    selected = _selected_types(labels, expressions)
    machines = machines_for(spec, hardware, rendered)
    chips = machines[0].chips if machines else hardware.count if hardware else 0
    pods_per_node = chips * hardware.devices_per_chip // hardware.count if hardware and machines else 1
    most = rendered.maximum + (spec.update_of(group).surge_of(rendered.maximum) if group else 0)
    capacity = group.capacity if group else None
    return NodeRequirements(
        machine_types=selected or [name for machine in machines for name in machine.instance_types],
        accelerator=model_of_chip(hardware.resource, rendered) if hardware else None,
        accelerator_resource=hardware.resource if hardware else None,
        accelerator_count=chips,
        labels=labels,
        label_expressions=expressions,
        taints=[_taint(each) for each in rendered.pod.get("tolerations") or () if each.get("key")],
        capacity=capacity.type if capacity else "on-demand",
        reservation=capacity.name if capacity else None,
        topology=labels.get(tpu.TOPOLOGY_LABEL),
        topology_key=hardware.domain_key if hardware and rendered.hosts > 1 else None,
        hosts_per_slice=rendered.hosts,
        pod_requests=rendered.limits | (dig(rendered.container, "resources", "requests") or {}),
        min_nodes=-(-rendered.minimum * rendered.hosts // pods_per_node),
        max_nodes=-(-most * rendered.hosts // pods_per_node),
    )


def machines_for(spec: ClusterSpec, hardware: Hardware | None, rendered: GroupSpec) -> list[Machine]:
    """The catalog's machines for a pod, the smallest first, less those that its own selectors rule out."""
    if hardware is None or spec.platform in (None, "generic"):
        return []
    selected = set(_selected_types(rendered.pod.get("nodeSelector") or {}, _expressions(rendered)))
    allowed = (each for each in hardware.machines if not selected or selected & set(each.instance_types))
    return sorted(allowed, key=lambda machine: machine.chips)


def _expressions(rendered: GroupSpec) -> list[Json]:
    """Terms are alternatives, so nodes that meet the first will do."""
    term = dig(rendered.pod, "affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms", 0)
    return list(dig(term, "matchExpressions") or ())


def _selected_types(labels: Mapping[str, str], expressions: Sequence[Json]) -> list[str]:
    if INSTANCE_TYPE in labels:
        return [labels[INSTANCE_TYPE]]
    listed = (each for each in expressions if (each["key"], each["operator"]) == (INSTANCE_TYPE, "In"))
    return list(next(listed, {}).get("values", ()))


def _taint(toleration: Json) -> Json:
    value = {"value": toleration["value"]} if toleration.get("value") else {}
    return {"key": toleration["key"], **value, "effect": toleration.get("effect") or "NoSchedule"}
