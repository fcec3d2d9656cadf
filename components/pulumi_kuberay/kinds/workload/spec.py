"""What a RayJob and a RayService have in common: KubeRay makes a RayCluster for each, and they own it."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Unpack

from pydantic import AfterValidator, Field, PlainValidator

from ...faults import NO_VALUE, Fault
from ...spec.base import Location, Model, path_of, refuse_all
from ...spec.update import Allow, WhenBusy
from ...spec.values import (
    TAKES_OUTPUT,
    Annotations,
    Labels,
    LateNamespace,
    PositiveCount,
    Text,
    is_output,
    read_text,
    text_problem,
)

if TYPE_CHECKING:
    from ... import keywords


class Guard(Model):
    """What an update may stop."""

    allow: Allow = Field(
        default="workers",
        description="`workers`, `all`, `none`, or names of groups. "
        "Stopping a running job, or a service's only cluster, needs `all`.",
    )
    when_busy: WhenBusy = Field(
        default="refuse",
        description="What to do about work of others on a cluster that stops: `refuse`, `wait` or `proceed`.",
    )
    busy_timeout_seconds: PositiveCount = Field(default=3600, description="How long `wait` waits.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.GuardKeys]) -> None: ...


class WorkloadSpec(Model):
    """The keys of both a job and a service."""

    name: Text | None = Field(default=None, description="The object's name. Default: the Pulumi resource's.")
    namespace: LateNamespace | None = Field(
        default=None, description="Its namespace. Default: the cluster's, else the provider's."
    )
    create_namespace: bool = Field(default=False, description="Make the namespace. `destroy` leaves it.")
    labels: Labels = Field(default={}, description="Its labels. Each new RayCluster gets them too.")
    annotations: Annotations = Field(
        default={}, description="Its annotations. Each new RayCluster gets them too."
    )
    update: Guard = Field(default_factory=Guard, description="The guard.")

    @classmethod
    def _own_path(cls, data: Mapping[str, Any]) -> str:
        return ""


def _read_document(document: Mapping[str, Any]) -> Any:
    faults: list[Fault] = []
    plain = _plain(document, (), faults)
    refuse_all(document, faults)
    return plain


def _plain(value: object, location: Location, faults: list[Fault]) -> object:
    """The value as JSON has it, but for Outputs. Ray wants text in `env_vars`."""

    def refuse(shown: object, problem: str, fix: str) -> None:
        faults.append(Fault(path_of(location, None), shown, problem, fix))

    is_variable = location[:-1] == ("env_vars",) or location[-3:-1] == ("runtime_env", "env_vars")
    if is_output(value):
        return value
    if isinstance(value, Model) or (isinstance(value, Mapping) and (is_variable or "config_secret" in value)):
        fix = "put it in the cluster's env, which jobs and replicas inherit"
        refuse(NO_VALUE, "refers to a secret, which Ray cannot read from here", fix)
    elif is_variable:
        if (problem := text_problem(value)) is None:
            return read_text(value)
        refuse(*problem)
    elif isinstance(value, Mapping):
        return {str(key): _plain(inner, (*location, str(key)), faults) for key, inner in value.items()}
    elif isinstance(value, list | tuple):
        return [_plain(inner, (*location, place), faults) for place, inner in enumerate(value)]
    elif isinstance(value, float) and math.isfinite(value):
        return int(value) if value.is_integer() else value  # Pulumi and YAML disagree on whether 1 is 1.0.
    elif not isinstance(value, str | int | None):
        refuse(NO_VALUE, "has no form in JSON", "give text, a number, a list or a mapping")
    return value


Document = Annotated[Mapping[str, Any], AfterValidator(_read_document)]
"""A runtime env or a Serve config, written as in Ray. It is stored in the object, so it holds no secret."""

if TYPE_CHECKING:
    from pulumi import Output

    LateText = str | Output[str]
else:
    LateText = Annotated[
        Any,
        PlainValidator(lambda v: v if is_output(v) else read_text(v), json_schema_input_type=str),
        TAKES_OUTPUT,
    ]
