"""How each platform marks spot, reserved and flex-start nodes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from ..faults import NO_VALUE, Fault
from .hardware import Placement, Platform, toleration
from .names import either
from .platforms import KARPENTER_PREFIXES

CapacityType = Literal["on-demand", "spot", "reservation", "flex-start"]


@dataclass(frozen=True)
class _Offer:
    selector: dict[str, str] = field(default_factory=dict)
    taints: dict[str, str] = field(default_factory=dict)
    name_label: str | None = None
    needs_name: bool = False


def _karpenter(prefix: str) -> dict[CapacityType, _Offer]:
    label = "karpenter.sh/capacity-type"
    return {
        "on-demand": _Offer({label: "on-demand"}),
        "spot": _Offer({label: "spot"}),
        "reservation": _Offer({label: "reserved"}, name_label=f"{prefix}/capacity-reservation-id"),
    }


_GKE_SPOT = {"cloud.google.com/gke-spot": "true"}
_GKE_FLEX_START = {"cloud.google.com/gke-flex-start": "true"}
_EKS_LABEL = "eks.amazonaws.com/capacityType"
# AKS has a newer label too, but only this one is on old and new pools alike, and the taint shares its key.
_AKS_SPOT = {"kubernetes.azure.com/scalesetpriority": "spot"}

# Where on-demand nodes have no label, they are what a pod gets by asking for nothing else.
_OFFERS: dict[Platform, dict[CapacityType, _Offer]] = {
    "gke": {
        "on-demand": _Offer(),
        "spot": _Offer(_GKE_SPOT, taints=_GKE_SPOT),
        "reservation": _Offer(
            {"cloud.google.com/reservation-affinity": "specific"},
            name_label="cloud.google.com/reservation-name",
            needs_name=True,
        ),
        "flex-start": _Offer(_GKE_FLEX_START, taints=_GKE_FLEX_START),
    },
    "eks": {
        "on-demand": _Offer({_EKS_LABEL: "ON_DEMAND"}),
        "spot": _Offer({_EKS_LABEL: "SPOT"}),
        "reservation": _Offer({_EKS_LABEL: "CAPACITY_BLOCK"}),
    },
    **{platform: _karpenter(prefix) for platform, prefix in KARPENTER_PREFIXES.items()},
    "aks": {"on-demand": _Offer(), "spot": _Offer(_AKS_SPOT, taints=_AKS_SPOT)},
    "generic": {"on-demand": _Offer()},
}


def selects_spot(node_selector: Mapping[str, str]) -> bool:
    """Whether a pod asks for spot nodes, on any platform."""
    offers = (offers["spot"] for offers in _OFFERS.values() if "spot" in offers)
    return any(offer.selector.items() <= node_selector.items() for offer in offers)


def capacity_placement(
    platform: Platform, type: CapacityType, name: str | None
) -> tuple[Placement, tuple[Fault, ...]]:
    """The nodes of one kind of capacity, or why the platform cannot select them."""
    by_hand = "select the pool with node_selector and tolerations"
    offer = _OFFERS[platform].get(type)
    if offer is None:
        fix = f"use {either(_OFFERS[platform])}, or {by_hand}"
        return Placement(), (Fault("capacity.type", type, f"has no node label on {platform}", fix),)
    if name and not offer.name_label:
        fix = f"remove the name, or {by_hand}"
        return Placement(), (Fault("capacity.name", name, f"has no node label on {platform}", fix),)
    if offer.needs_name and not name:
        fix = "name the reservation: {type: reservation, name: ...}"
        return Placement(), (Fault("capacity.name", NO_VALUE, f"is required on {platform}", fix),)
    selector = offer.selector | ({offer.name_label: name} if offer.name_label and name else {})
    return Placement(selector, tolerations=tuple(toleration(*taint) for taint in offer.taints.items())), ()


def recognise_capacity(
    node_selector: Mapping[str, str], platform: Platform | None
) -> tuple[dict[str, str], Platform] | None:
    """The `capacity` that a selector asks for, and whose labels those are. `platform` is tried first."""
    for each in sorted(_OFFERS, key=lambda each: each != platform):
        for type, offer in _OFFERS[each].items():
            if offer.selector and offer.selector.items() <= node_selector.items():
                name = node_selector.get(offer.name_label or "")
                return {"type": type} | ({"name": name} if name else {}), each
    return None
