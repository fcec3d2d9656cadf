"""Assembles the RayCluster object from a spec whose values are all at hand."""

from collections.abc import Sequence

from ..spec import ClusterSpec
from . import derived, kueue
from .env import env_list, env_source
from .fields import FieldCheck, type_at
from .merge import merge
from .objects import Json, present
from .pods import PodRenderer, resources
from .rules import overrides
from .slices import Slices


def assemble(spec: ClusterSpec, name: str, groups: Sequence[Slices], check: FieldCheck) -> Json:
    pods = PodRenderer(spec, check)
    service, queue = spec.head.service, spec.queue_options
    rendered = present(
        rayVersion=derived.ray_version(spec),
        # Only an explicit false resumes a cluster. On Kueue's clusters the field is Kueue's.
        suspend=False if spec.suspend is None and spec.defaults and not _is_queued(spec) else spec.suspend,
        authOptions=_auth(spec),
        enableInTreeAutoscaling=bool(spec.autoscaler) or None,
        autoscalerOptions=_autoscaler(spec),
        gcsFaultToleranceOptions=_fault_tolerance(spec),
        headServiceAnnotations=dict(service.annotations) if service else None,
        headGroupSpec=_head(spec, pods, check),
        workerGroupSpecs=[_group(slices, pods) for slices in groups],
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
    section = pods.section(spec.head, "head", derived.for_head(spec))
    section["template"] = merge(section["template"], kueue.template_patch(spec.queue_options, hosts=1))
    if (service := spec.head.service) is None:
        return section
    ports = check.read(
        service.ports, type_at("headGroupSpec", "headService", "spec", "ports"), "head.service.ports"
    )
    return present(serviceType=service.type, headService=present(spec=present(ports=ports))) | section


def _group(slices: Slices, pods: PodRenderer) -> Json:
    spec, group = slices.spec, slices.group
    section = pods.section(group, spec.path_of(group), derived.for_group(slices), slices.hardware)
    section["template"] = merge(section["template"], kueue.template_patch(spec.queue_options, slices.hosts))
    replicas, minimum, maximum = group.counts
    fields = present(
        groupName=group.name,
        replicas=replicas,
        minReplicas=minimum,
        maxReplicas=maximum,
        numOfHosts=slices.hosts,
        idleTimeoutSeconds=group.idle_timeout_seconds,
    )
    return fields | section


def _auth(spec: ClusterSpec) -> Json:
    auth = spec.auth_options
    # `spec.rules` refuses what these releases cannot express, in the user's own terms.
    if auth is None or spec.kuberay.release < (1, 5, 1):
        return {}
    return present(mode=auth.mode, secretName=auth.secret_name if spec.kuberay.release >= (1, 6, 0) else None)


def _autoscaler(spec: ClusterSpec) -> Json:
    if (options := spec.autoscaler_options) is None:
        return {}
    version = options.version
    if spec.defaults:
        # Where the head's env has to select v1, the operator refuses the field beside it.
        version = None if version == "v1" and spec.kuberay.release < (1, 7, 0) else version or "v2"
    # Resources that are given replace both of KubeRay's defaults.
    fill = spec.defaults and (options.cpu or options.memory)
    cpu, memory = options.cpu or ("500m" if fill else None), options.memory or ("512Mi" if fill else None)
    return present(
        version=version,
        idleTimeoutSeconds=options.idle_timeout_seconds,
        upscalingMode=options.upscaling_mode,
        image=options.image,
        imagePullPolicy=options.image_pull_policy,
        resources=resources(cpu, memory, {}),
        env=env_list({**derived.auth_env(spec), **options.env}),
    )


def _fault_tolerance(spec: ClusterSpec) -> Json:
    if (options := spec.fault_tolerance) is None:
        return {}
    return present(
        redisAddress=options.redis_address,
        redisUsername=None if options.redis_username is None else env_source(options.redis_username),
        redisPassword=None if options.redis_password is None else env_source(options.redis_password),
        externalStorageNamespace=options.external_storage_namespace,
    )
