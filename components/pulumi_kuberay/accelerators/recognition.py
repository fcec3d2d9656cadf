"""Recognises which accelerator a pod has, from its limits and the nodes that it asks for."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from . import tpu
from .chip_request import MIG_RESOURCE_PREFIX, ChipRequest
from .chips import ANY_MODEL, CHIPS, NEURON, NVIDIA, Chip, Vendor, chips_of
from .hardware import RAY_TYPE_PREFIX, Hardware, Platform
from .platforms import GKE_MIG_LABEL, PLATFORMS, NodeLabels, machines_on, model_labels

Recognised = tuple[dict[str, Any], Platform | None]

_VENDORS = {chip.vendor.resource: chip.vendor for chip in CHIPS}
_KNOWN = {*_VENDORS, tpu.RESOURCE, f"{NEURON.resource}core"}
# Extended resources that pods hold beside their chips: network adapters and host devices.
_NOT_A_CHIP = re.compile(
    r"kubernetes\.io/|^vpc\.amazonaws\.com/|^networking\.gke\.io|kubevirt\.io/|^smarter-devices/"
    r"|rdma|roce(?!ss)|infiniband|sriov|mlnx|mellanox|hostdev|hugepages|[/_-](efa|ib|nic|fuse|tun|kvm)\d*($|[_-])"
)


def count_chips(limits: Mapping[str, object]) -> tuple[str, int]:
    """A container's accelerator, as its Kubernetes resource and the amount; `("", 0)` if it has none."""
    other = ("", 0)
    for resource, value in limits.items():
        if "/" not in resource or not (amount := _amount(value)):
            continue
        if resource in _KNOWN or resource.startswith(MIG_RESOURCE_PREFIX):
            return resource, amount
        # By name, not by position: the API server sorts the limits, and a manifest need not.
        if not _NOT_A_CHIP.search(resource) and (not other[0] or resource < other[0]):
            other = (resource, amount)
    return other


def chip_name(resource: str, node_selector: Mapping[str, str], ray_resource_names: Iterable[str]) -> str:
    """What a plan calls a pod's chips: the model where the pod shows it, or else their kind."""
    if resource == tpu.RESOURCE:
        return "TPU"
    ray_type = _ray_type(ray_resource_names)
    if (vendor := _vendor_of(resource)) is None:
        return ray_type or ("GPU" if resource.endswith("gpu") else resource)
    selected = _selected(vendor, _asked_labels(node_selector, ()))
    chip = selected[0] if selected else _of_ray_type(vendor, ray_type)
    # NVIDIA's Ray types are the models' own names.
    name = chip.name if chip else (vendor is NVIDIA and ray_type) or vendor.noun
    mig = _mig_profile(resource, node_selector)
    return f"{name} {mig}" if mig else name


def model_name(
    resource: str, node_selector: Mapping[str, str], ray_resource_names: Iterable[str]
) -> str | None:
    """The model of a pod's chips, such as `H100` or `v6e`; None where the pod does not show it."""
    if resource == tpu.RESOURCE:
        generation = _generation(node_selector)
        return generation.name if generation else None
    name = chip_name(resource, node_selector, ray_resource_names)
    return None if name == chip_name(resource, {}, ()) else name


def recognise(
    limits: Mapping[str, object],
    node_selector: Mapping[str, str],
    node_affinity: Iterable[Mapping[str, Any]],
    ray_resource_names: Iterable[str],
    hosts: int | None,
) -> Recognised | None:
    """The `accelerator` mapping of such a pod, and the platform that its labels imply; None if unsure.

    `node_affinity` holds the pod's required `matchExpressions`. What comes back is valid on that
    platform, or on `generic` where none is implied, and gives the pod's own resource and amount.
    """
    resource, count = count_chips(limits)
    if resource == tpu.RESOURCE:
        return _recognise_tpu(count, node_selector, hosts or 1)
    if (vendor := _vendor_of(resource)) is None:
        return None
    selected = _selected(vendor, _asked_labels(node_selector, node_affinity))
    chip, platform = selected or (_of_ray_type(vendor, _ray_type(ray_resource_names)), None)
    if chip is None:
        return None
    request = ChipRequest(chip, count, _mig_profile(resource, node_selector))
    if any(request.faults()):
        return None
    hardware = request.hardware(platform=platform or "generic", ray_version=None, hosts=hosts)
    if hardware.resource != resource or _refused(hardware):
        return None
    mig = {"mig": request.mig} if request.mig else {}
    return {"kind": vendor.kind, "model": chip.name, "count": count, **mig}, platform


def recognise_vendor(limits: Mapping[str, object]) -> Recognised | None:
    """The `accelerator` mapping without a model, for a pod with whole GPUs of a vendor that allows it."""
    resource, count = count_chips(limits)
    vendor = _VENDORS.get(resource)
    return ({"kind": vendor.kind, "count": count}, None) if vendor and vendor in ANY_MODEL else None


def _recognise_tpu(count: int, node_selector: Mapping[str, str], hosts: int) -> Recognised | None:
    generation = _generation(node_selector)
    shape = tpu.parse_topology(str(node_selector.get(tpu.TOPOLOGY_LABEL)))
    if generation is None or shape is None:
        return None
    request = tpu.TpuRequest(generation, shape, count)
    if any(request.faults()) or request.hosts != hosts:
        return None
    accelerator: dict[str, Any] = {"kind": "tpu", "model": generation.name, "topology": request.topology}
    if count != generation.host_sizes(shape)[0]:
        accelerator["chips_per_host"] = count
    return accelerator, "gke"


def _generation(node_selector: Mapping[str, str]) -> tpu.Generation | None:
    return next((g for g in tpu.GENERATIONS if g.gke_label == node_selector.get(tpu.MODEL_LABEL)), None)


def _amount(value: object) -> int:
    """Extended resources are whole numbers, which arrive as text, or from Pulumi as floats."""
    try:
        return max(int(float(value)), 0) if isinstance(value, str | int | float) else 0
    except (ValueError, OverflowError):
        return 0


def _refused(hardware: Hardware) -> bool:
    return any(not fault.warning for fault in hardware.faults)


def _vendor_of(resource: str) -> Vendor | None:
    return NVIDIA if resource.startswith(MIG_RESOURCE_PREFIX) else _VENDORS.get(resource)


def _mig_profile(resource: str, node_selector: Mapping[str, str]) -> str | None:
    if resource.startswith(MIG_RESOURCE_PREFIX):
        return resource.removeprefix(MIG_RESOURCE_PREFIX)
    return str(node_selector[GKE_MIG_LABEL]) if GKE_MIG_LABEL in node_selector else None


def _ray_type(names: Iterable[str]) -> str | None:
    return next(
        (name.removeprefix(RAY_TYPE_PREFIX) for name in names if name.startswith(RAY_TYPE_PREFIX)), None
    )


def _of_ray_type(vendor: Vendor, ray_type: str | None) -> Chip | None:
    """The chip that a Ray type names, unless several share it, as both A100s and all of Neuron do."""
    chips = [chip for chip in chips_of(vendor) if chip.ray_type == ray_type]
    return chips[0] if len(chips) == 1 else None


def _asked_labels(selector: Mapping[str, str], affinity: Iterable[Mapping[str, Any]]) -> dict[str, set[str]]:
    asked = {
        term["key"]: set(map(str, term["values"]))
        for term in affinity
        if term.get("operator") == "In" and term.get("key") and term.get("values")
    }
    return asked | {key: {str(value)} for key, value in selector.items()}


def _selected(vendor: Vendor, asked: Mapping[str, set[str]]) -> tuple[Chip, Platform] | None:
    """The chip that every node with the asked labels has, and the platform whose labels those are."""
    for chip, platform, labels in _signatures(vendor):
        if all(key in asked and asked[key].issubset(values) for key, values in labels.items()):
            return chip, platform
    return None


@cache
def _signatures(vendor: Vendor) -> tuple[tuple[Chip, Platform, NodeLabels], ...]:
    return tuple(
        (chip, platform, labels)
        for platform in PLATFORMS
        for chip in chips_of(vendor)
        if (machines := machines_on(platform, chip)) and (labels := model_labels(platform, chip, machines))
    )
