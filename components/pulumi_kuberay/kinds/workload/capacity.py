"""Whether Ray could ever place some work on a cluster's pods, with every group at its maximum.

Each test here is one that any placement has to pass, so what fails one can never run. Where a pod may have
more than its spec shows, it is taken to have enough.
"""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...accelerators.chips import CHIPS
from ...accelerators.hardware import RAY_TYPE_PREFIX
from ...faults import NO_VALUE, Fault, nearest
from ...manifest.params import RESOURCE_FLAGS, declared_resources
from ...manifest.raycluster import GroupSpec, group_specs_of, overwrites_command
from ...objects import UNKNOWN, Object, dig
from ...quantity import GIBIBYTE, parse_quantity
from ...text import count

Bundle = Mapping[str, float]
"""Resources, by Ray's names, that have to be in one pod."""

A_SHARE = 0.001
"""What Ray reserves of `accelerator_type:X` to choose a chip."""
_PLAIN_RESOURCES = re.compile(r"cpu|memory|ephemeral-storage|hugepages-.*")
_GPU = re.compile(r".*gpu|nvidia\.com/mig-\d+g\.\d+gb")  # As KubeRay tells one.
_PERHAPS_A_GPU = re.compile(r"gpu|nvidia|amd|intel")
_SLACK = 1e-6


@dataclass(frozen=True)
class Offer:
    """What each pod of a group offers to Ray's scheduler."""

    group: str
    pods: int
    resources: Bundle
    detects_chips: bool = False
    """Ray may find chips in the pod, and their type, beyond those in `resources`."""
    detects_more: bool = False
    """It may get resources of any other name."""

    def amount(self, name: str) -> float:
        if name in self.resources:
            return self.resources[name]
        if name.startswith(RAY_TYPE_PREFIX) and any(map(_is_a_chip, self.chip_types)):
            return 0
        is_of_chips = name == "GPU" or name.startswith(RAY_TYPE_PREFIX)
        is_every_nodes = name in ("CPU", "memory", "object_store_memory") or name.startswith("node:")
        return math.inf if is_every_nodes or (self.detects_chips if is_of_chips else self.detects_more) else 0

    def holds(self, bundle: Bundle) -> float:
        """How many such bundles one pod has room for."""
        shares = [self.amount(name) / amount for name, amount in bundle.items() if amount]
        least = min(shares, default=math.inf)
        return least if math.isinf(least) else math.floor(least + _SLACK)

    @property
    def chip_types(self) -> list[str]:
        return [
            name.removeprefix(RAY_TYPE_PREFIX) for name in self.resources if name.startswith(RAY_TYPE_PREFIX)
        ]


@dataclass(frozen=True)
class Shortfall:
    resource: str | None
    """The resource that is short, if it is just one."""
    problem: str
    fix: str
    is_certain: bool = True

    def at(self, path: str, value: object = NO_VALUE) -> Fault:
        return Fault(path, value, self.problem, self.fix, warning=not self.is_certain)


class Capacity:
    def __init__(self, cluster: Object, *, is_imported: bool = False) -> None:
        # An imported cluster runs already, perhaps on nodes that show their GPUs to every pod.
        self._shows_all_gpus = not is_imported
        offers = (_offer(cluster, group_spec) for group_spec in group_specs_of(cluster))
        self._offers = [offer for offer in offers if offer.pods]

    def room_for(self, bundle: Bundle, most_in_a_pod: float = math.inf) -> float:
        return sum(offer.pods * min(offer.holds(bundle), most_in_a_pod) for offer in self._offers)

    def shortfall(self, bundle: Bundle) -> Shortfall | None:
        """Why no pod can hold one bundle."""
        if self.room_for(bundle):
            return None
        for name, amount in bundle.items():
            if not self.room_for({name: amount}):
                return self._lack_of(name, amount)
        largest = max(self._offers, key=lambda offer: sum(offer.holds({n: a}) > 0 for n, a in bundle.items()))
        has = {
            name: min(largest.amount(name), bundle[name])
            for name in bundle
            if not largest.holds({name: bundle[name]})
        }
        problem = (
            f"needs {describe(bundle)} in one pod, and the nearest, of {largest.group}, has {describe(has)}"
        )
        return Shortfall(None, problem, "ask for less, or give one group all of it")

    def group_shortfall(self, bundles: Sequence[tuple[Bundle, int]], strategy: object) -> Shortfall | None:
        """Why a placement group cannot be placed. Each bundle comes with how often it is in the group."""
        if lack := next(filter(None, (self.shortfall(bundle) for bundle, _ in bundles)), None):
            return lack
        whole = total(bundles)
        if strategy == "STRICT_PACK" and (lack := self.shortfall(whole)):
            return Shortfall(lack.resource, f"under STRICT_PACK {lack.problem}", "use PACK, or larger pods")
        if lack := self.total_shortfall(whole):
            return lack
        is_spread, alike = strategy == "STRICT_SPREAD", Counter[tuple[tuple[str, float], ...]]()
        for bundle, times in bundles:
            alike[tuple(sorted(bundle.items()))] += times
        if is_spread:
            alike[()] = alike.total()
        for items, times in alike.items():
            if (room := self.room_for(dict(items), 1 if is_spread else math.inf)) < times:
                what = count(times, "pod" if is_spread else "bundle") + (
                    f" with {describe(dict(items))}" if items else ""
                )
                return Shortfall(None, f"needs {what}, and the groups have at most {room:g}", MORE_PODS)
        return None

    def total_shortfall(self, whole: Bundle) -> Shortfall | None:
        """Why all pods together have too little."""
        chips = [name for name in whole if name.startswith(RAY_TYPE_PREFIX)]
        for name, amount in whole.items():
            most = sum(offer.pods * offer.amount(name) for offer in self._offers)
            if name not in chips and amount > most + _SLACK:
                problem = (
                    f"needs {describe({name: amount})}, and the cluster has at most {_number(name, most)}"
                )
                return Shortfall(name, problem, MORE_PODS)
        return None

    def _lack_of(self, name: str, amount: float) -> Shortfall:
        largest, needs = (
            max(self._offers, key=lambda offer: offer.amount(name)),
            f"needs {describe({name: amount})}",
        )
        types = ", ".join(dict.fromkeys(each for offer in self._offers for each in offer.chip_types))
        if name.startswith(RAY_TYPE_PREFIX) and types:
            problem = f"is the type of no group's chips, which Ray calls {types}"
            return Shortfall(name, problem, "name one of those, or add a group with it")
        if most := largest.amount(name):
            problem = f"{needs} in one pod, and the largest, of {largest.group}, has {_number(name, most)}"
            return Shortfall(name, problem, "ask for less, or make a group's pods larger")
        problem = f"{needs}, and no pod has any"
        if name in ("GPU", "TPU") or name.startswith(RAY_TYPE_PREFIX):
            return Shortfall(
                name, problem, "give a group an accelerator", name == "TPU" or self._shows_all_gpus
            )
        meant = nearest(
            name, {each for offer in self._offers for each in offer.resources if offer.amount(each)}
        )
        return Shortfall(
            name, problem, f"did you mean {meant}?" if meant else "add it to a group's ray_resources"
        )


MORE_PODS = "ask for less, or raise a group's replicas or max_replicas"


def total(bundles: Sequence[tuple[Bundle, int]]) -> dict[str, float]:
    whole: dict[str, float] = {}
    for bundle, times in bundles:
        whole |= {name: whole.get(name, 0) + amount * times for name, amount in bundle.items()}
    return whole


def describe(bundle: Bundle) -> str:
    """As in `4 CPU and 1 GPU`."""
    return " and ".join(
        f"{'' if amount else 'no '}{name.removeprefix(RAY_TYPE_PREFIX)} chips"
        if name.startswith(RAY_TYPE_PREFIX)
        else f"{_number(name, amount)} {name}"
        for name, amount in bundle.items()
    )


def _number(name: str, amount: float) -> str:
    return f"{amount / GIBIBYTE:.3g}Gi" if name == "memory" else f"{amount:g}"


def _offer(cluster: Object, group: GroupSpec) -> Offer:
    """As KubeRay starts Ray: the group's `resources` go over its flags, and those over its limits."""
    pods, container = group.maximum * group.hosts, group.container
    custom = declared_resources(group.params)
    command = " ".join([*container.get("command", ()), *container.get("args", ())])
    starts_itself = (
        overwrites_command(cluster, group.template) or "ray start" in command or UNKNOWN in command
    )
    if custom is None or starts_itself or "RAY_OVERRIDE_RESOURCES" in group.env:
        return Offer(group.name, pods, {}, detects_chips=True, detects_more=True)

    # To KubeRay an amount of zero is none.
    requests, limits = (
        {name: size for name, size in (dig(container, "resources", side) or {}).items() if _amount(size)}
        for side in ("requests", "limits")
    )
    sizes = requests | limits
    devices = [name for name in sizes if not _PLAIN_RESOURCES.fullmatch(name)]
    gpus = sorted(name for name in devices if _GPU.fullmatch(name))
    given = {"CPU": sizes.get("cpu"), "memory": limits.get("memory"), "GPU": gpus and sizes[gpus[0]]}
    given = {name: group.params.get(flag, given[name]) for name, flag in RESOURCE_FLAGS.items()} | custom
    for name, size in (group.spec.get("resources") or {}).items():
        given[
            {"cpu": "CPU", "memory": "memory"}.get(
                name.lower(), "GPU" if _GPU.fullmatch(name.lower()) else name
            )
        ] = size
    resources = {name: _amount(size) for name, size in given.items() if size not in (None, [])}
    if math.isfinite(resources.get("CPU", math.inf)):
        resources["CPU"] = math.ceil(resources["CPU"])
    has_claims = bool(group.pod.get("resourceClaims"))
    # Without asking for a GPU, a pod can still see those of its node.
    sees_gpus = (
        "runtimeClassName" in group.pod
        or "NVIDIA_VISIBLE_DEVICES" in group.env
        or dig(container, "securityContext", "privileged")
    )
    if not (has_claims or sees_gpus or any(_PERHAPS_A_GPU.search(name) for name in devices)):
        resources.setdefault("GPU", 0)
    return Offer(
        group.name,
        pods,
        resources,
        detects_chips=bool(devices or has_claims or sees_gpus or resources.get("GPU")),
        detects_more=has_claims or len(devices) > len(gpus),
    )


def _is_a_chip(ray_type: str) -> bool:
    """Beside a type of the user's own, such as `big`, Ray adds the one that it detects."""
    return ray_type.startswith("TPU-") or any(chip.ray_type == ray_type for chip in CHIPS)


def _amount(size: object) -> float:
    """A flag may leave the amount to the shell."""
    amount = parse_quantity(str(size).strip("'\""))
    return math.inf if amount is None else float(amount)
