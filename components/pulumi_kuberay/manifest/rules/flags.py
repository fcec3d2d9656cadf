"""Flags of `ray start` that are unknown, misplaced, overridden by KubeRay, or in conflict.

`ray_flags.json` has each flag's type, and the first and the last minor release of Ray that have it.
"""

import json
import re
from collections.abc import Callable, Iterator
from functools import cache
from importlib import resources
from typing import NamedTuple

from ...faults import NO_VALUE, Fault, nearest
from ...versions import Version, dotted
from ..params import RESOURCE_FLAGS
from .start import RayStart

_Minor = tuple[int, ...]


class _Flag(NamedTuple):
    type: str
    first: _Minor
    last: _Minor


_FALSE = ("false", "0", "f", "no", "n", "off")
_BOOLEANS = (*_FALSE, "true", "1", "t", "yes", "y", "on")
_TYPES: dict[str, tuple[Callable[[str], object], str]] = {
    "integer": (int, "a whole number"),
    "number": (float, "a number"),
    "boolean": (lambda value: _BOOLEANS.index(value.lower()), "true or false"),
    "json": (json.loads, "a mapping"),
}
# `pod_spec` checks these values, since the autoscaler reads them too.
_AMOUNTS = (*RESOURCE_FLAGS.values(), "object-store-memory")
_STOP_A_WORKER = ("port", "redis-shard-ports", "include-dashboard", "system-config")
_IGNORED_BY_A_WORKER = (
    *("dashboard-host", "dashboard-port", "ray-client-server-port"),
    *("autoscaling-config", "no-monitor"),
)
_NEED_ISOLATION = ("cgroup-path", "system-reserved-cpu", "system-reserved-memory")


@cache
def _table() -> dict[str, _Flag]:
    def minor(text: str) -> _Minor:
        return tuple(map(int, text.split(".")))

    table = json.loads(resources.files(__package__).joinpath("ray_flags.json").read_text())
    return {name: _Flag(f["type"], minor(f["first"]), minor(f["last"])) for name, f in table.items()}


def is_in_table(ray: Version | None) -> bool:
    """Whether we know the flags of this release."""
    return ray is not None and _nearest_in_table(ray) == ray[:2]


def _nearest_in_table(ray: Version) -> _Minor:
    always = _table()["head"]
    return min(max(ray[:2], always.first), always.last)


def is_dashboard_off(start: RayStart) -> bool:
    return start.is_set_to("include-dashboard", *_FALSE)


def check(start: RayStart) -> Iterator[Fault]:
    for flag, value in start.flags.items():
        if _is_forced(start, flag):
            if not start.is_set_to(flag, "true"):
                problem = "has no effect, since KubeRay sets it to true"
                yield start.flag_fault(flag, problem, "remove it").as_warning()
        elif start.is_set_to(flag, "false") and not _takes_booleans(start, flag):
            yield from _dropped(start, flag)
        elif fault := _unknown(start, flag) or _misplaced(start, flag) or _bad_value(start, flag, value):
            yield fault
        elif flag in _NEED_ISOLATION and not start.is_set_to("enable-resource-isolation", "true"):
            problem = "stops Ray unless resource isolation is on"
            yield start.flag_fault(flag, problem, "add enable-resource-isolation: true, or remove it")


def _is_forced(start: RayStart, flag: str) -> bool:
    return flag == "block" or (flag == "no-monitor" and start.group_spec.is_head and start.context.autoscaled)


def _takes_booleans(start: RayStart, flag: str) -> bool:
    """For every other flag, KubeRay writes the bare flag for `true`, and nothing for `false`."""
    if flag == "include-log-monitor":
        return start.context.release >= (1, 7, 0)
    return flag in ("log-color", "include-dashboard")


def _dropped(start: RayStart, flag: str) -> Iterator[Fault]:
    if fault := _unknown(start, flag):
        yield fault.as_warning()
    elif _table()[flag].type != "switch":
        problem = f"has no effect, since KubeRay {dotted(start.context.release)} leaves out a false flag"
        fix = "write 0 instead" if _table()[flag].type == "boolean" else "remove it"
        yield start.flag_fault(flag, problem, fix).as_warning()


def _unknown(start: RayStart, flag: str) -> Fault | None:
    minor = start.ray and _nearest_in_table(start.ray)
    known = [name for name, each in _table().items() if not minor or each.first <= minor <= each.last]
    if flag in known:
        return None
    if minor and (entry := _table().get(flag)):
        if minor < entry.first:
            problem, fix = (
                "is a flag that came with Ray {}.{}".format(*entry.first),
                "upgrade Ray, or remove it",
            )
        else:
            problem, fix = "is a flag that Ray dropped after {}.{}".format(*entry.last), "remove it"
    else:
        problem = "is not a flag of `ray start`"
        problem += " in Ray {}.{}".format(*minor) if minor else ""
        fix = f"did you mean {meant}?" if (meant := nearest(flag, known)) else "see `ray start --help`"
    return Fault(start.context.flag_path(start.group_spec, flag), NO_VALUE, problem, fix)


def _misplaced(start: RayStart, flag: str) -> Fault | None:
    if start.group_spec.is_head:
        if flag != "address":
            return None
        problem = "is taken for the address of Redis on the head, which is deprecated"
        return start.flag_fault(flag, problem, "use fault_tolerance.redis_address").as_warning()
    move = "move it to head.ray_start_params"
    if flag in _STOP_A_WORKER and start.flags[flag] != "{}":
        return start.flag_fault(flag, "is only for the head, and Ray on a worker exits with it", move)
    if flag in _IGNORED_BY_A_WORKER or (flag == "temp-dir" and start.ray and start.ray < (2, 55, 0)):
        return start.flag_fault(flag, "has no effect on a worker", move).as_warning()
    if flag in ("head", "address"):
        problem = "replaces KubeRay's way of joining this cluster's head"
        return start.flag_fault(flag, problem, "remove it").as_warning()
    return None


def _bad_value(start: RayStart, flag: str, value: str | None) -> Fault | None:
    kind = _table()[flag].type
    if value is None or flag in _AMOUNTS:
        return None
    if kind == "switch":
        is_on = value.lower() == "true"
        return None if is_on else start.flag_fault(flag, "is given to a switch", "write true or false")
    if re.fullmatch(r"\$[({]?[A-Z_][A-Z0-9_]*[)}]?", value):
        fix = "to have the shell expand it, move it to ray_start_params_verbatim"
        fault = start.flag_fault(flag, "reaches Ray as plain text, not as the variable's value", fix)
        return fault.as_warning() if kind == "text" else fault
    if value.lower() == "true" and not _takes_booleans(start, flag):
        problem = (
            f"loses its value, since KubeRay {dotted(start.context.release)} writes only the flag for it"
        )
        fault = start.flag_fault(flag, problem, "write 1 instead" if kind == "boolean" else "give a value")
        return fault.as_warning() if kind == "text" else fault
    if flag == "temp-dir" and not value.startswith("/"):
        return start.flag_fault(flag, "is a relative path, which Ray refuses", "start it with /")
    if kind in _TYPES:
        read, expected = _TYPES[kind]
        try:
            read(value)
        except ValueError:
            return start.flag_fault(flag, "is a value that `ray start` refuses", f"give {expected}")
    return None
