"""Finds all faults in one go.

A bad field keeps pydantic from building the model, and so hides the faults that only the whole model
shows. Leaving the bad fields out and trying again brings those to light as well.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from ..faults import MOST_FAULTS, Fault, first_faults
from .base import Location, child, fault_of, limit_fault, snake_case
from .limits import first_excess

M = TypeVar("M", bound=BaseModel)
_MOST_ROUNDS = 8
_COUNTS = (
    "replicas",
    "min_replicas",
    "max_replicas",
    "minReplicas",
    "maxReplicas",
    "multislice",
    "slice_dns",
)
_FROM_THE_IMAGE = ("ray_version", "image", "auth")
_MOUNTS = ("volume_mounts", "sidecars", "init_containers")
# For a key that is left out, the keys at which a rule may then complain only because it is missing.
_DEPENDENTS = {
    **dict.fromkeys(("replicas", "min_replicas", "max_replicas"), _COUNTS),
    **dict.fromkeys(("ray_version", "image"), _FROM_THE_IMAGE),
    **dict.fromkeys(("pod_template", "raw_spec"), (*_FROM_THE_IMAGE, *_MOUNTS, "ray_start_params")),
    **dict.fromkeys(("memory", "shm_size"), ("object-store-memory",)),
    "accelerator": ("num_of_hosts", "numOfHosts", "object-store-memory"),
    "num_of_hosts": ("numOfHosts",),
    "namespace": ("create_namespace",),
    "kuberay": ("labels", "idle_timeout_seconds", "RAY_enable_autoscaler_v2"),
    "autoscaler": ("idle_timeout_seconds", "idleTimeoutSeconds", "priority", "idleTerminationOptions"),
    "auth": ("RAY_AUTH_MODE", "enableK8sTokenAuth"),
    "fault_tolerance": ("gcsFaultToleranceOptions", "RAY_REDIS_ADDRESS"),
    "queue": ("autoscaler", "max_surge"),
    "volumes": _MOUNTS,
    "max_surge": ("max_unavailable",),
    "strategy": ("max_surge", "max_unavailable"),
}
_GROUP = re.compile(r"(worker_groups\[[^]]*\]|workers)\.")


class ErrorCollector:
    """Reads as much of a model as is valid, and remembers why the rest was left out."""

    def __init__(self) -> None:
        self._faults: list[Fault] = []
        self._left_out: list[str] = []

    def read(self, model: type[M], data: object) -> M | None:
        if excess := first_excess(data):
            self._faults.append(limit_fault(excess, data))
            return None
        rest = data
        for _ in range(_MOST_ROUNDS):
            try:
                return model.model_validate(rest, context=self)
            except ValidationError as error:
                details = error.errors()
            faults = [
                fault_of({**detail, "loc": _as_written(detail["loc"], rest)}, data) for detail in details
            ]
            self._faults = self.errors(faults)
            self._left_out += (fault.path for fault in faults)
            locations = [detail["loc"] for detail in details]
            if () in locations or len(self._faults) > MOST_FAULTS:
                break
            rest = _without(rest, locations)
        return None

    def errors(self, later: Iterable[Fault]) -> list[Fault]:
        """The errors so far, and those of `later` that do not merely follow from what was left out."""
        own = (fault for fault in later if not fault.warning)
        new = (fault for fault in own if not any(_follows(fault, path) for path in self._left_out))
        return first_faults(chain(self._faults, new))


def _follows(later: Fault, left_out: str) -> bool:
    """Whether a fault may be there only because a key was left out. The paths alone decide."""
    if left_out == later.path or left_out.startswith((f"{later.path}.", f"{later.path}[")):
        return True
    group = _GROUP.search(left_out)
    key = _keys(left_out)[0]
    # A group whose name was bad or misspelt has fallen back on the default one.
    if group and re.fullmatch(r"worker_groups\[\d+\]", group[1]) and key.lower().endswith("name"):
        return later.path.endswith("worker_groups[workers].name")
    # A group's key affects that group, and what the cluster sets for all of them.
    if group and (other := _GROUP.search(later.path)) and other[1] != group[1]:
        return False
    # Without `defaults: false` every rule is stricter.
    return key == "defaults" or not set(_DEPENDENTS.get(key, ())).isdisjoint(_keys(later.path))


def _keys(path: str) -> list[str]:
    """The steps of a path, without those that only lead to the head, a group or `update`."""
    below = re.sub(rf"^(cluster\.)?(head\.|{_GROUP.pattern})?(update\.)?", "", path)
    first, *rest = re.split(r"[.\[\]]", below)
    return [snake_case(first), *rest]


class _Thinned(list[Any]):
    """A list without its invalid items. `places` has the index at which each remaining one was written."""

    places: Sequence[int] = ()


def _as_written(location: Location, rest: object) -> Location:
    steps = []
    for step in location:
        steps.append(rest.places[step] if isinstance(rest, _Thinned) and isinstance(step, int) else step)
        rest = child(rest, step)
    return tuple(steps)


def _without(data: Any, locations: list[Location]) -> Any:
    """A copy of the input without the values at these locations, or their nearest parent that exists."""
    below: dict[str | int, list[Location]] = {}
    for first, *rest in locations:
        below.setdefault(first, []).append(tuple(rest))
    is_mapping = isinstance(data, Mapping)
    kept = {}
    for key, value in data.items() if is_mapping else enumerate(data):
        deeper = below.get(key) or below.get(snake_case(str(key))) or []
        if not deeper:
            kept[key] = value
        elif all(rest and _leads_into(value, rest[0]) for rest in deeper):
            kept[key] = _without(value, deeper)
    if is_mapping:
        return kept
    thinned = _Thinned(kept.values())
    thinned.places = [data.places[index] if isinstance(data, _Thinned) else index for index in kept]
    return thinned


def _leads_into(value: object, step: str | int) -> bool:
    if isinstance(value, Mapping):
        return step in value or child(value, step) is not None
    return isinstance(value, list | tuple) and isinstance(step, int)
