"""The package's resources, and their outputs as other languages get them."""

from collections.abc import Mapping
from typing import Any, get_args, get_origin, get_type_hints, is_typeddict

import pulumi

from .. import RayCluster, RayJob, RayService
from ..component.base import Component
from ..spec.base import camel_case
from ..update.state import COMPONENTS

RESOURCES: Mapping[str, type[Component]] = {
    COMPONENTS + each.__name__: each for each in (RayCluster, RayJob, RayService)
}
"""By type token. The tokens are the classes' own, so a stack's state does not tell how it was declared."""


def output_types(resource: type[Component]) -> dict[str, Any]:
    """The type within each Output that the class annotates."""
    return {name: get_args(each)[0] for name, each in resource.__annotations__.items()}


def outputs_of(component: Component) -> dict[str, pulumi.Output[Any]]:
    """In camelCase. The state keeps the classes' snake_case."""

    def convert(name: str, annotation: Any) -> pulumi.Output[Any]:
        return component.outputs[name].apply(lambda value: _in_camel_case(value, annotation))

    return {camel_case(name): convert(name, each) for name, each in output_types(type(component)).items()}


def _in_camel_case(value: Any, annotation: Any) -> Any:
    """Renames the fields of a TypedDict. The keys of a dict are names of groups or labels, and stay."""
    if not isinstance(value, dict):
        return value
    if is_typeddict(annotation):
        fields = get_type_hints(annotation)
        return {camel_case(key): _in_camel_case(inner, fields.get(key)) for key, inner in value.items()}
    items = get_args(annotation)[1] if get_origin(annotation) is dict else Any
    return {key: _in_camel_case(inner, items) for key, inner in value.items()}
