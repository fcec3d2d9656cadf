"""Finds all faults in one go.

A bad field keeps pydantic from building the model, and so hides the faults that only the whole model
shows. Leaving the bad fields out and trying again brings those to light as well.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from ..faults import Fault
from .base import Location, child, fault_of, snake_case

M = TypeVar("M", bound=BaseModel)
_MOST_ROUNDS = 8


class Salvage:
    """Reads as much of a model as is valid, and remembers why the rest was left out."""

    def __init__(self) -> None:
        self._faults: list[Fault] = []

    def read(self, model: type[M], data: object) -> M | None:
        for _ in range(_MOST_ROUNDS):
            try:
                return model.model_validate(data, context=self)
            except ValidationError as error:
                details = error.errors()
            self._faults = self.errors(fault_of(detail, data) for detail in details)
            locations = [detail["loc"] for detail in details]
            if () in locations:
                break
            data = _without(data, locations)
        return None

    def errors(self, later: Iterable[Fault]) -> list[Fault]:
        """The errors so far, and those of `later` that do not merely follow from what was left out."""
        own = [fault for fault in later if not fault.warning]
        return self._faults + [fault for fault in own if not any(_follows(fault, f) for f in self._faults)]


def _follows(later: Fault, first: Fault) -> bool:
    scope, _, key = first.path.rpartition(".")
    if re.match(rf"{re.escape(later.path)}($|[.\[])", first.path):
        return True
    return later.path.startswith(scope) and bool(re.search(rf"\b{re.escape(key)}\b", str(later)))


def _without(data: Any, locations: list[Location]) -> Any:
    """A copy of the input that lacks whatever the locations lead to, as far as each of them leads."""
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
    return kept if is_mapping else list(kept.values())


def _leads_into(value: object, step: str | int) -> bool:
    if isinstance(value, Mapping):
        return step in value or child(value, step) is not None
    return isinstance(value, list | tuple) and isinstance(step, int)
