"""`ServeConfig`: Serve's config file."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, Unpack

from pydantic import Field, ValidationError

from ...faults import NO_VALUE, Fault
from ...spec.base import fault_of
from ..workload.document import Late, RayModel, either, key, known_items, must
from ..workload.runtime_env import RuntimeEnv, Texts, Variables
from .deployment import AutoscalingPolicy, LoggingConfig, ServeDeployment, repeated
from .llm import LLMArgs, args_model

if TYPE_CHECKING:
    from ... import keywords

_Name = Annotated[str, must(len, "is empty", "give a name, or remove the key")]
_Port = Annotated[int, Field(ge=1, le=65535)]
_ImportPath = Annotated[
    str,
    must(
        re.compile(r"[^:]+:[^:]+|[^:]+\.[^:.]+").fullmatch,
        "does not name an application in a module",
        "write it as module:app",
    ),
]
_Route = Annotated[
    str,
    must(lambda route: route.startswith("/"), "does not start with a slash", "add one"),
    must(lambda route: route == "/" or not route.endswith("/"), "ends with a slash", "remove that"),
    must(
        lambda route: not {"{", "}"} & set(route), "has a wildcard", "match the rest of the path in the code"
    ),
]

if TYPE_CHECKING:
    _Args = LLMArgs | Mapping[str, Any]
else:
    _Args = Annotated[
        Any, either(LLMArgs | Mapping[str, Any], {Mapping | LLMArgs: Any}, "write key: value pairs")
    ]


class ServeApplication(RayModel):
    """One application: an import path, and options for its deployments."""

    place = "on the application"
    never_blank = ("name", "runtime_env", "deployments", "args", "external_scaler_enabled")

    name: Late[_Name] = Field(default="default", description="Identifies the application.")
    import_path: Late[_ImportPath] = Field(description="The application or its builder, as `module:app`.")
    route_prefix: Late[_Route] | None = Field(default="/", description="Its path. Null keeps it off HTTP.")
    runtime_env: Late[RuntimeEnv] | None = key("Its code, packages and variables.")
    args: Late[_Args] | None = key("Go unchanged to the builder.")
    deployments: Late[Sequence[Late[ServeDeployment]]] | None = key("Options that override the code's.")
    autoscaling_policy: Late[AutoscalingPolicy] | None = key("Scales all its deployments together.")
    external_scaler_enabled: Late[bool] | None = key("Something else scales it, through Serve's API.")
    logging_config: Late[LoggingConfig] | None = key("Replaces the config's.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.ServeApplicationKeys]) -> None: ...

    def parts(self) -> Mapping[str, object]:
        model = args_model(self.import_path)
        if model is None or not isinstance(self.args, Mapping | None):
            return super().parts()
        return {**super().parts(), "args": model.model_validate(self.args or {})}

    def _conflicts(self) -> Iterator[Fault]:
        for name in {"host", "port"} & (self.model_extra or {}).keys():
            yield Fault(name, NO_VALUE, "is refused on an application", "move it to http_options")
        for each in known_items(self.deployments, ServeDeployment):
            is_scaled = each.num_replicas == "auto" or each.autoscaling_config is not None
            if is_scaled and self.external_scaler_enabled is True:
                problem = "is refused while a deployment autoscales"
                yield Fault("external_scaler_enabled", True, problem, "keep one of the two")
        try:
            self.parts()
        except ValidationError as error:
            yield from (fault_of(detail, self.args).under("args") for detail in error.errors())

    def doubts(self) -> Iterator[Fault]:
        names = [each.name for each in known_items(self.deployments, ServeDeployment)]
        yield from repeated("deployments", "name", names, warning=True)


class HttpOptions(RayModel):
    """Serve's HTTP proxies."""

    place = "under http_options"
    never_blank = ("host", "port", "root_path", "keep_alive_timeout_s")

    host: Late[str] | None = key("The address to listen on. Serve's is 0.0.0.0.")
    port: Late[_Port] | None = key("Serve's is 8000. The pods and the Service follow it.")
    root_path: Late[str] | None = key("A prefix that a proxy in front has taken off.")
    request_timeout_s: Late[float] | None = key("How long a request may take.")
    keep_alive_timeout_s: Late[int] | None = key("How long an idle connection stays.")
    ssl_keyfile: Late[str] | None = key("For HTTPS, the path of the key.")
    ssl_certfile: Late[str] | None = key("The path of the certificate.")
    ssl_keyfile_password: Late[str] | None = key("The key's password, which is stored in plain text.")
    ssl_ca_certs: Late[str] | None = key("The path of the CAs of clients.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.HttpOptionsKeys]) -> None: ...

    def _conflicts(self) -> Iterator[Fault]:
        if bool(self.ssl_keyfile) != bool(self.ssl_certfile):
            missing = "ssl_certfile" if self.ssl_keyfile else "ssl_keyfile"
            yield Fault(missing, NO_VALUE, "is required for HTTPS", "give both the key and the certificate")

    def doubts(self) -> Iterator[Fault]:
        if self.host in ("127.0.0.1", "localhost", "::1"):
            yield Fault("host", self.host, "keeps the Service from reaching Serve", "remove it", warning=True)


class GrpcOptions(RayModel):
    """Serve's gRPC proxies, which run once there is a servicer."""

    place = "under grpc_options"
    never_blank = ("port", "grpc_servicer_functions", "enable_reflection")

    port: Late[_Port] | None = key("Serve's is 9000. The head and the Service get it as `serve-grpc`.")
    grpc_servicer_functions: Texts | None = key("Import paths of the `add_..._to_server` functions.")
    request_timeout_s: Late[float] | None = key("How long a request may take.")
    enable_reflection: Late[bool] | None = key("Answer gRPC's reflection.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.GrpcOptionsKeys]) -> None: ...


class ControllerRuntimeEnv(RayModel):
    """The part of a runtime env that Serve's controller takes."""

    is_closed = True
    never_blank = ("env_vars",)

    env_vars: Variables | None = key("Its variables.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.ControllerRuntimeEnvKeys]) -> None: ...


class ControllerOptions(RayModel):
    """Serve's controller."""

    is_closed = True

    runtime_env: Late[ControllerRuntimeEnv] | None = key("Only `env_vars`.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.ControllerOptionsKeys]) -> None: ...


class TracingConfig(RayModel):
    """Traces of requests, through OpenTelemetry."""

    place, is_closed = "under tracing_config", True
    never_blank = ("enabled", "exporter_import_path", "sampling_ratio")

    enabled: Late[bool] | None = key("Whether requests are traced.")
    exporter_import_path: Late[_Name] | None = key("A function that gives the span processors.")
    sampling_ratio: Late[Annotated[float, Field(ge=0, le=1)]] | None = key("The share that is traced.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.TracingConfigKeys]) -> None: ...


class ServeConfig(RayModel):
    """Serve's config file. A change of its options, or of `proxy_location`, brings a new cluster."""

    place = "at the top of serve_config"
    never_blank = ("applications", "proxy_location", "http_options", "grpc_options")

    applications: Late[Sequence[Late[ServeApplication]]] = Field(description="What is served.")
    proxy_location: Late[Literal["EveryNode", "HeadOnly", "Disabled"]] | None = key(
        "Which pods take requests."
    )
    http_options: Late[HttpOptions] | None = key("The HTTP proxies.")
    grpc_options: Late[GrpcOptions] | None = key("The gRPC proxies.")
    controller_options: Late[ControllerOptions] | None = key("Serve's controller.")
    tracing_config: Late[TracingConfig] | None = key("Traces of requests.")
    logging_config: Late[LoggingConfig] | None = key("What Serve logs.")
    target_capacity: Late[Annotated[float, Field(ge=0, le=100)]] | None = key(
        "The percentage of every deployment's replicas that run."
    )
    config_id: Late[str] | None = key("A name for this version of the config.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.ServeConfigKeys]) -> None: ...

    def _conflicts(self) -> Iterator[Fault]:
        if self.applications in ([], ()):
            yield Fault(
                "applications", NO_VALUE, "is required", "list at least one, with name and import_path"
            )
        applications = known_items(self.applications, ServeApplication)
        for name in ("name", "route_prefix"):
            yield from repeated("applications", name, [getattr(each, name) for each in applications])
