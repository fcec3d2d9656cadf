"""The result of a catalog look-up: one host of a group, and the nodes that it may run on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from ..faults import Fault
from .machines import Machine

Platform = Literal["gke", "eks", "eks-karpenter", "eks-auto", "aks", "generic"]

RAY_TYPE_PREFIX = "accelerator_type:"


@dataclass(frozen=True)
class Placement:
    """The nodes that a pod asks for, and the taints that it accepts."""

    node_selector: Mapping[str, str] = field(default_factory=dict)
    node_affinity: tuple[dict[str, Any], ...] = ()
    """Required `matchExpressions`, for a label with several values, which a selector cannot say."""
    tolerations: tuple[dict[str, Any], ...] = ()


@dataclass(frozen=True, kw_only=True)
class Hardware:
    """What one host of a group is."""

    label: str
    """For people: `H100`, `TPU v6e 4x4`."""
    resource: str
    count: int
    """How much of the Kubernetes resource each pod takes."""
    placement: Placement
    ray_resources: Mapping[str, int]
    """All that Ray's autoscaler must be told to scale the group from zero."""
    ray_labels: Mapping[str, str]
    machines: tuple[Machine, ...] = ()
    """Those of the platform that can take such a pod, as far as the catalog knows them."""
    devices_per_chip: int = 1
    """More than 1 where the resource counts MIG partitions."""
    arm64: bool = False
    hosts: int | None = None
    """Hosts in a slice, where the topology fixes them."""
    max_hosts: int | None = None
    cpu: str | None = None
    memory: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    image_suffix: str | None = None
    """The end of the `rayproject/ray` tag; None where this Ray has no image for the chip."""
    domain_key: str | None = None
    """The node label that names an interconnect domain."""
    domain_hosts: int | None = None
    compute_domain: bool = False
    """Whether the group needs NVIDIA's ComputeDomain, as a multi-host NVLink slice does."""
    tpu: str | None = None
    """The TPU generation."""
    multislice: bool = False
    faults: tuple[Fault, ...] = ()
    """What is wrong in this context, with paths relative to the group."""


def ray_resources(name: str, amount: int, ray_type: str | None) -> dict[str, int]:
    """A running node detects its accelerator type, but a group at zero has no node to ask."""
    return {name: amount} | ({RAY_TYPE_PREFIX + ray_type: 1} if ray_type else {})


def ray_labels(ray_type: str | None) -> dict[str, str]:
    return {"ray.io/accelerator-type": ray_type} if ray_type else {}


def toleration(key: str, value: str | None = None) -> dict[str, str]:
    """Tolerate a `NoSchedule` taint; with no value, whichever one the pool's owner chose."""
    match = {"operator": "Exists"} if value is None else {"operator": "Equal", "value": value}
    return {"key": key, **match, "effect": "NoSchedule"}
