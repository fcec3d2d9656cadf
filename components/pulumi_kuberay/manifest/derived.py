"""The values that a pod gets without asking for them. `defaults: false` turns it off.

Each value here is part of users' revision stamps, so none can change without restarting their pods.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..accelerators import Hardware, capacity_placement
from ..objects import UNKNOWN, Json
from ..spec import Capacity, ClusterSpec
from ..spec.groups import RayPod
from ..spec.rules import takes_ray_labels
from ..versions import dotted, image_versions
from . import drain
from .eviction import DO_NOT_EVICT
from .raycluster import AUTOSCALER_V2
from .slices import Slices

# Name, port, and the flag that moves it. Once the head declares a port, its Service has no others.
HEAD_PORTS = (
    ("gcs-server", 6379, "port"),
    ("dashboard", 8265, "dashboard-port"),
    ("client", 10001, "ray-client-server-port"),
    ("serve", 8000, ""),
)
_CPU, _MEMORY = "2", "8Gi"


@dataclass(frozen=True)
class Derived:
    cpu: str | None = None
    memory: str | None = None
    env: Mapping[str, object] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)
    ports: Sequence[Json] = ()
    node_selector: Mapping[str, str] = field(default_factory=dict)
    tolerations: Sequence[Json] = ()
    node_affinity: Sequence[Json] = ()
    pod_affinity: Json = field(default_factory=dict)
    claims: Sequence[Json] = ()
    grace_period: int | None = None
    ray_resources: Mapping[str, float] = field(default_factory=dict)
    ray_labels: Mapping[str, str] = field(default_factory=dict)


def for_head(spec: ClusterSpec) -> Derived:
    # These two carry out settings of the cluster, so the head's own `defaults` has no say in them.
    env: dict[str, object] = {**auth_env(spec)}
    options = spec.autoscaler_options
    if spec.defaults and options and options.version == "v1" and spec.kuberay.release < (1, 7, 0):
        env[AUTOSCALER_V2] = "0"  # These operators ignore `version: v1`, and Ray then picks v2.
    if not spec.defaults_of(spec.head):
        return Derived(env=env)
    moved = {**spec.head.ray_start_params, **spec.head.ray_start_params_verbatim}
    ports = [
        {"name": name, "containerPort": int(moved[flag]) if str(moved.get(flag)).isdecimal() else port}
        for name, port, flag in HEAD_PORTS
    ]
    host = _for_host(spec, spec.hardware_of(spec.head), None)
    return replace(host, env={**env, **host.env}, annotations=DO_NOT_EVICT, ports=ports)


def for_group(slices: Slices) -> Derived:
    spec, group = slices.spec, slices.group
    # The user asked for the drain, so it is no default.
    seconds = spec.update_of(group).drain_seconds
    env, grace_period = auth_env(spec) | drain.env(seconds), drain.grace_period(seconds)
    if not spec.defaults_of(group):
        return Derived(env=env, grace_period=grace_period)
    host = _for_host(spec, slices.hardware, group.capacity)
    return replace(
        host,
        env={**env, **host.env, **slices.env()},
        grace_period=grace_period,
        pod_affinity=slices.affinity(),
        claims=slices.claims(),
    )


def _for_host(spec: ClusterSpec, hardware: Hardware | None, capacity: Capacity | None) -> Derived:
    """The size of a pod, the nodes that it may run on, and what it tells Ray of its chips."""
    placements = [hardware.placement] if hardware else []
    if capacity and spec.platform:
        placements.append(capacity_placement(spec.platform, capacity.type, capacity.name)[0])
    return Derived(
        cpu=(hardware and hardware.cpu) or _CPU,
        memory=(hardware and hardware.memory) or _MEMORY,
        env=hardware.env if hardware else {},
        node_selector={key: value for where in placements for key, value in where.node_selector.items()},
        tolerations=[dict(toleration) for where in placements for toleration in where.tolerations],
        node_affinity=[dict(expression) for where in placements for expression in where.node_affinity],
        ray_resources=hardware.ray_resources if hardware else {},
        ray_labels=hardware.ray_labels if hardware and takes_ray_labels(spec) else {},
    )


def auth_env(spec: ClusterSpec) -> dict[str, str]:
    """Recent Ray assumes token auth unless told otherwise, and older operators do not tell it."""
    auth = spec.auth_options
    return {"RAY_AUTH_MODE": "disabled"} if spec.defaults and auth and auth.mode == "disabled" else {}


def ray_version(spec: ClusterSpec, *, defaults: bool) -> str | None:
    if spec.ray_version or not defaults:
        return spec.ray_version
    if _head_image(spec) == UNKNOWN:
        return UNKNOWN
    return spec.ray_release and dotted(spec.ray_release)


def image(spec: ClusterSpec, pod: RayPod, hardware: Hardware | None) -> str | None:
    """Ray's own image for a pod's hardware, in the versions that the head runs; None if there is none."""
    version = ray_version(spec, defaults=spec.defaults_of(pod))
    suffix = hardware.image_suffix if hardware else ""
    if version is None or suffix is None:
        return None
    python = spec.python_version or image_versions(_head_image(spec))[1]
    python_tag = f"-py{python.replace('.', '')}" if python else ""
    return UNKNOWN if version == UNKNOWN else f"rayproject/ray:{version}{python_tag}{suffix}"


def _head_image(spec: ClusterSpec) -> str:
    return str(spec.head.image or spec.image or "")
