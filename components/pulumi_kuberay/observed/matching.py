"""Compares a pod with a template, for pods whose stamp is missing or cannot be trusted."""

import json
import re
from collections.abc import Iterator

from ..manifest.normalise import normalise
from ..manifest.params import declared_resources
from ..manifest.raycluster import GroupSpec
from ..objects import Json, dig
from .pods import Pod

# KubeRay passes these with their value; any other "true" or "false" becomes a bare flag or nothing.
_VALUED_SWITCHES = ("log-color", "include-dashboard", "include-log-monitor")


def mismatches(pod: Pod, group: GroupSpec) -> list[str]:
    """The fields in which a pod differs from a template: image, resources, declared env, start params."""
    live = {container["name"]: container for container in pod.containers}
    found = []
    for declared in group.pod.get("containers", ()):
        if (container := live.get(declared["name"])) is None:
            found.append(f"container {declared['name']}")
        else:
            prefix = "" if declared is group.container else f"containers[{declared['name']}]."
            found += (prefix + field for field in _container(container, declared))
    env = {entry["name"]: entry.get("value") for entry in dig(pod.containers, 0, "env") or ()}
    if command := env.get("KUBERAY_GEN_RAY_START_CMD"):
        found += (f"ray_start_params.{flag}" for flag in _params(f"{command} ", group.params))
    return found


def has_edited_image(pod: Pod, group: GroupSpec) -> bool:
    """Whether the pod runs an image that was set on it in place, and that its template does not name."""
    if not pod.edited_images:
        return False
    declared = {container["name"]: container.get("image") for container in group.pod.get("containers", ())}
    edited = (container for container in pod.containers if container["name"] in pod.edited_images)
    return any(
        declared.get(container["name"], container["image"]) != container["image"] for container in edited
    )


def _container(live: Json, declared: Json) -> Iterator[str]:
    if live["image"] != declared.get("image"):
        yield "image"
    has, wants = normalise(live["resources"] or {}), normalise(declared.get("resources") or {})
    # Admission fills in requests and limits that a template leaves out, but adds no accelerator.
    extended = [{name for name in side.get("limits", ()) if "/" in name} for side in (has, wants)]
    if not _contains(has, wants) or extended[0] != extended[1]:
        yield "resources"
    env = normalise(live["env"] or [])
    for entry in normalise(declared.get("env") or []):
        if not any(_contains(other, entry) and other.keys() == entry.keys() for other in env):
            yield f"env.{entry['name']}"


def _contains(whole: object, part: object) -> bool:
    if isinstance(part, dict):
        return isinstance(whole, dict) and all(
            _contains(whole.get(key), value) for key, value in part.items()
        )
    return whole == part


def _params(command: str, params: Json) -> Iterator[str]:
    for flag, value in params.items():
        if value.lower() in ("true", "false") and flag not in _VALUED_SWITCHES:
            is_passed = flag == "block" or (f" --{flag} " in command) == (value.lower() == "true")
        else:
            is_passed = f" --{flag}={value} " in command or (
                flag == "resources" and _has_resources(command, params)
            )
        if not is_passed:
            yield flag


def _has_resources(command: str, params: Json) -> bool:
    """The operator writes this flag anew when it adds TPUs or Neuron cores."""
    passed = re.search(r" --resources='(\{.*?\})' ", command)
    return passed is not None and _contains(json.loads(passed[1]), declared_resources(params))
