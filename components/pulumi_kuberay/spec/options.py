"""The cluster's smaller settings. Most have a shorthand beside their mapping."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, Unpack

from pydantic import Field, PlainValidator, field_validator, model_validator

from ..faults import NO_VALUE, Fault, suggest
from ..versions import Version, parse_version
from . import kubernetes as k8s
from .base import Model, refuse, refuse_all
from .env import Env, EnvOrder, EnvValue, Password
from .sizes import Cpu, Memory
from .values import (
    Annotations,
    Count,
    LabelKey,
    LabelValue,
    LateName,
    LateWord,
    PositiveCount,
    PullPolicy,
    VersionText,
    Word,
)

if TYPE_CHECKING:
    from .. import keywords


class KubeRay(Model):
    """The operator that the cluster is written for."""

    version: VersionText = Field(default="1.8.0", description="Its version, from 1.4 to 1.8.")
    multi_host_indexing: bool | None = Field(
        default=None,
        description="Whether its RayMultiHostIndexing gate is on. Default: off up to 1.5, on from 1.6.",
    )

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.KubeRayKeys]) -> None: ...

    @field_validator("version")
    @classmethod
    def _supported(cls, version: str) -> str:
        if not re.fullmatch(r"v?1\.[4-8](\.\d{1,3})?(-[\w.]+)?", version):
            refuse(version, "is not a supported version", "use 1.4.0 to 1.8.x; for a newer operator, 1.8.0")
        return version

    @model_validator(mode="after")
    def _has_the_gate(self) -> Self:
        if self.multi_host_indexing and self.release < (1, 5, 0):
            problem = f"is a feature that KubeRay {self.version} lacks"
            refuse_all(self, [Fault("multi_host_indexing", True, problem, "remove it or use 1.5.0 or later")])
        return self

    @property
    def release(self) -> Version:
        return parse_version(self.version) or (1, 8, 0)

    @property
    def indexing(self) -> bool:
        return self.release >= (1, 6, 0) if self.multi_host_indexing is None else self.multi_host_indexing


class Autoscaler(Model):
    """Ray's autoscaler, which runs beside the head."""

    enabled: bool = Field(
        default=True, description="`false` keeps these options in the RayCluster, and runs no autoscaler."
    )
    version: Literal["v1", "v2"] | None = Field(default=None, description="Which one. Default: v2.")
    idle_timeout_seconds: Count | None = Field(
        default=None, description="How long an idle worker stays. Ray's is 60."
    )
    upscaling_mode: Literal["Default", "Aggressive", "Conservative"] | None = Field(
        default=None, description="Conservative limits how many workers are pending at once."
    )
    image: LateWord | None = Field(default=None, description="Its image. Default: the head's.")
    image_pull_policy: PullPolicy | None = Field(default=None, description="When its image is pulled.")
    cpu: Cpu | None = Field(default=None, description="Its CPU. KubeRay's default is 500m.")
    memory: Memory | None = Field(default=None, description="Its memory. KubeRay's default is 512Mi.")
    env: Env = Field(default={}, description="Its environment variables.")
    env_order: EnvOrder = Field(default=(), description="Those that render first, in this order.")
    env_from: Sequence[k8s.EnvFromSource] = Field(
        default=(), description="Sources of variables, as in Kubernetes."
    )
    volume_mounts: Sequence[k8s.VolumeMount] = Field(
        default=(), description="Its mounts of the head's volumes, as in Kubernetes."
    )
    security_context: k8s.SecurityContext = Field(
        default={}, description="Its security context, as in Kubernetes."
    )

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.AutoscalerKeys]) -> None: ...

    def __bool__(self) -> bool:
        """So that `if spec.autoscaler` is right for the shorthand and for the mapping."""
        return self.enabled


class Auth(Model):
    """Who may use the dashboard, the client port and the GCS."""

    mode: Literal["token", "disabled"] = Field(
        default="token", description="`token` needs KubeRay 1.5.1 and Ray 2.52."
    )
    secret_name: LateName | None = Field(
        default=None, description="A Secret of yours with the key `auth_token`. Default: KubeRay makes one."
    )

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.AuthKeys]) -> None: ...

    @model_validator(mode="after")
    def _secret_is_used(self) -> Self:
        if self.mode == "disabled" and self.secret_name is not None:
            fault = Fault(
                "secret_name", self.secret_name, "is unused with auth disabled", "remove one of them"
            )
            refuse_all(self, [fault])
        return self


class FaultTolerance(Model):
    """Keeps the GCS in Redis, so that workers outlive a restart of the head."""

    redis_address: LateWord = Field(description="Redis, as host:port or a URL without credentials.")
    redis_username: EnvValue | None = Field(
        default=None, description="The user, as text or like an env secret."
    )
    redis_password: Password | None = Field(
        default=None, description="`{secret, key}`, `{config_secret}` or an Output; never plain text."
    )
    external_storage_namespace: Word | None = Field(
        default=None, description="The prefix of the keys in Redis. Default: the RayCluster's uid."
    )

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.FaultToleranceKeys]) -> None: ...

    @field_validator("redis_address")
    @classmethod
    def _without_credentials(cls, address: object) -> object:
        if isinstance(address, str) and "@" in address:
            refuse(NO_VALUE, "holds credentials", "move them to redis_username and redis_password")
        return address


class Queue(Model):
    """Admission by Kueue."""

    name: LabelValue = Field(description="The LocalQueue.")
    priority_class: LabelValue | None = Field(default=None, description="A WorkloadPriorityClass.")
    elastic: bool = Field(
        default=False,
        description="Resize without re-admission, as autoscaling needs. Kueue's gate for it must be on.",
    )
    topology: LabelKey | None = Field(
        default=None,
        description="A level of Kueue's Topology, by its node label, within which a slice must fit. "
        "Kueue may mix up the hosts of a group with several slices, which warns.",
    )

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.QueueKeys]) -> None: ...

    @field_validator("name")
    @classmethod
    def _not_empty(cls, name: str) -> str:
        if not name:
            refuse(NO_VALUE, "is empty", "name a LocalQueue, or remove the queue")
        return name


class HeadService(Model):
    """The Service in front of the head. A change rebuilds it."""

    type: Literal["ClusterIP", "NodePort", "LoadBalancer"] | None = Field(
        default=None, description="Default: ClusterIP, headless."
    )
    annotations: Annotations = Field(default={}, description="Its annotations.")
    ports: Sequence[k8s.ServicePort] = Field(
        default=(), description="Service ports beside Ray's own, as in Kubernetes."
    )

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.HeadServiceKeys]) -> None: ...


class Wait(Model):
    """The wait for ready pods."""

    timeout_seconds: PositiveCount = Field(default=900, description="How long to go on without any progress.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.WaitKeys]) -> None: ...


def shorthand(model: type[Model], short: object, read_short: Callable[[object], object]) -> PlainValidator:
    def read(value: object) -> object:
        if value is None or value in ("", {}):
            refuse(NO_VALUE, "is empty, which could mean on or off", "give a value, or remove the key")
        return model.model_validate(value) if isinstance(value, Mapping | model) else read_short(value)

    return PlainValidator(read, json_schema_input_type=short | model)


def read_switch(value: object) -> bool:
    if not isinstance(value, bool) and value not in ("true", "false"):
        refuse(value, "is neither true, false nor a mapping", "write one of these")
    return value in (True, "true")


def _read_mode(value: object) -> object:
    if value not in ("token", "disabled"):
        refuse(value, "is not a mode", suggest(str(value), ("token", "disabled")))
    return value


if TYPE_CHECKING:
    AutoscalerSetting = bool | Autoscaler | Mapping[str, Any]
    AuthSetting = Literal["token", "disabled"] | Auth | Mapping[str, Any]
    QueueSetting = str | Queue | Mapping[str, Any]
    WaitSetting = bool | Wait | Mapping[str, Any]
else:
    AutoscalerSetting = Annotated[Any, shorthand(Autoscaler, bool, read_switch)]
    AuthSetting = Annotated[Any, shorthand(Auth, Literal["token", "disabled"], _read_mode)]
    QueueSetting = Annotated[
        Any, shorthand(Queue, str, lambda name: Queue.model_validate({"name": name}).name)
    ]
    WaitSetting = Annotated[Any, shorthand(Wait, bool, read_switch)]
