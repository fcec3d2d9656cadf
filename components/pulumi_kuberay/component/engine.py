"""Our dealings with the Pulumi engine itself: its version, its display, and its end."""

import asyncio
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial, wraps
from typing import ParamSpec, TypeVar

import grpc
import pulumi
from pulumi.runtime import settings
from pulumi.runtime.proto import resource_pb2

from ..faults import KubeRayError

P = ParamSpec("P")
T = TypeVar("T")

_HINT_AFTER_SECONDS = 20
_SECONDS_BETWEEN_LINES = 0.5


def _supports(feature: str) -> bool:
    monitor = settings.get_monitor()
    return monitor is None or bool(
        monitor.SupportsFeature(resource_pb2.SupportsFeatureRequest(id=feature)).hasSupport
    )


def require_stash() -> None:
    # `require_pulumi_version` is younger than the floor. This feature came in the same release as Stash.
    if not _supports("replacementTrigger"):
        raise pulumi.RunError("pulumi-kuberay needs the Pulumi CLI 3.208.0 or later; upgrade it")


def hush_shutdown() -> None:
    """Keep the SDK from burying a hook's message under a hundred lines of its own traceback.

    After a failed hook the engine shuts down, and pending registrations fail with one of two codes. The SDK
    turns the first into a one-line `RunError`; this makes it do so for the second. It has no option for that.
    The engine also interrupts a program that is slow to end, which is worth no traceback either.
    """
    convert = getattr(settings, "grpc_error_to_exception", None)
    if convert is None or hasattr(convert, "__wrapped__"):
        return

    @wraps(convert)
    def quietly(error: grpc.RpcError) -> Exception:
        is_shutdown = "resource monitor shut down" in (error.details() or "")
        return (
            pulumi.RunError("Resource monitor has terminated, shutting down")
            if is_shutdown
            else convert(error)
        )

    settings.grpc_error_to_exception = quietly  # type: ignore[assignment]
    report = sys.excepthook
    sys.excepthook = lambda kind, *rest: None if kind is KeyboardInterrupt else report(kind, *rest)


async def in_thread(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Not `asyncio.to_thread`: its pool is Pulumi's, whose threads may all be waiting for this very call."""
    pool = ThreadPoolExecutor(1)
    try:
        return await asyncio.wrap_future(pool.submit(copy_context().run, partial(function, *args, **kwargs)))
    finally:
        pool.shutdown(wait=False)


class Progress:
    """Shows a line on the component's row, from any thread, and stops the work once the engine has gone."""

    def __init__(self, resource: pulumi.Resource) -> None:
        self._resource, self._loop = resource, asyncio.get_running_loop()
        self._started = self._shown_at = time.monotonic()
        self._shown = ""

    def __call__(self, line: str) -> None:
        # A killed CLI leaves this process behind, where it must not go on deleting pods.
        try:
            _supports("secrets")
        except grpc.RpcError:
            raise KubeRayError("the Pulumi engine has gone") from None
        now = time.monotonic()
        if now - self._started > _HINT_AFTER_SECONDS:
            line += " (Ctrl-C twice stops waiting; the next up carries on)"
        if line != self._shown and now - self._shown_at >= _SECONDS_BETWEEN_LINES:
            self._shown, self._shown_at = line, now
            self._loop.call_soon_threadsafe(lambda: pulumi.log.info(line, self._resource, ephemeral=True))
