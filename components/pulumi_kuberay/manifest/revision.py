"""Revision stamps: hashes of what shapes a pod, which KubeRay copies from a template to its pods.

They live in users' clusters. A change to what is hashed, or how, restarts every pod of every user.
"""

import hashlib
import json

from ..objects import UNKNOWN, Json, Object, annotations_of, copied, dig, present
from ..versions import image_versions
from .additions import ADDED, without_additions
from .normalise import normalise
from .raycluster import GroupSpec, group_specs_of, head_of, is_autoscaled, is_fault_tolerant, worker_specs_of

PREFIX = "pulumi-kuberay/"
REVISION = f"{PREFIX}revision"
# Apart from the checkpoint, because it changes in the same write as the counts that it explains.
SURGE = f"{PREFIX}surge"
RESTART_TOKEN = f"{PREFIX}restart-token"
NOT_EVICTABLE = f"{PREFIX}not-evictable"
"""On a template and its pods, the annotations that `evictable: false` added, joined by commas."""
FIELD_MANAGER = "pulumi-kuberay"
# Added as the component writes a RayCluster, and no part of any stamp.
FOR_THE_PROVIDER = {"pulumi.com/patchForce": "true", "pulumi.com/patchFieldManager": FIELD_MANAGER}

_SHAPING_FIELDS = ("template", "rayStartParams", "resources", "labels", "labelRefs", "numOfHosts")
# The autoscaler reads these from the live RayCluster; its other options shape its container.
_READ_LIVE = ("idleTimeoutSeconds", "upscalingMode")


def digest(value: object) -> str:
    text = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return UNKNOWN if UNKNOWN in text else hashlib.sha256(text.encode()).hexdigest()[:12]


def is_stamp(annotation: str) -> bool:
    """Whether an annotation is our bookkeeping. The restart token is not: the user declared it."""
    return annotation.startswith(PREFIX) and annotation != RESTART_TOKEN


def added_annotations(not_evictable: str | None) -> list[str]:
    return not_evictable.split(",") if not_evictable else []


def unstamped(holder: Object) -> Json:
    """A pod template or an object without our stamps. It shares its other parts with the original."""
    found = annotations_of(holder)
    added = added_annotations(found.get(NOT_EVICTABLE))
    annotations = {key: value for key, value in found.items() if not is_stamp(key) and key not in added}
    return {**holder, "metadata": {**(holder.get("metadata") or {}), "annotations": annotations}}


def shape(cr: Object, group: GroupSpec) -> Json:
    """Everything that the operator builds a group's pods from. Counts are no part of it."""
    if group.is_head and ADDED in group.annotations:
        cr = without_additions(cr)
        group = head_of(cr)
    spec, head = cr["spec"], head_of(cr)
    own = {key: group.spec.get(key) for key in _SHAPING_FIELDS} | {"template": unstamped(group.template)}
    autoscaler = (spec.get("autoscalerOptions") or {}) if is_autoscaled(cr) else {}
    shared = {key: spec.get(key) for key in ("authOptions", "tlsOptions", "historyServerOptions")}
    shared["faultTolerance"] = is_fault_tolerant(cr) or None
    if group.is_head:
        shared["enableInTreeAutoscaling"] = is_autoscaled(cr) or None
        shared["autoscalerOptions"] = {
            key: value for key, value in autoscaler.items() if key not in _READ_LIVE
        }
        shared["gcsFaultToleranceOptions"] = spec.get("gcsFaultToleranceOptions")
        # The tag of a team's own image says nothing, so the declared version has to serve.
        shared["rayVersion"] = (
            None if image_versions(head.container.get("image", ""))[0] else spec.get("rayVersion")
        )
        shared["storageNamespace"] = annotations_of(cr).get("ray.io/external-storage-namespace")
    else:
        shared["autoscalerVersion"] = (
            "v2" if autoscaler.get("version") == "v2" else None
        )  # Sets restartPolicy.
        shared["headServiceName"] = dig(head.spec, "headService", "metadata", "name")
        shared["headPort"] = head.params.get("port")
    shaped: Json = normalise(own | shared)
    return shaped


def revision(cr: Object, group: GroupSpec) -> str:
    """A group's stamp. The head's starts with `runtime`, which workers must share to outlive it."""
    own = digest(shape(cr, group))
    return own if not group.is_head or own == UNKNOWN else f"{_runtime(cr)}-{own}"


def stamped_revision(cr: Object, group: GroupSpec) -> str:
    """The stamp that a group's pods get, or would get once the RayCluster is ours."""
    return group.annotations.get(REVISION) or revision(cr, group)


def same_runtime(head_revision: str | None, other: str) -> bool:
    return other != UNKNOWN and (head_revision or "").partition("-")[0] == other.partition("-")[0]


def _runtime(cr: Object) -> str:
    head, spec = head_of(cr), cr["spec"]
    ray, python = image_versions(head.container.get("image", ""))
    store = spec.get("gcsFaultToleranceOptions") or {}
    runtime = {
        "ray": ray or spec.get("rayVersion"),
        "python": python,
        "auth": [spec.get("authOptions"), head.env.get("RAY_AUTH_MODE"), head.env.get("RAY_AUTH_TOKEN")],
        "address": [dig(head.spec, "headService", "metadata", "name"), head.params.get("port")],
        "store": [is_fault_tolerant(cr), store.get("redisAddress"), store.get("externalStorageNamespace")],
    }
    return digest(normalise(runtime))[:6]


def service_shape(cr: Object) -> Json:
    """Everything that the operator builds the head Service from."""
    head = head_of(cr)
    shaped: Json = normalise(
        {
            "serviceType": head.spec.get("serviceType"),
            "headService": head.spec.get("headService"),
            "annotations": cr["spec"].get("headServiceAnnotations"),
            "ports": head.container.get("ports"),
            "selector": dig(head.template, "metadata", "labels", "app.kubernetes.io/name"),
        }
    )
    return shaped


def stamp(cr: Object) -> Json:
    """A copy of a RayCluster with a revision on every template, and one on the whole."""
    stamped: Json = copied(cr)
    for before, after in zip(group_specs_of(cr), group_specs_of(stamped), strict=True):
        metadata = after.template.setdefault("metadata", {})
        metadata.setdefault("annotations", {})[REVISION] = revision(cr, before)
    # By name, so that reordering the groups changes nothing.
    groups = {group.name: group.spec for group in worker_specs_of(stamped)}
    metadata = stamped["metadata"]
    declared = present(labels=metadata.get("labels"), annotations=metadata.get("annotations"))
    metadata.setdefault("annotations", {})[REVISION] = digest(
        [declared, stamped["spec"] | {"workerGroupSpecs": groups}]
    )
    return stamped
