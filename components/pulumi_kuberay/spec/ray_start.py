"""What a pod passes to `ray start`: flags and Ray resources, as plain values."""

import json
import math
import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, PlainValidator, TypeAdapter

from ..faults import NO_VALUE
from .base import refuse
from .values import Respelt, is_output, read_text


def _read_flag(name: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9-]*", name):
        spelt = name.lstrip("-").replace("_", "-")
        spelt = re.sub(r"(?<=[a-z])([A-Z])", r"-\1", spelt).lower()
        example = spelt if re.fullmatch(r"[a-z][a-z0-9-]*", spelt) else "num-cpus"
        refuse(name, "is not a flag of ray start", f"write it like {example}")
    return name


def _read_param(value: object) -> object:
    if isinstance(value, Respelt) or value is None or is_output(value):
        return read_text(value)
    try:
        text = json.dumps(value, allow_nan=False, sort_keys=True)
    except (TypeError, ValueError):
        refuse(NO_VALUE, "cannot be written as JSON", "give text, a number, a boolean, a list or a mapping")
    if isinstance(value, str) and "\0" in value:
        refuse(value, "holds a NUL character, which no command line can", "remove it")
    return json.loads(text)


def _read_resource_name(name: str) -> str:
    # The operator and the autoscaler each undo the quoting in their own way, and the kubelet expands $(...).
    if not re.fullmatch(r"[ -~]+", name) or re.search(r"""['"\\]|\$[($]""", name):
        refuse(name, "cannot pass through KubeRay unchanged", "use ASCII without quotes, \\, $$ or $(")
    return name


def _read_resource_amount(value: object) -> int | float:
    try:
        amount = math.nan if isinstance(value, bool) else float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        amount = math.nan
    if not 0 <= amount < math.inf:
        refuse(value, "is not an amount of a Ray resource", "give a number, 0 or more")
    return int(amount) if amount.is_integer() else amount


RayResources = Mapping[
    Annotated[str, AfterValidator(_read_resource_name)],
    Annotated[float, PlainValidator(_read_resource_amount, json_schema_input_type=float | str)],
]


def _read_resources_param(params: Mapping[str, Any]) -> Mapping[str, Any]:
    """Hold `resources`, as a mapping or as its JSON, to the rules of `ray_resources`."""
    if "resources" not in params:
        return params
    resources = params["resources"]
    if isinstance(resources, str):
        try:
            resources = json.loads(resources.strip().strip("'"))
        except ValueError:
            refuse(resources, "is not valid for resources", 'give a mapping, as in {"TPU": 4}')
    adapter = TypeAdapter(dict[str, RayResources])
    return {**params, **adapter.validate_python({"resources": resources})}


RayStartParams = Annotated[
    Mapping[Annotated[str, AfterValidator(_read_flag)], Annotated[Any, AfterValidator(_read_param)]],
    AfterValidator(_read_resources_param),
]
