"""What a successor needs: a pod that the API server accepts, and the objects that the pod refers to."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..manifest.raycluster import (
    CLUSTER,
    GROUP,
    HOST_INDEX,
    NODE_TYPE,
    REPLICA_INDEX,
    GroupSpec,
    head_of,
    is_autoscaled,
)
from ..manifest.summary import auth_secret_name
from ..objects import Json, Object, copied, dig
from ..observed.pods import Pod
from ..quantity import parse_quantity
from ..versions import dotted, image_versions, parse_version
from .policy import PREFLIGHT_VARIABLE

KINDS = {
    "secrets": "Secret",
    "configmaps": "ConfigMap",
    "persistentvolumeclaims": "PersistentVolumeClaim",
    "localqueues": "LocalQueue",
    "workloadpriorityclasses": "WorkloadPriorityClass",
}
# The keys that refer to an object, each with its kind and the key of its name.
_REFERENCES = {
    "secretKeyRef": ("secrets", "name"),
    "secretRef": ("secrets", "name"),
    "secret": ("secrets", "secretName"),
    "configMapKeyRef": ("configmaps", "name"),
    "configMapRef": ("configmaps", "name"),
    "configMap": ("configmaps", "name"),
    "persistentVolumeClaim": ("persistentvolumeclaims", "claimName"),
}
_ANY_RAY = "RAY_IGNORE_VERSION_MISMATCH"
_OVER_QUOTA = re.compile(r"exceeded quota: \S+, requested: (\S+), used: \S+, limited: (\S+)")


@dataclass(frozen=True)
class Problem:
    """Why a group's new pods could not start."""

    group: str
    why: str
    may_be_created: bool = True
    """Something is missing, which another resource of the program may be about to create."""
    is_certain: bool = True
    """False if the operator's own pod may well be accepted."""

    def __str__(self) -> str:
        return f"{self.group}: {self.why}"


def trial_pod(cr: Object, group: GroupSpec) -> Json:
    """A pod as near to the operator's as admission needs it to be."""
    name, pod = cr["metadata"]["name"], copied(group.template)
    spec, metadata = pod["spec"], pod.get("metadata") or {}
    labels = {
        "app.kubernetes.io/name": "kuberay",
        "ray.io/is-ray-node": "yes",
        **metadata.get("labels", {}),
        CLUSTER: name,
        NODE_TYPE: "head" if group.is_head else "worker",
        GROUP: "headgroup" if group.is_head else group.name,
    }
    if "google.com/tpu" in group.limits and not group.is_head:
        # GKE's webhook ignores dry runs. Without these it would count this pod, and wait for it to appear.
        labels |= {REPLICA_INDEX: "0", HOST_INDEX: "0"}
    if group.is_head and is_autoscaled(cr):
        spec["containers"].append(_autoscaler(cr, group))
    # The rules have checked that a mount without a volume is of one that the operator adds.
    containers = [*spec["containers"], *spec.get("initContainers", ())]
    mounted = {mount["name"] for each in containers for mount in each.get("volumeMounts", ())}
    for volume in sorted(mounted - {volume["name"] for volume in spec.get("volumes", ())}):
        spec.setdefault("volumes", []).append({"name": volume, "emptyDir": {}})
    if is_autoscaled(cr) and spec.get("serviceAccountName") == name and not group.is_head:
        del spec["serviceAccountName"]  # The operator creates it for the autoscaler.
    metadata = {"name": f"{name}-preflight", "labels": labels, "annotations": metadata.get("annotations", {})}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def _autoscaler(cr: Object, head: GroupSpec) -> Json:
    """The container that KubeRay adds to the head. It takes nothing from Ray's but the image."""
    size, options = {"cpu": "500m", "memory": "512Mi"}, cr["spec"].get("autoscalerOptions") or {}
    fields = ("image", "imagePullPolicy", "resources", "env", "envFrom", "volumeMounts", "securityContext")
    container = {
        "name": "autoscaler",
        "image": head.container.get("image"),
        "imagePullPolicy": "IfNotPresent",
    }
    container["resources"] = {"requests": size, "limits": size}
    return container | {field: copied(options[field]) for field in fields if field in options}


def references(cr: Object, group: GroupSpec) -> dict[tuple[str, str], set[str]]:
    """By plural and name, the objects that must exist, each with the keys that it must have."""
    spec, holders = cr["spec"], [group.pod]
    if group.is_head:
        holders += [spec.get("gcsFaultToleranceOptions"), spec.get("autoscalerOptions")]
    found: dict[tuple[str, str], set[str]] = {}
    for plural, name, keys in _references(holders):
        found.setdefault((plural, name), set()).update(keys)
    if token := dig(spec, "authOptions", "secretName"):
        found.setdefault(("secrets", token), set()).add("auth_token")
    else:
        found.pop(("secrets", auth_secret_name(cr) or ""), None)  # KubeRay makes it.
    return found


def _references(value: object) -> Iterator[tuple[str, str, list[str]]]:
    if isinstance(value, list):
        for item in value:
            yield from _references(item)
    for key, inner in value.items() if isinstance(value, dict) else ():
        if key in _REFERENCES and isinstance(inner, dict):
            plural, name_key = _REFERENCES[key]
            if (name := inner.get(name_key) or inner.get("name")) and not inner.get("optional"):
                yield (
                    plural,
                    name,
                    [each["key"] for each in (inner, *inner.get("items", ())) if "key" in each],
                )
        else:
            yield from _references(inner)


def other_ray(cr: Object, group: GroupSpec, pods: Sequence[Pod]) -> Problem | None:
    """Ray lets no worker of another version join. `pods` may show that a tag misleads us."""
    images = [each.container.get("image", "") for each in (head_of(cr), group)]
    head = image_versions(images[0])[0] or parse_version(cr["spec"].get("rayVersion"))
    own, ready = image_versions(images[1])[0], {dig(pod.containers, 0, "image") for pod in pods if pod.ready}
    is_excused = group.is_head or ready.issuperset(images) or _ANY_RAY in group.env
    if is_excused or not (head and own) or head == own:
        return None
    why = f"its image has Ray {dotted(own)}, and cannot join a head with {dotted(head)}"
    return Problem(group.name, why, may_be_created=False)


def outgrows_quota(denial: str) -> bool:
    """Whether a quota would deny the pod even if nothing else used it."""
    if not (match := _OVER_QUOTA.search(denial)):
        return False
    requested, limited = (dict(re.findall(r"([^,=]+)=([^,]+)", each)) for each in match.groups())
    return any(
        (parse_quantity(requested.get(resource)) or 0) > (parse_quantity(limit) or 0)
        for resource, limit in limited.items()
    )


def refusal(problems: list[Problem]) -> str:
    fix = "Correct that"
    if any(problem.may_be_created for problem in problems):
        fix += "; if another resource of this program creates what is missing, put it in depends_on"
    lines = ["the update would stop running pods, and their successors may not start:", *map(str, problems)]
    return "\n  ".join(lines) + f"\n{fix}.\nTo go on regardless, set {PREFLIGHT_VARIABLE}=warn for one run"


def warning(problem: Problem) -> str:
    if not problem.is_certain:
        return (
            f"A policy refuses our trial pod, also of the running template, so it proves nothing. {problem}"
        )
    unless = ", unless another resource creates it first" if problem.may_be_created else ""
    return f"New pods will not start{unless}. {problem}"
