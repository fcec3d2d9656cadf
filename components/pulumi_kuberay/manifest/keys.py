"""Which config key stands for which field of a RayCluster.

Rendering reads these tables from left to right, and `import` and the plan from right to left. Each table is
one Kubernetes object, with its fields in the order in which they render.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..objects import Json, present
from .revision import RESTART_TOKEN

Table = Mapping[str, str]

CLUSTER: Table = {
    "ray_version": "rayVersion",
    "suspend": "suspend",
    "auth": "authOptions",
    "autoscaler.enabled": "enableInTreeAutoscaling",
    "autoscaler": "autoscalerOptions",
    "fault_tolerance": "gcsFaultToleranceOptions",
    "head.service.annotations": "headServiceAnnotations",
}
AUTH: Table = {"mode": "mode", "secret_name": "secretName"}
AUTOSCALER: Table = {
    "version": "version",
    "idle_timeout_seconds": "idleTimeoutSeconds",
    "upscaling_mode": "upscalingMode",
    "image": "image",
    "image_pull_policy": "imagePullPolicy",
    "resources": "resources",
    "env": "env",
    "env_from": "envFrom",
    "volume_mounts": "volumeMounts",
    "security_context": "securityContext",
}
FAULT_TOLERANCE: Table = {
    "redis_address": "redisAddress",
    "redis_username": "redisUsername",
    "redis_password": "redisPassword",
    "external_storage_namespace": "externalStorageNamespace",
}
HEAD: Table = {"service.type": "serviceType", "enable_ingress": "enableIngress"}
GROUP: Table = {
    "name": "groupName",
    "replicas": "replicas",
    "min_replicas": "minReplicas",
    "max_replicas": "maxReplicas",
    "num_of_hosts": "numOfHosts",
    "idle_timeout_seconds": "idleTimeoutSeconds",
}
RAY: Table = {"ray_start_params": "rayStartParams", "ray_labels": "labels"}
"""The fields that the head's spec and a group's both have, beside the template."""
POD_METADATA: Table = {"pod_labels": "labels", "pod_annotations": "annotations"}
POD: Table = {
    "init_containers": "initContainers",
    "sidecars": "containers",  # After the first, which is Ray's.
    "service_account": "serviceAccountName",
    "automount_service_account_token": "automountServiceAccountToken",
    "image_pull_secrets": "imagePullSecrets",
    "pod_security_context": "securityContext",
    "priority_class": "priorityClassName",
    "runtime_class": "runtimeClassName",
    "scheduler_name": "schedulerName",
    "scheduling_gates": "schedulingGates",
    "node_selector": "nodeSelector",
    "tolerations": "tolerations",
    "affinity": "affinity",
    "topology_spread_constraints": "topologySpreadConstraints",
    "host_network": "hostNetwork",
    "host_ipc": "hostIPC",
    "host_pid": "hostPID",
    "host_aliases": "hostAliases",
    "share_process_namespace": "shareProcessNamespace",
    "dns_policy": "dnsPolicy",
    "dns_config": "dnsConfig",
    "restart_policy": "restartPolicy",
    "termination_grace_period_seconds": "terminationGracePeriodSeconds",
    "resource_claims": "resourceClaims",
    "volumes": "volumes",
}
CONTAINER: Table = {
    "container_name": "name",
    "image": "image",
    "image_pull_policy": "imagePullPolicy",
    "command": "command",
    "args": "args",
    "working_dir": "workingDir",
    "ports": "ports",
    "env": "env",
    "env_from": "envFrom",
    "resources": "resources",  # No key of its own: `cpu`, `memory` and `extended_resources` make it.
    "volume_mounts": "volumeMounts",
    "lifecycle": "lifecycle",
    "startup_probe": "startupProbe",
    "readiness_probe": "readinessProbe",
    "liveness_probe": "livenessProbe",
    "security_context": "securityContext",
}

RAY_CONTAINER = "#0"
"""How a path names the first container, whatever its name."""


def to_fields(table: Table, values: Mapping[str, Any]) -> Json:
    """The object that these keys' values make. Keys that are unset or belong elsewhere are left out."""
    return present(**{field: values.get(key) for key, field in table.items()})


def to_keys(table: Table, fields: Mapping[str, Any]) -> Json:
    """The inverse of `to_fields`."""
    return present(**{key: fields.get(field) for key, field in table.items()})


def config_key(path: str) -> str:
    """A field's name in the words of the config: `template.spec.nodeSelector.a` is `node_selector.a`.

    `path` is dotted, and starts in the RayCluster's `spec`, the head's or a group's. What has no key keeps
    the name that it has in Kubernetes.
    """
    field = max((each for each in _KEYS if f"{path}.".startswith(f"{each}.")), key=len, default="")
    name = (_KEYS.get(field, "") + path.removeprefix(field)).removeprefix(".")
    return re.sub(r"^(autoscaler\.)?resources\.(request|limit)s\.(.*)", r"\1\3 \2", name)


def _paths() -> Iterator[tuple[str, str]]:
    ray = f"template.spec.containers.{RAY_CONTAINER}"
    for key, table in (("auth", AUTH), ("autoscaler", AUTOSCALER), ("fault_tolerance", FAULT_TOLERANCE)):
        yield from ((f"{CLUSTER[key]}.{field}", f"{key}.{inner}") for inner, field in table.items())
    for table in (CLUSTER, HEAD, GROUP, RAY):
        yield from ((field, key) for key, field in table.items())
    for holder, table in (("template.metadata", POD_METADATA), ("template.spec", POD), (ray, CONTAINER)):
        yield holder, ""
        yield from ((f"{holder}.{field}", key) for key, field in table.items())
    yield f"template.metadata.annotations.{RESTART_TOKEN}", "restart_token"
    yield "rayStartParams.resources", "ray_resources"


_KEYS = dict(_paths())
