"""The RayCluster that is being checked, and the way back from its fields to the keys that the user wrote."""

from collections.abc import Mapping
from functools import cached_property

from ...accelerators import count_chips
from ...objects import UNKNOWN, Json, dig
from ...spec import ClusterSpec, WorkerGroup
from ...spec.groups import PodDefaults, RayPod
from ...versions import Version, parse_version
from ..params import RESOURCE_FLAGS
from ..raycluster import AUTOSCALER_V2, GroupSpec, head_of, is_autoscaled, worker_specs_of
from ..slices import Slices


class Context:
    def __init__(self, spec: ClusterSpec, cr: Json) -> None:
        self.spec = spec
        self.cr = cr
        self.name: str = cr["metadata"]["name"]
        self.release = spec.kuberay.release
        self.head = head_of(cr)
        self.groups = worker_specs_of(cr)
        self.group_specs = [self.head, *self.groups]
        self.autoscaled = is_autoscaled(cr)
        self.has_patches = bool(spec.raw_spec) or any(pod.pod_template for pod in (spec.head, *spec.groups))
        self._declared = {group.name: group for group in spec.groups}

    def declared(self, group_spec: GroupSpec) -> RayPod | None:
        """The typed keys of the head or a group; None if only `raw_spec` has the group."""
        return self.spec.head if group_spec.is_head else self._declared.get(group_spec.name)

    def has_defaults(self, group_spec: GroupSpec) -> bool:
        pod = self.declared(group_spec)
        return self.spec.defaults_of(pod) if pod else self.spec.defaults

    def slices(self, group: GroupSpec) -> Slices | None:
        if not isinstance(declared := self.declared(group), WorkerGroup):
            return None
        return Slices(self.spec, self.name, declared, self.spec.hardware_of(declared))

    def field(self, *path: str) -> Json:
        return dig(self.cr["spec"], *path) or {}

    @property
    def ray_version(self) -> str:
        return str(self.cr["spec"].get("rayVersion", ""))

    def ray_is_before(self, version: Version) -> bool:
        """As the operator sees it: a version that it cannot read is too old."""
        return self.ray_version != UNKNOWN and (parse_version(self.ray_version) or (0, 0, 0)) < version

    @property
    def autoscaler_version(self) -> str | None:
        """The version that the field or the head's env selects. Without either, Ray picks v2."""
        by_env = dig(self.head.env, AUTOSCALER_V2, "value")
        if by_env is not None:
            return "v2" if by_env in ("1", "true") else "v1"
        return self.field("autoscalerOptions").get("version")

    @cached_property
    def gpu_images(self) -> set[str]:
        """The images of the pods that have NVIDIA GPUs."""
        return {each.container.get("image", "") for each in self.group_specs if has_nvidia_gpus(each)}

    def path(self, group_spec: GroupSpec, key: str, needle: str, item: object = None) -> str:
        """Where the user wrote a field of the head or a group.

        That is an escape hatch that has `needle` as a key or a value, or else the typed `key`. Where both
        the cluster and the pod set that key, it is the one that has `item`, which defaults to `needle`.
        """
        pod, (raw_path, raw) = self.declared(group_spec), self._raw(group_spec)
        if pod is None or (needle != "groupName" and _holds(raw, needle)):
            return f"{raw_path}.{needle}"
        if _holds(pod.pod_template, needle):
            return f"{self.spec.path_of(pod)}.pod_template.{needle}"
        # A value of the cluster's is one fault, not one for each group.
        field, item = key.partition(".")[0], item or needle
        if field in PodDefaults.model_fields and _is_set(shared := getattr(self.spec, field)):
            own = getattr(pod, field)
            if not _is_set(own) or (_holds(shared, item) and not _holds(own, item)):
                return key
        return f"{self.spec.path_of(pod)}.{key}"

    def flag_path(self, group_spec: GroupSpec, flag: str) -> str:
        """Where the user wrote a flag of `ray start`, or would write it."""
        pod, (raw_path, raw) = self.declared(group_spec), self._raw(group_spec)
        if pod is None or dig(raw, "rayStartParams", flag) is not None:
            return f"{raw_path}.rayStartParams.{flag}"
        key = "ray_start_params_verbatim" if flag in pod.ray_start_params_verbatim else "ray_start_params"
        resource = next((name for name in pod.ray_resources if RESOURCE_FLAGS.get(name) == flag), None)
        return self.spec.path_of(pod) + (f".ray_resources.{resource}" if resource else f".{key}.{flag}")

    def container_path(self, group_spec: GroupSpec, container: Json) -> str | None:
        """Where the user wrote a container under `sidecars` or `init_containers`; None for any other."""
        pod, name = self.declared(group_spec), container.get("name")
        if pod is None or container is group_spec.container:
            return None
        for prefix, level in ((f"{self.spec.path_of(pod)}.", pod), ("", self.spec)):
            for key in ("sidecars", "init_containers"):
                if any(each.get("name") == name for each in getattr(level, key)):
                    return f"{prefix}{key}[{name}]"
        return None

    def _raw(self, group_spec: GroupSpec) -> tuple[str, object]:
        """The path and the value of the part of `raw_spec` that patches the head or a group."""
        if group_spec.is_head:
            return "raw_spec.headGroupSpec", self.spec.raw_spec.get("headGroupSpec")
        groups = self.spec.raw_spec.get("workerGroupSpecs")
        named = (
            [g for g in groups if dig(g, "groupName") == group_spec.name] if isinstance(groups, list) else []
        )
        return f"raw_spec.workerGroupSpecs[{group_spec.name}]", dig(named, 0)


def has_nvidia_gpus(group_spec: GroupSpec) -> bool:
    return count_chips(group_spec.limits)[0].startswith("nvidia.com/")


def _is_set(value: object) -> bool:
    return value is False or bool(value)


def _holds(value: object, needle: object) -> bool:
    if value == needle:
        return True
    if isinstance(value, Mapping):
        return any(key == needle or _holds(inner, needle) for key, inner in value.items())
    return isinstance(value, list | tuple) and any(_holds(inner, needle) for inner in value)
