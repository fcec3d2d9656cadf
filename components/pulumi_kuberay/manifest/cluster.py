"""Assembles the RayCluster object from a spec whose Outputs are resolved."""

from collections.abc import Sequence

from ..objects import Json, present
from ..spec import Autoscaler, ClusterSpec, HeadService
from . import derived, keys, kueue
from .env import checked_source, env_list, env_source, env_sources, order_warnings
from .fields import FieldCheck, type_at
from .merge import merge
from .pods import PodRenderer, resources
from .rules import overrides
from .slices import Slices


def assemble(spec: ClusterSpec, name: str, groups: Sequence[Slices], check: FieldCheck) -> Json:
    pods = PodRenderer(spec, check)
    service, queue = spec.head.service, spec.queue_options
    values = {
        "ray_version": derived.ray_version(spec, defaults=spec.defaults),
        # Only an explicit false resumes a cluster. On Kueue's clusters the field is Kueue's.
        "suspend": False if spec.suspend is None and spec.defaults and not _is_queued(spec) else spec.suspend,
        "auth": _auth(spec),
        "autoscaler.enabled": None if spec.autoscaler is False else bool(spec.autoscaler),
        "autoscaler": _autoscaler(spec, check),
        "fault_tolerance": _fault_tolerance(spec, check),
        "head.service.annotations": dict(service.annotations) if service else None,
    }
    rendered = keys.to_fields(keys.CLUSTER, values) | present(
        headGroupSpec=_head(spec, pods, check), workerGroupSpecs=[_group(slices, pods) for slices in groups]
    )
    if spec.autoscaler and spec.defaults:
        rendered.setdefault("workerGroupSpecs", [])  # The autoscaler fails without the key.
    labels, annotations = dict(spec.labels), dict(spec.annotations)
    if queue:
        labels |= present(**{kueue.QUEUE_NAME: queue.name, kueue.PRIORITY_CLASS: queue.priority_class})
        annotations |= {kueue.ELASTIC: "true"} if queue.elastic else {}
    return {
        "apiVersion": "ray.io/v1",
        "kind": "RayCluster",
        "metadata": present(name=name, namespace=spec.namespace, labels=labels, annotations=annotations),
        "spec": _with_raw_spec(spec, rendered, check),
    }


def _with_raw_spec(spec: ClusterSpec, typed: Json, check: FieldCheck) -> Json:
    patch = check.read(spec.raw_spec, type_at(), "raw_spec", patch=True)
    merged: Json = merge(typed, overrides.without_stray_groups(typed, patch, check.faults))
    check.faults += overrides.check(spec, typed, merged)
    return merged


def _is_queued(spec: ClusterSpec) -> bool:
    return spec.queue is not None or kueue.QUEUE_NAME in spec.labels


def _head(spec: ClusterSpec, pods: PodRenderer, check: FieldCheck) -> Json:
    head, service = spec.head, spec.head.service or HeadService()
    shared = pods.group_spec(head, derived.for_head(spec), spec.hardware_of(head))
    shared["template"] = merge(shared["template"], kueue.template_patch(spec.queue_options, hosts=1))
    ports = check.read(
        service.ports, type_at("headGroupSpec", "headService", "spec", "ports"), "head.service.ports"
    )
    fields = keys.to_fields(keys.HEAD, {"service.type": service.type, "enable_ingress": head.enable_ingress})
    return fields | present(headService=present(spec=present(ports=ports))) | shared


def _group(slices: Slices, pods: PodRenderer) -> Json:
    spec, group = slices.spec, slices.group
    shared = pods.group_spec(group, derived.for_group(slices), slices.hardware)
    shared["template"] = merge(shared["template"], kueue.template_patch(spec.queue_options, slices.hosts))
    replicas, minimum, maximum = group.counts
    counts = {"replicas": replicas, "min_replicas": minimum, "max_replicas": maximum}
    return keys.to_fields(keys.GROUP, dict(group) | counts | {"num_of_hosts": slices.hosts}) | shared


def _auth(spec: ClusterSpec) -> Json:
    auth = spec.auth_options
    # `spec.rules` refuses what these releases cannot express, in the user's own terms.
    if auth is None or spec.kuberay.release < (1, 5, 1):
        return {}
    return keys.to_fields(keys.AUTH, dict(auth) if spec.kuberay.release >= (1, 6, 0) else {"mode": auth.mode})


def _autoscaler(spec: ClusterSpec, check: FieldCheck) -> Json:
    options = spec.autoscaler if isinstance(spec.autoscaler, Autoscaler) else spec.autoscaler_options
    if options is None:
        return {}
    values, cpu, memory = dict(options), options.cpu, options.memory
    env = env_sources(options.env, "autoscaler.env", check)
    if spec.defaults and options.enabled:
        # Where the head's env has to select v1, the operator refuses the field beside it.
        by_env = options.version == "v1" and spec.kuberay.release < (1, 7, 0)
        values["version"] = None if by_env else options.version or "v2"
        env = derived.auth_env(spec) | env
        if cpu or memory:  # Resources that are given replace both of KubeRay's defaults.
            cpu, memory = cpu or "500m", memory or "512Mi"
    check.faults += order_warnings(options.env_order, env, "autoscaler.env_order")
    for key in ("env_from", "volume_mounts", "security_context"):
        kind = type_at("autoscalerOptions", keys.AUTOSCALER[key])
        values[key] = check.read(values[key], kind, f"autoscaler.{key}")
    values |= {"resources": resources(cpu, memory, {}), "env": env_list(env, options.env_order)}
    return keys.to_fields(keys.AUTOSCALER, values)


def _fault_tolerance(spec: ClusterSpec, check: FieldCheck) -> Json:
    values = dict(spec.fault_tolerance or ())
    for key in ("redis_username", "redis_password"):
        if values.get(key) is not None:
            values[key] = env_source(checked_source(values[key], f"fault_tolerance.{key}", check))
    return keys.to_fields(keys.FAULT_TOLERANCE, values)
