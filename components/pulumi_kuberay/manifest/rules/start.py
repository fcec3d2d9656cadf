"""How the pods of the head or of one group start Ray, as KubeRay's pod builder puts it together."""

import re
import shlex
from functools import cached_property

from ...faults import NO_VALUE, Fault
from ...objects import UNKNOWN, Json, annotations_of, dig
from ...sensitive import is_secret
from ...versions import Version, image_versions, parse_version
from ..raycluster import GroupSpec
from .context import Context

OVERWRITE_COMMAND = "ray.io/overwrite-container-cmd"
GENERATED_COMMAND = "KUBERAY_GEN_RAY_START_CMD"
_RAY_RELEASE_IMAGE = re.compile(r"(.+/)?rayproject/ray(-ml|-llm)?:\d+\.\d+\.\d+([-@].+)?")


class RayStart:
    def __init__(self, context: Context, group_spec: GroupSpec) -> None:
        self.context = context
        self.group_spec = group_spec
        self.image: str = group_spec.container.get("image", "")
        self.is_rays_image = bool(_RAY_RELEASE_IMAGE.fullmatch(self.image))
        self.ray: Version | None = image_versions(self.image)[0] or parse_version(context.ray_version)
        self.command = " ".join(
            [*group_spec.container.get("command", ()), *group_spec.container.get("args", ())]
        )
        annotations = (annotations_of(context.cr), group_spec.annotations)
        self.is_overwritten = any(each.get(OVERWRITE_COMMAND, "").lower() == "true" for each in annotations)

    @property
    def has_own_start(self) -> bool:
        """Whether KubeRay leaves the container's command alone, and adds no `ray start` to it."""
        return self.is_overwritten or "ray start" in self.command

    @cached_property
    def flags(self) -> dict[str, str | None]:
        """The declared flags as `ray start` receives them. A value is None if only the pod will know it."""
        if self.has_own_start and GENERATED_COMMAND not in self.command:
            return {}
        return {flag: _after_the_shell(word) for flag, word in self.group_spec.params.items()}

    def number(self, flag: str, default: int | None = None) -> int | None:
        """A flag's whole number, or the default without the flag. None if it is not known to be one."""
        if flag not in self.flags:
            return default
        value = self.flags[flag] or ""
        return int(value) if re.fullmatch(r"[0-9]{1,20}", value) else None

    def is_set_to(self, flag: str, *values: str) -> bool:
        return (self.flags.get(flag) or "").lower() in values

    def variable(self, name: str) -> str | None:
        """A variable's plain value. None if it is unset, comes from a reference, or is not known yet."""
        entry = self.group_spec.env.get(name)
        if entry is None or "valueFrom" in entry or UNKNOWN in entry.get("value", ""):
            return None
        return str(entry.get("value", ""))

    def may_have(self, name: str) -> bool:
        """Whether a variable is set, or may be set through `env_from`."""
        return name in self.group_spec.env or bool(self.group_spec.container.get("envFrom"))

    def volume_at(self, path: str) -> Json | None:
        mounts = self.group_spec.container.get("volumeMounts", ())
        name = next(
            (each.get("name") for each in mounts if each.get("mountPath") in (path, f"{path}/")), None
        )
        return next(
            (each for each in self.group_spec.pod.get("volumes", ()) if each.get("name") == name), None
        )

    def amount(self, resource: str) -> object:
        """The limit, or else the request, which is the order in which KubeRay looks."""
        requests = dig(self.group_spec.container, "resources", "requests") or {}
        return self.group_spec.limits.get(resource) or requests.get(resource)

    def fault(self, key: str, field: str, value: object, problem: str, fix: str) -> Fault:
        """A fault at a typed key, or at the escape hatch that holds its field."""
        return Fault(self.context.path(self.group_spec, key, field), value, problem, fix)

    def flag_fault(self, flag: str, problem: str, fix: str) -> Fault:
        path = self.context.flag_path(self.group_spec, flag)
        value, number = _shown(flag, self.flags.get(flag)), self.number(flag)
        return Fault(path, value if number is None or value is NO_VALUE else number, problem, fix)

    def env_fault(self, name: str, problem: str, fix: str) -> Fault:
        return self.fault(f"env.{name}", name, _shown(name, self.variable(name)), problem, fix)


def _shown(name: str, value: str | None) -> object:
    return NO_VALUE if value is None or is_secret(name, value) else value


def _after_the_shell(word: str) -> str | None:
    if UNKNOWN in word or re.search(r"[$`]", re.sub(r"'[^']*'", "", word)):
        return None
    try:
        (value,) = shlex.split(word) or [""]
    except ValueError:
        return None
    return value
