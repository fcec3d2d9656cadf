"""The values of a spec that only Pulumi can supply: Outputs and secrets of the stack config."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ..faults import Fault
from .base import Location, Model, path_of
from .env import ConfigSecret
from .values import is_output


@dataclass(frozen=True)
class Deferred:
    location: Location
    path: str
    value: Any

    @property
    def takes_secret(self) -> bool:
        """Whether a reference to a Secret can stand here, so that a secret value stays out of the CR."""
        match self.location[1:] if self.location[0] == "cluster" else self.location:
            case ["env", _] | ["head" | "workers" | "autoscaler" | "submitter", "env", _]:
                return True
            case ["worker_groups", _, "env", _]:
                return True
            case ["fault_tolerance", "redis_username" | "redis_password"]:
                return True
        return False

    @property
    def must_be_secret(self) -> bool:
        return isinstance(self.value, ConfigSecret) or self.location[-1] == "redis_password"


def missing_secret(deferred: Deferred) -> Fault:
    key = deferred.value.config_secret
    fix = f"run `pulumi config set --secret {key}`"
    return Fault(f"{deferred.path}.config_secret", key, "is not set in the stack config", fix)


def find_deferred(spec: Model) -> list[Deferred]:
    return [Deferred(location, path_of(location, spec), value) for location, value in _walk(spec, ())]


def fill(spec: Model, supply: Callable[[Deferred], object]) -> Any:
    """The spec as input for a new one, with what `supply` gives in place of each deferred value."""
    values = {deferred.location: supply(deferred) for deferred in find_deferred(spec)}
    return _copy(spec, (), values) if values else spec


def _children(value: object) -> Mapping[Any, object]:
    if isinstance(value, Model):
        # A union's tag has a default, but a mapping needs it.
        given = {key: field for key, field in value if key in value.model_fields_set or key == "kind"}
        return {
            key: field for key, field in given.items() if field is not None or key not in value.never_blank
        }
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    return value if isinstance(value, Mapping) else {}


def _walk(value: object, location: Location) -> Iterator[tuple[Location, object]]:
    if isinstance(value, str):
        return
    if is_output(value) or isinstance(value, ConfigSecret):
        yield location, value
        return
    for key, inner in _children(value).items():
        yield from _walk(inner, (*location, key))


def _copy(value: object, location: Location, values: Mapping[Location, object]) -> object:
    if location in values:
        return values[location]
    if not isinstance(value, Model | Mapping | list | tuple):
        return value
    copied = {key: _copy(inner, (*location, key), values) for key, inner in _children(value).items()}
    if isinstance(value, Model) and not copied:
        return value
    return list(copied.values()) if isinstance(value, list | tuple) else copied
