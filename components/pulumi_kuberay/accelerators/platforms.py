"""Which machines each platform has, and how it labels and taints the nodes that carry a chip."""

from collections.abc import Sequence
from typing import get_args

from .chips import NEURON, Chip
from .hardware import Placement, Platform, toleration
from .machines import Cloud, Machine

PLATFORMS: tuple[Platform, ...] = get_args(Platform)
KARPENTER_PREFIXES: dict[Platform, str] = {
    "eks-karpenter": "karpenter.k8s.aws",
    "eks-auto": "eks.amazonaws.com",
}
GKE_MODEL_LABEL = "cloud.google.com/gke-accelerator"
GKE_MIG_LABEL = "cloud.google.com/gke-gpu-partition-size"

_CLOUDS: dict[Platform, Cloud] = {
    "gke": "gcp",
    "eks": "aws",
    "eks-karpenter": "aws",
    "eks-auto": "aws",
    "aks": "azure",
}

NodeLabels = dict[str, tuple[str, ...]]
"""For each label, the values of which a node must have one."""


def machines_on(platform: Platform, chip: Chip) -> tuple[Machine, ...]:
    return tuple(m for m in chip.machines if platform == "generic" or m.cloud == _CLOUDS[platform])


def model_labels(platform: Platform, chip: Chip, machines: Sequence[Machine]) -> NodeLabels:
    """The labels that single out these machines; none where we know of no such label."""
    vendor, prefix = chip.vendor, KARPENTER_PREFIXES.get(platform)
    if platform == "gke":
        return {GKE_MODEL_LABEL: (chip.gke_label,)} if chip.gke_label else {}
    if prefix and chip.karpenter_name:
        labels: NodeLabels = {f"{prefix}/{vendor.karpenter_label}": (chip.karpenter_name,)}
        if chip.karpenter_memory_mib:
            labels[f"{prefix}/instance-gpu-memory"] = (str(chip.karpenter_memory_mib),)
        return labels
    # Neuron has no labeller, but it exists only on EC2, where every cluster knows the instance type.
    if platform == "generic" and vendor is not NEURON:
        return {vendor.product_label: chip.products} if vendor.product_label and chip.products else {}
    instance_types = tuple(name for machine in machines for name in machine.instance_types)
    return {"node.kubernetes.io/instance-type": instance_types} if instance_types else {}


def chip_placement(platform: Platform, chip: Chip, labels: NodeLabels) -> Placement:
    tolerations = [toleration(chip.vendor.resource)]
    if platform == "aks":
        tolerations.append(toleration("sku", "gpu"))  # The taint that AKS's guides put on GPU pools.
    if chip.arm64:
        tolerations.append(toleration("kubernetes.io/arch", "arm64"))
    return Placement(
        node_selector={key: values[0] for key, values in labels.items() if len(values) == 1},
        node_affinity=tuple(
            {"key": key, "operator": "In", "values": list(values)}
            for key, values in labels.items()
            if len(values) > 1
        ),
        tolerations=tuple(tolerations),
    )
