"""Environment variables, and the ways in which a secret can reach one."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Unpack

from pydantic import AfterValidator, Field, PlainValidator, field_validator

from ..faults import NO_VALUE
from .base import Model, refuse
from .kubernetes import EnvVarSource
from .values import TAKES_OUTPUT, KubeObject, LateName, Word, is_output, read_text

if TYPE_CHECKING:
    from .. import keywords


class SecretRef(Model):
    """A value that the kubelet reads from an existing Secret."""

    secret: LateName = Field(description="Name of a Secret in the cluster's namespace.")
    key: Word = Field(description="Key within that Secret.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.SecretRefKeys]) -> None: ...


class ConfigSecret(Model):
    """A value kept encrypted under another key of the stack config. It reaches the pods through a Secret."""

    config_secret: Word = Field(description="The key, as given to `pulumi config set --secret`.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.ConfigSecretKeys]) -> None: ...


class ValueFrom(Model):
    """A value that the kubelet looks up: a field of the pod, one of its resources, or a ConfigMap's key."""

    value_from: EnvVarSource = Field(description="The source, as in Kubernetes.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.ValueFromKeys]) -> None: ...

    @field_validator("value_from")
    @classmethod
    def _one_source(cls, source: KubeObject) -> KubeObject:
        if len(source) != 1:
            refuse(NO_VALUE, f"has {len(source)} sources", "give one, such as fieldRef or configMapKeyRef")
        return source


def _read_env_value(value: object) -> object:
    if is_output(value) or isinstance(value, SecretRef | ConfigSecret | ValueFrom):
        return value
    if not isinstance(value, Mapping):
        return read_text(value)
    if "value_from" in value or "valueFrom" in value:
        return ValueFrom.model_validate(value)
    from_config = "config_secret" in value or "configSecret" in value
    return (ConfigSecret if from_config else SecretRef).model_validate(value)


def _read_password(value: object) -> object:
    if isinstance(value, str | int | float):
        refuse(
            NO_VALUE,
            "is plain text, which would be stored in the RayCluster",
            "write {secret: NAME, key: KEY} or {config_secret: KEY}",
        )
    return _read_env_value(value)


def _read_env_name(name: str) -> str:
    if not re.fullmatch(r"[-._a-zA-Z][-._a-zA-Z0-9]*", name):
        refuse(name, "is not a variable name", "use letters, digits and _ . -, with no digit first")
    return name


if TYPE_CHECKING:
    from pulumi import Output

    Password = SecretRef | ConfigSecret | ValueFrom | Mapping[str, Any] | Output[str]
    EnvValue = str | int | Password
else:
    _Secret = SecretRef | ConfigSecret | ValueFrom
    Password = Annotated[Any, PlainValidator(_read_password, json_schema_input_type=_Secret), TAKES_OUTPUT]
    EnvValue = Annotated[
        Any, PlainValidator(_read_env_value, json_schema_input_type=str | int | _Secret), TAKES_OUTPUT
    ]

_EnvName = Annotated[str, AfterValidator(_read_env_name)]
Env = Mapping[_EnvName, EnvValue]
EnvOrder = Sequence[_EnvName]
