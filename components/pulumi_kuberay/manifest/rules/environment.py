"""Variables that KubeRay overrides, that miss a part of the cluster, or that harm one."""

import re
from collections.abc import Iterator

from ...faults import Fault
from ..raycluster import is_fault_tolerant
from .start import GENERATED_COMMAND, RayStart

TLS_FILES = ("RAY_TLS_SERVER_CERT", "RAY_TLS_SERVER_KEY", "RAY_TLS_CA_CERT")
_SET_BY_KUBERAY = ("RAY_CLUSTER_NAME", "RAY_CLOUD_INSTANCE_ID", "RAY_NODE_TYPE_NAME", GENERATED_COMMAND)
_SET_ON_WORKERS = ("FQ_RAY_IP", "RAY_IP")
_RECONNECT = "RAY_gcs_rpc_server_reconnect_timeout_s"


def check(start: RayStart, head: RayStart) -> Iterator[Fault]:
    """All are warnings, since the image or a webhook may set variables that we cannot see."""
    faults = [*_overridden(start), *_harmful(start), *_tls(start, head)]
    if start is head and start.context.autoscaled:
        faults += _autoscaler(head)
    if is_fault_tolerant(start.context.cr):
        faults += _redis(head) if start is head else _reconnect(start, head)
    return (fault.as_warning() for fault in faults)


def _overridden(start: RayStart) -> Iterator[Fault]:
    for name in _SET_BY_KUBERAY + (() if start.group_spec.is_head else _SET_ON_WORKERS):
        if start.variable(name) is not None:
            yield start.env_fault(name, "has no effect, since KubeRay sets this variable too", "remove it")


def _harmful(start: RayStart) -> Iterator[Fault]:
    if re.search(r"\$[({]?PATH\b", start.variable("PATH") or ""):
        problem = "replaces the image's PATH, which Kubernetes does not expand, so `ray` may not be found"
        yield start.env_fault("PATH", problem, "write the whole PATH")
    if re.match(r"ray://|https?://", start.variable("RAY_ADDRESS") or ""):
        problem = "replaces the GCS address that KubeRay gives to drivers and commands in the pod"
        yield start.env_fault("RAY_ADDRESS", problem, "remove it; for `ray job`, use RAY_API_SERVER_ADDRESS")
    proxy = next((name for name in ("http_proxy", "HTTP_PROXY") if start.variable(name)), None)
    if proxy and not (start.may_have("no_proxy") or start.may_have("NO_PROXY")):
        problem = "also sends HTTP requests within the cluster to the proxy"
        yield start.env_fault(proxy, problem, "add no_proxy, with localhost, .svc.cluster.local and pod IPs")


def _uses_tls(start: RayStart) -> bool:
    return (start.variable("RAY_USE_TLS") or "").lower() in ("1", "true")


def _tls(start: RayStart, head: RayStart) -> Iterator[Fault]:
    if _uses_tls(start) and (missing := [name for name in TLS_FILES if not start.may_have(name)]):
        problem = f"needs {', '.join(missing)}, without which Ray exits"
        yield start.env_fault("RAY_USE_TLS", problem, "add them, unless the image sets them")
    for one, other in ((start, head), (head, start)):
        is_off = other.variable("RAY_USE_TLS") is not None or not other.may_have("RAY_USE_TLS")
        if _uses_tls(one) and not _uses_tls(other) and is_off:
            problem = f"does not reach {other.group_spec.name}, so the head and the workers cannot connect"
            yield one.env_fault("RAY_USE_TLS", problem, "set it in the cluster's env")


def _autoscaler(head: RayStart) -> Iterator[Fault]:
    """The autoscaler is a container of its own, which gets none of the head's variables."""
    options = head.context.field("autoscalerOptions")
    if options.get("envFrom"):
        return
    given = {entry.get("name") for entry in options.get("env", ())}
    problem = "does not reach the autoscaler's container, which then cannot connect to the head"
    if _uses_tls(head) and "RAY_USE_TLS" not in given:
        fix = "repeat the TLS variables in autoscaler.env, and their mounts in autoscaler.volume_mounts"
        yield head.env_fault("RAY_USE_TLS", problem, fix)
    has_own_token = "RAY_AUTH_TOKEN" in head.group_spec.env and "RAY_AUTH_TOKEN" not in given
    if has_own_token and "token" in (
        head.variable("RAY_AUTH_MODE"),
        head.context.field("authOptions").get("mode"),
    ):
        yield head.env_fault(
            "RAY_AUTH_TOKEN", problem, "use auth.secret_name, or repeat it in autoscaler.env"
        )


def _redis(head: RayStart) -> Iterator[Fault]:
    options = head.context.field("gcsFaultToleranceOptions")
    name = "RAY_external_storage_namespace"
    if (declared := options.get("externalStorageNamespace")) and head.variable(name) not in (None, declared):
        yield head.env_fault(
            name, "overrides fault_tolerance.external_storage_namespace", "remove one of them"
        )
    address = options.get("redisAddress", "")
    if re.match(r"(\w+://)?(localhost|127\.0\.0\.1)(:|$)", address):
        problem = "is in the head's own pod, so Redis stops with the head"
        yield Fault("fault_tolerance.redis_address", address, problem, "run Redis outside the cluster's pods")


def _reconnect(start: RayStart, head: RayStart) -> Iterator[Fault]:
    """A worker has to wait for the GCS for longer than the head does. KubeRay's values are 600 and 60."""
    worker_wait, head_wait = start.variable(_RECONNECT) or "600", head.variable(_RECONNECT) or "60"
    if not all(re.fullmatch(r"[0-9]{1,9}", wait) for wait in (worker_wait, head_wait)):
        return
    if int(worker_wait) <= int(head_wait):
        problem = "lets workers give up no later than the head does, so they may not outlive its restart"
        blamed = start if start.variable(_RECONNECT) else head
        yield blamed.env_fault(_RECONNECT, problem, "give the workers a larger value than the head")
