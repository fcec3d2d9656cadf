"""Everything that has to reach into the Pulumi SDK, because its public API has no way to do it."""

import contextlib
import json
import signal
import threading
from collections.abc import Awaitable, Callable, Iterator, Mapping
from functools import wraps
from typing import Any, Literal, TypeVar

import grpc
import pulumi
from google.protobuf import struct_pb2
from pulumi.runtime import _callbacks, config, rpc, settings
from pulumi.runtime.proto import engine_pb2, resource_pb2
from pulumi.runtime.proto.resource_pb2_grpc import ResourceMonitorStub
from pulumi.runtime.stack import run_pulumi_func, wait_for_rpcs
from pulumi.runtime.sync_await import _sync_await

from ..faults import KubeRayError
from ..sensitive import redact

T = TypeVar("T")
R = TypeVar("R", bound=pulumi.Resource)


def _supports(feature: str) -> bool:
    monitor = settings.get_monitor()
    return monitor is None or bool(
        monitor.SupportsFeature(resource_pb2.SupportsFeatureRequest(id=feature)).hasSupport
    )


def require_stash() -> None:
    """`require_pulumi_version` is younger than our floor. This feature came in the same release as Stash."""
    if not _supports("replacementTrigger"):
        raise pulumi.RunError("pulumi-kuberay needs the Pulumi CLI 3.208.0 or later; upgrade it")


def require_engine() -> None:
    """A killed CLI leaves this process behind, where it must not go on deleting pods."""
    try:
        _supports("secrets")
    except grpc.RpcError:
        raise KubeRayError("the Pulumi engine has gone") from None


def all_config() -> dict[str, str]:
    """The SDK can look a key up, but not list them."""
    return {**pulumi.runtime.get_config_env(), **pulumi.runtime.config.CONFIG.get()}


def is_inline_program() -> bool:
    """The Automation API runs an inline program on a thread of its server; the CLI, on the main thread."""
    return threading.current_thread() is not threading.main_thread()


def is_in_provider() -> bool:
    """Whether a provider makes the component, for a program that is another process."""
    return pulumi.runtime.get_root_resource() is None


def log(
    severity: Literal["INFO", "WARNING", "ERROR"], message: str, urn: str, *, ephemeral: bool = False
) -> None:
    """`pulumi.log` sends a resource's message later, which is too late if the hook then fails."""
    if engine := settings.get_engine():
        request = engine_pb2.LogRequest(
            severity=engine_pb2.LogSeverity.Value(severity),
            message=redact(message),
            urn=urn,
            ephemeral=ephemeral,
        )
        try:
            engine.Log(request)
        except grpc.RpcError:
            raise KubeRayError("the Pulumi engine has gone") from None


async def hook_registered(hook: pulumi.ResourceHook) -> None:
    await hook._registered


def config_secrets() -> list[str]:
    """The values of the config's keys that are secret, or hold a secret. Of a mapping, each text in it."""

    def texts(value: object) -> list[str]:
        inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
        return [str(value)] if inner is None else [text for each in inner for text in texts(each)]

    found = []
    for key in config._SECRET_KEYS.get():
        found.append(text := str(config.get_config(key)))
        with contextlib.suppress(ValueError):
            found += texts(json.loads(text)) if text.startswith(("{", "[")) else ()
    return found


def has_engine() -> bool:
    """False under mocks."""
    return isinstance(settings.get_monitor(), ResourceMonitorStub)


def is_protected(resource: pulumi.Resource) -> bool:
    """By its own options, or by a parent's."""
    return bool(resource._protect)


def hide_from_dependents(child: R, parent: pulumi.Resource) -> R:
    """`depends_on` takes the children that exist at that instant, and a saved plan compares them."""
    parent._childResources.discard(child)
    return child


def stack_outputs(stack: str) -> dict[str, "_Outputs"]:
    """The outputs of a stack's resources, by URN.

    The engine has this function, and the SDK does not wrap it. `pulumi.runtime.invoke` would resolve every
    resource reference in the state, which fails for resources that are not registered yet.
    """
    arguments = struct_pb2.Struct()
    arguments["stackName"] = stack
    request = resource_pb2.ResourceInvokeRequest(tok="pulumi:pulumi:readStackResourceOutputs", args=arguments)
    monitor: Any = settings.get_monitor()
    try:
        result = getattr(monitor.Invoke(request), "return")
    except grpc.RpcError as error:
        raise KubeRayError(str(error.details())) from None
    if "outputs" not in result:
        raise KubeRayError("the engine's answer is empty")
    return {urn: _Outputs(each["outputs"]) for urn, each in result["outputs"].items()}


class _Outputs(Mapping[str, Any]):
    """Converts only the outputs that are asked for. Most are other people's, and a spec is large."""

    def __init__(self, struct: struct_pb2.Struct) -> None:
        self._struct = struct

    def __getitem__(self, key: str) -> Any:
        if key not in self._struct:
            raise KeyError(key)
        return _plain(self._struct[key])

    def __iter__(self) -> Iterator[str]:
        yield from self._struct.keys()

    def __len__(self) -> int:
        return len(self._struct)


def _plain(value: Any) -> Any:
    if isinstance(value, struct_pb2.Struct):
        if rpc._special_sig_key in value and value[rpc._special_sig_key] == rpc._special_secret_sig:
            return _plain(value["value"])
        return {key: _plain(inner) for key, inner in value.items() if key != "managedFields"}
    if isinstance(value, struct_pb2.ListValue):
        return [_plain(inner) for inner in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _callback_servers() -> list[Any]:
    """This program's. It may have several, since the SDK keeps the current one in a context variable."""
    monitor = settings.get_monitor()
    return [each for each in list(_callbacks._CallbackServicer._servicers) if each._monitor is monitor]


def _has_other_transforms() -> bool:
    """Whether the program has transforms of its own. They run after ours, so ours cannot see their work."""
    transforms = (each for server in _callback_servers() for each in list(server._transforms))
    return any(not getattr(each, "__module__", "").startswith(__package__ or "") for each in transforms)


def may_be_transformed(resource: pulumi.Resource) -> bool:
    """Whether a transform, or one of the older transformations, may edit the resource's children."""
    return is_in_provider() or _has_other_transforms() or bool(resource._transformations)


def add_last_transform(transform: Callable[[Any], Any]) -> None:
    """`register_resource_transform` would wait for every pending registration, the caller's included."""
    if servers := _callback_servers():
        servers[0].register_stack_transform(transform)


def shorten_shutdown_errors() -> None:
    """Keep the SDK from burying a failed hook's message under a hundred lines of its own traceback.

    After a failed hook the engine shuts down, and pending registrations fail with one of two codes. The SDK
    turns the first into a one-line `RunError`; this makes it do so for the second. It has no option for that.
    """
    convert = getattr(settings, "grpc_error_to_exception", None)
    if convert is None or hasattr(convert, "__wrapped__"):
        return

    @wraps(convert)
    def briefly(error: grpc.RpcError) -> Exception:
        is_shutdown = "resource monitor shut down" in (error.details() or "")
        return (
            pulumi.RunError("Resource monitor has terminated, shutting down")
            if is_shutdown
            else convert(error)
        )

    settings.grpc_error_to_exception = briefly  # type: ignore[assignment]


def end_quietly_on_interrupt() -> None:
    """The engine interrupts a failed program that is slow to end, and Python would print a traceback."""
    if not is_inline_program():
        signal.signal(signal.SIGINT, signal.SIG_DFL)


async def construct(servicer: Any, request: Any) -> Any:
    """A provider's `Construct`. It fails as a program does: for any Output, and with the bare error."""
    response = await servicer._construct(request, None)
    await wait_for_rpcs()
    return response


# For `pulumi_kuberay.testing`, which does the language host's part under mocks.


async def run_program(program: Callable[[], None]) -> None:
    """Run a program until all that it has registered has settled."""
    try:
        await run_pulumi_func(program)
    finally:
        # The SDK keeps those that a failure left pending, and the next program would wait for them.
        settings.SETTINGS.outputs.clear()


def wait_for(value: Awaitable[T]) -> T:
    """Outputs can only be awaited, and a test is no coroutine."""
    result: T = _sync_await(value)
    return result


def set_root_directory(folder: str) -> None:
    """`set_mocks` takes no project folder."""
    settings.SETTINGS.root_directory = folder
