"""How large and how deep a spec may be. Within these limits, any input is answered in seconds."""

from collections.abc import Mapping
from typing import NamedTuple

MAX_DEPTH = 64
MAX_ITEMS = 1000
MAX_VALUES = 50_000
TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep", "flatten it"
MAX_FINDINGS = 5000
"""After this many faults and warnings, the rules look for no more."""
_TO_SHRINK = "move data to a ConfigMap or a file"
_STEPS_SHOWN = 4


class Excess(NamedTuple):
    location: tuple[str | int, ...]
    problem: str
    fix: str


def first_excess(*parts: object) -> Excess | None:
    """The first place at which the input passes a limit. A mapping that holds itself is too deep."""
    pending: list[tuple[tuple[str | int, ...], object]] = [((), part) for part in parts]
    values = 0
    while pending:
        location, value = pending.pop()
        if not isinstance(value, Mapping | list | tuple):
            continue
        values += len(value)
        if len(value) > MAX_ITEMS:
            noun = "keys" if isinstance(value, Mapping) else "items"
            problem = (
                f"{'has' if location else 'there are'} {len(value)} {noun}, and the limit is {MAX_ITEMS}"
            )
            return Excess(location, problem, _TO_SHRINK)
        if values > MAX_VALUES:
            return Excess((), f"there are more than {MAX_VALUES} values", _TO_SHRINK)
        if len(location) >= MAX_DEPTH:
            return Excess(location[:_STEPS_SHOWN], *TOO_DEEP)
        steps = (
            zip(map(str, value), value.values(), strict=True)
            if isinstance(value, Mapping)
            else enumerate(value)
        )
        pending += (((*location, step), inner) for step, inner in steps if not isinstance(inner, str | int))
    return None


def is_too_deep(value: object, levels: int = MAX_DEPTH) -> bool:
    """For a manifest, of which only a part becomes a spec."""
    if not isinstance(value, Mapping | list | tuple):
        return False
    inner = value.values() if isinstance(value, Mapping) else value
    return levels == 0 or any(is_too_deep(each, levels - 1) for each in inner)
