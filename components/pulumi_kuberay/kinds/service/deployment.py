"""The options of one Serve deployment. Each overrides what the code's `@serve.deployment` says."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Unpack

from pydantic import BeforeValidator, Field, PlainValidator, StrictInt, model_validator

from ...faults import NO_VALUE, Fault
from ...objects import dig
from ...spec.base import refuse, refuse_all
from ..workload.document import (
    Amount,
    AtLeastOne,
    Late,
    Positive,
    RayModel,
    Whole,
    either,
    is_known,
    is_late,
    is_null,
    is_number,
    key,
    known_items,
    must,
)
from ..workload.runtime_env import RuntimeEnv

if TYPE_CHECKING:
    from ... import keywords

Strategy = Literal["PACK", "SPREAD", "STRICT_PACK", "STRICT_SPREAD"]
Keywords = Late[Mapping[str, Any]]

_LEVELS = ("DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL", "WARN", "FATAL", "NOTSET")
_RECORD_FIELDS = sorted({*vars(logging.makeLogRecord({})), "asctime", "message", "taskName"})
_LABEL = r"[a-zA-Z0-9](?:[\w.-]{0,61}[a-zA-Z0-9])?"
_BOUNDS = ("min_replicas", "initial_replicas", "max_replicas")
_TPU_COUNTS = (1, 2, 4, 8)
_MOST_AUTO_REPLICAS = 100


def _read_replicas(value: object) -> object:
    if isinstance(value, str) and value.isdecimal():
        refuse(value, "is text, which Serve refuses here", "write the number without quotes")
    if not isinstance(value, int) and value != "auto":
        refuse(value, "is neither a whole number nor auto", "write one of the two")
    if isinstance(value, int) and value < 1:
        refuse(value, "is too small", "use 1 or more; to scale to zero, use autoscaling_config.min_replicas")
    return value


def _matching(pattern: str, problem: str, fix: str) -> Any:
    return must(lambda text: re.fullmatch(pattern, text, re.ASCII), problem, fix)


_Quantity = Annotated[
    Amount, must(lambda amount: not 0 < amount < 0.0001, "is finer than Ray counts", "use 0.0001 or more")
]
Resources = Late[Mapping[str, Late[Annotated[_Quantity, Field(strict=True)]]]]
_Bundle = Annotated[
    Mapping[str, Late[Amount]],
    must(lambda bundle: any(bundle.values()), "reserves nothing", "write it like {CPU: 1, GPU: 1}"),
]
_Bundles = Annotated[Sequence[Late[_Bundle]], must(len, "has no bundle", "add one, or remove the key")]
_SelectorKey = Annotated[
    str,
    _matching(rf"([\w.-]{{0,253}}/)?{_LABEL}", "is not a label's key", "write it like ray.io/market-type"),
]
_SelectorValue = Annotated[
    str,
    _matching(
        rf"|!?{_LABEL}|!?(in)?\({_LABEL}(, ?{_LABEL})*\)", "is not a selector", "write it as a, !a or in(a,b)"
    ),
]
_Selector = Late[Mapping[_SelectorKey, Late[_SelectorValue]]]
_QueueLimit = Annotated[
    StrictInt, must(lambda limit: limit > 0 or limit == -1, "is too small", "use 1 or more, or -1")
]

if TYPE_CHECKING:
    _Replicas = int | Literal["auto"]
    _Level = int | str
    _RecordField = str
else:
    _Replicas = Annotated[Any, PlainValidator(_read_replicas, json_schema_input_type=int | Literal["auto"])]
    _Level = Annotated[
        Any, either(str | int, {str: Literal[_LEVELS], int: Literal[0, 10, 20, 30, 40, 50]}, "write INFO")
    ]
    _RecordField = Annotated[
        str, must(_RECORD_FIELDS.__contains__, "is no field of a log record", "name one, such as module")
    ]


class LoggingConfig(RayModel):
    """What Serve logs."""

    place, is_closed = "under logging_config", True
    never_blank = ("encoding", "log_level", "enable_access_log", "additional_log_standard_attrs")

    encoding: Late[Literal["TEXT", "JSON"]] | None = key("The form of a line.")
    log_level: Late[_Level] | None = key("A level of Python's logging, such as `DEBUG`.")
    logs_dir: Late[str] | None = key("The folder of the files.")
    enable_access_log: Late[bool] | None = key("Log each request.")
    additional_log_standard_attrs: Late[Sequence[Late[_RecordField]]] | None = key(
        "Further fields of Python's log records."
    )

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.LoggingConfigKeys]) -> None: ...


class AutoscalingPolicy(RayModel):
    """A function of yours that decides the number of replicas."""

    place = "under autoscaling_config.policy"
    never_blank = ("policy_function", "policy_kwargs")

    policy_function: Late[str] | None = key("Its import path.")
    policy_kwargs: Keywords | None = key("Its arguments.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.AutoscalingPolicyKeys]) -> None: ...


class AutoscalingConfig(RayModel):
    """How Serve scales a deployment's replicas. The cluster's `autoscaler` scales the pods under them."""

    place = "under autoscaling_config"
    other_words: ClassVar = {"target_num_ongoing_requests_per_replica": "target_ongoing_requests"}
    never_blank = (
        *("min_replicas", "max_replicas", "target_ongoing_requests", "metrics_interval_s"),
        *("look_back_period_s", "smoothing_factor", "downscale_delay_s", "upscale_delay_s"),
        *("aggregation_function", "policy"),
    )

    min_replicas: Late[Whole] | None = key("The fewest replicas. Serve's is 1.")
    initial_replicas: Late[Whole] | None = key("The first number.")
    max_replicas: Late[AtLeastOne] | None = key("The most. Serve's is 1, or 100 under `num_replicas: auto`.")
    target_ongoing_requests: Late[Positive] | None = key("The load of one replica to aim at.")
    upscale_delay_s: Late[Amount] | None = key("How long the load must stay high.")
    downscale_delay_s: Late[Amount] | None = key("How long it must stay low.")
    downscale_to_zero_delay_s: Late[Amount] | None = key("The same, before the last replica goes.")
    upscaling_factor: Late[Positive] | None = key("Multiplies each step up.")
    downscaling_factor: Late[Positive] | None = key("Multiplies each step down.")
    look_back_period_s: Late[Positive] | None = key("The time over which the load is measured.")
    aggregation_function: (
        Late[Annotated[Literal["mean", "max", "min"], BeforeValidator(lambda name: str(name).lower())]] | None
    ) = key("How that time's samples combine.")
    policy: Late[AutoscalingPolicy] | None = key("Replaces Serve's own policy.")
    metrics_interval_s: Late[Positive] | None = key("Deprecated: how often replicas report.")
    smoothing_factor: Late[Positive] | None = key("Deprecated: both factors.")
    upscale_smoothing_factor: Late[Positive] | None = key("Deprecated: `upscaling_factor`.")
    downscale_smoothing_factor: Late[Positive] | None = key("Deprecated: `downscaling_factor`.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.AutoscalingConfigKeys]) -> None: ...

    def bound_faults(self, default_maximum: int | None) -> Iterator[Fault]:
        least = 1 if self.min_replicas is None else self.min_replicas
        most = default_maximum if self.max_replicas is None else self.max_replicas
        for name, number in (("min_replicas", least), ("initial_replicas", self.initial_replicas)):
            if is_number(number) and is_number(most) and number > most:
                unset = ", unless it is set" if self.max_replicas is None else ""
                yield Fault(name, number, f"is above max_replicas ({most}{unset})", "raise max_replicas")
                return
        if is_number(self.initial_replicas) and is_number(least) and self.initial_replicas < least:
            yield Fault(
                "initial_replicas", self.initial_replicas, f"is below min_replicas ({least})", "raise it"
            )


class RayActorOptions(RayModel):
    """What each replica reserves. It replaces the code's `ray_actor_options` whole."""

    place = "under ray_actor_options"
    other_words: ClassVar = {"cpu": "num_cpus", "gpu": "num_gpus", "num_tpus": "resources"}
    never_blank = ("resources", "runtime_env")

    num_cpus: Late[_Quantity] | None = key("CPUs. Serve's is 1.")
    num_gpus: Late[_Quantity] | None = key("GPUs.")
    memory: Late[_Quantity] | None = key("Memory, in bytes.")
    resources: Resources | None = key("Other resources of Ray, such as `TPU`.")
    accelerator_type: Late[str] | None = key("The chip, by Ray's name for it, such as `L4`.")
    label_selector: _Selector | None = key("Labels that the Ray node must have.")
    fallback_strategy: Late[Sequence[Keywords]] | None = key("Selectors to try if no node matches.")
    runtime_env: Late[RuntimeEnv] | None = key("Goes over the application's.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.RayActorOptionsKeys]) -> None: ...

    def _conflicts(self) -> Iterator[Fault]:
        if isinstance(self.runtime_env, RuntimeEnv) and is_null(self.runtime_env, "env_vars"):
            yield Fault("runtime_env.env_vars", NO_VALUE, "is empty", "give a value, or remove the key")
        resources = self.resources if isinstance(self.resources, Mapping) else {}
        for name in resources.keys() & {"CPU", "GPU"}:
            yield Fault(f"resources.{name}", NO_VALUE, "is refused here", f"use num_{name.lower()}s")
        if is_number(chips := resources.get("TPU")) and chips not in _TPU_COUNTS:
            yield Fault(
                "resources.TPU", _short(chips), "is no share of a host that Ray gives", "use 1, 2, 4 or 8"
            )

    def reserved(self) -> dict[str, tuple[str, float]]:
        """By Ray's name for each resource, the key that asks for it and the amount, as far as it is known."""
        asked: dict[str, tuple[str, object]] = {
            "CPU": ("num_cpus", 1 if self.num_cpus is None else self.num_cpus),
            "GPU": ("num_gpus", self.num_gpus),
            "memory": ("memory", self.memory),
        }
        if isinstance(self.resources, Mapping):
            asked |= {name: (f"resources.{name}", amount) for name, amount in self.resources.items()}
        return {
            name: (path, amount) for name, (path, amount) in asked.items() if is_number(amount) and amount
        }


class BackpressureConfig(RayModel):
    """The answer to a request above `max_queued_requests`."""

    place, is_closed = "under backpressure_config", True
    never_blank = ("status_code",)

    status_code: Late[Literal[503, 429]] | None = key("Its HTTP status.")
    retry_after_s: Late[Amount] | None = key("Its `Retry-After`.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.BackpressureConfigKeys]) -> None: ...


class RequestRouterConfig(RayModel):
    """How a replica is chosen for a request."""

    place = "under request_router_config"
    never_blank = (
        *("request_router_class", "request_router_kwargs", "request_routing_stats_period_s"),
        *("request_routing_stats_timeout_s", "initial_backoff_s", "backoff_multiplier", "max_backoff_s"),
    )

    request_router_class: Late[str] | None = key("The router's import path.")
    request_router_kwargs: Keywords | None = key("Its arguments.")
    request_routing_stats_period_s: Late[Positive] | None = key("How often replicas report to it.")
    request_routing_stats_timeout_s: Late[Positive] | None = key("How long a report may take.")
    initial_backoff_s: Late[Positive] | None = key("The first pause when no replica is free.")
    backoff_multiplier: Late[Positive] | None = key("Multiplies each further pause.")
    max_backoff_s: Late[Positive] | None = key("The longest pause.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.RequestRouterConfigKeys]) -> None: ...


class GangSchedulingConfig(RayModel):
    """Replicas that start and stop together."""

    place = "under gang_scheduling_config"
    never_blank = ("gang_placement_strategy", "runtime_failure_policy")

    gang_size: Late[AtLeastOne] = Field(description="Replicas in a gang.")
    gang_placement_strategy: Late[Literal["PACK", "SPREAD"]] | None = key("How a gang lies on the nodes.")
    runtime_failure_policy: Late[Literal["RESTART_GANG"]] | None = key("What follows a replica's failure.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.GangSchedulingConfigKeys]) -> None: ...


class DeploymentActorConfig(RayModel):
    """An actor that a deployment's replicas share."""

    never_blank = ("init_args", "init_kwargs", "actor_options")

    name: Late[str] = Field(description="The name by which replicas get it.")
    actor_class: Late[str] = Field(description="Its import path.")
    init_args: Late[Sequence[Any]] | None = key("Its arguments.")
    init_kwargs: Keywords | None = key("Its keyword arguments.")
    actor_options: Keywords | None = key("Options of the actor, as in Ray.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.DeploymentActorConfigKeys]) -> None: ...


class DeploymentOptions(RayModel):
    """The options of a deployment."""

    place = "on a deployment"
    other_words: ClassVar = {"max_concurrent_queries": "max_ongoing_requests", "replicas": "num_replicas"}
    never_blank = (
        *("max_ongoing_requests", "max_queued_requests", "backpressure_config", "ray_actor_options"),
        *("graceful_shutdown_wait_loop_s", "graceful_shutdown_timeout_s", "health_check_period_s"),
        *("health_check_timeout_s", "placement_group_bundles", "placement_group_strategy"),
        *("placement_group_bundle_label_selector", "max_replicas_per_node", "logging_config"),
        *("request_router_config", "rolling_update_percentage", "max_surge_percent"),
    )

    num_replicas: Late[_Replicas] | None = key("A fixed number, or `auto`.")
    autoscaling_config: Late[AutoscalingConfig] | None = key("Scales the replicas with the load.")
    ray_actor_options: Late[RayActorOptions] | None = key("What each replica reserves.")
    user_config: Any = key("Goes unchanged to the replicas' `reconfigure`.")
    max_ongoing_requests: Late[AtLeastOne] | None = key("The most requests in one replica at once.")
    max_queued_requests: Late[_QueueLimit] | None = key("The most that wait at each caller. -1 is no limit.")
    backpressure_config: Late[BackpressureConfig] | None = key("The answer to any more.")
    max_replicas_per_node: Late[Annotated[int, Field(ge=1, le=100)]] | None = key("The most in one pod.")
    placement_group_bundles: Late[_Bundles] | None = key("What a replica reserves. It runs in the first.")
    placement_group_strategy: Late[Strategy] | None = key("How those bundles lie on the pods.")
    placement_group_bundle_label_selector: Late[Sequence[_Selector]] | None = key(
        "Labels of the Ray nodes: one selector for all bundles, or one for each."
    )
    gang_scheduling_config: Late[GangSchedulingConfig] | None = key("Starts replicas in gangs.")
    deployment_actors: Late[Sequence[Late[DeploymentActorConfig]]] | None = key("Actors that they share.")
    request_router_config: Late[RequestRouterConfig] | None = key("How a replica is chosen.")
    rolling_update_percentage: Late[Annotated[Positive, Field(le=1)]] | None = key(
        "The share of replicas that restart at once, up to 1. Serve's is 0.2."
    )
    max_surge_percent: Late[Annotated[int, Field(ge=0, le=100)]] | None = key(
        "How many new replicas start before old ones stop. Serve's is 0."
    )
    graceful_shutdown_wait_loop_s: Late[Amount] | None = key("How often a stopping replica looks for work.")
    graceful_shutdown_timeout_s: Late[Amount] | None = key("How long it has until it is killed.")
    health_check_period_s: Late[Positive] | None = key("How often a replica is checked.")
    health_check_timeout_s: Late[Positive] | None = key("How long a check may take.")
    logging_config: Late[LoggingConfig] | None = key("Replaces the application's.")

    def _conflicts(self) -> Iterator[Fault]:
        if is_number(self.num_replicas) and self.autoscaling_config is not None:
            fix = "remove it, or write auto"
            yield Fault("num_replicas", self.num_replicas, "is refused beside autoscaling_config", fix)
        for one, other in (
            ("max_replicas_per_node", "placement_group_bundles"),
            ("max_replicas_per_node", "gang_scheduling_config"),
            ("placement_group_strategy", "gang_scheduling_config"),
        ):
            if getattr(self, one) is not None and getattr(self, other) is not None:
                yield Fault(one, NO_VALUE, f"is refused beside {other}", "keep one of them")
        if isinstance(self.autoscaling_config, AutoscalingConfig):
            faults = self.autoscaling_config.bound_faults(self._default_maximum())
            yield from (fault.under("autoscaling_config") for fault in faults)
        actors = known_items(self.deployment_actors, DeploymentActorConfig)
        yield from repeated("deployment_actors", "name", [actor.name for actor in actors])
        yield from self._bundle_faults()
        yield from self._gang_faults()

    @model_validator(mode="before")
    @classmethod
    def _gangs_count_in_numbers(cls, data: object) -> object:
        """Serve divides these by the gang's size before it has read them as numbers."""
        has_gangs = dig(data, "gang_scheduling_config") is not None and dig(data, "num_replicas") == "auto"
        if has_gangs and isinstance(scaling := dig(data, "autoscaling_config"), Mapping):
            counts = {name: scaling.get(name) for name in _BOUNDS}
            fix = "write the number without quotes"
            quoted = [name for name, number in counts.items() if is_known(number, str)]
            refuse_all(
                cls, (Fault(f"autoscaling_config.{name}", counts[name], "is text", fix) for name in quoted)
            )
        return data

    def _default_maximum(self) -> int | None:
        """The `max_replicas` that Serve assumes, where that is certain."""
        return None

    def _bundle_faults(self) -> Iterator[Fault]:
        bundles, selectors = self.placement_group_bundles, self.placement_group_bundle_label_selector
        path = "placement_group_bundle_label_selector"
        if selectors is not None and bundles is None:
            yield Fault(path, NO_VALUE, "needs placement_group_bundles", "add them, or remove it")
        if not isinstance(bundles, list | tuple):
            return
        if isinstance(selectors, list | tuple) and len(selectors) not in (1, len(bundles)):
            problem = f"has {len(selectors)} selectors for {len(bundles)} bundles"
            yield Fault(path, NO_VALUE, problem, "give one for all, or one for each")
        if isinstance(self.ray_actor_options, RayActorOptions) and isinstance(bundles[0], Mapping):
            if is_null(self.ray_actor_options, "num_gpus"):
                yield Fault("ray_actor_options.num_gpus", NO_VALUE, "is empty", "beside bundles, write 0")
            for name, (option, amount) in self.ray_actor_options.reserved().items():
                if name != "memory" and is_number(has := bundles[0].get(name, 0)) and has < amount:
                    problem = f"is less than the {_short(amount)} of ray_actor_options.{option}"
                    fix = "raise it, since the replica runs in the first bundle"
                    yield Fault(f"placement_group_bundles[0].{name}", _short(has), problem, fix)

    def _gang_faults(self) -> Iterator[Fault]:
        gang, scaling = self.gang_scheduling_config, self.autoscaling_config
        if not (isinstance(gang, GangSchedulingConfig) and is_number(gang.gang_size)):
            return
        counts: dict[str, object] = {"num_replicas": self.num_replicas}
        if isinstance(scaling, AutoscalingConfig) and self.num_replicas == "auto":
            counts = {f"autoscaling_config.{name}": getattr(scaling, name) for name in _BOUNDS}
        for path, number in counts.items():
            if is_number(number) and number % gang.gang_size:
                yield Fault(path, number, f"is no multiple of gang_size ({gang.gang_size})", "use one")


class ServeDeployment(DeploymentOptions):
    """Options for one deployment of an application."""

    name: Late[str] = Field(description="The deployment's name in the code.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.ServeDeploymentKeys]) -> None: ...

    def _default_maximum(self) -> int | None:
        return (
            None if is_late(self.num_replicas) else _MOST_AUTO_REPLICAS if self.num_replicas == "auto" else 1
        )


def repeated(path: str, name: str, values: Sequence[object], *, warning: bool = False) -> Iterator[Fault]:
    """A fault for each value of the key `name` that several items of a list share."""
    for value, uses in Counter(each for each in values if is_known(each, str)).items():
        if uses > 1:
            yield Fault(path, value, f"is the {name} of {uses} of them", "give each its own", warning)


def _short(amount: float) -> float:
    return int(amount) if amount == int(amount) else amount
