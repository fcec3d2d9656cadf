"""What Ray is told of a pod's CPU, memory and chips, where that is not what the pod has."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal

from ...accelerators import count_chips
from ...faults import NO_VALUE, Fault
from ...objects import UNKNOWN, dig
from ...quantity import MEBIBYTE, parse_quantity
from ..pod_values import SHM_PATH, SHM_VOLUME
from .context import has_nvidia_gpus
from .start import RayStart

_STORE = "object-store-memory"
_SMALLEST_STORE = 75 * MEBIBYTE
_LARGEST_STORE_ON_DISK = 10**10
_CUDA_IMAGE = re.compile(r"rayproject/ray(-llm:|(-ml)?:.*-(gpu|cu\d+)\b)")


def check(start: RayStart) -> Iterator[Fault]:
    yield from _object_store(start)
    yield from _visible_gpus(start)
    for rule in (_cpu, _memory, _unrequested_gpus, _unmapped_chips):
        yield from (fault.as_warning() for fault in rule(start))


def _is_told(start: RayStart, flag: str, *names: str) -> bool:
    """Whether a flag, or the group's own `resources` field, gives Ray an amount."""
    by_field = (name.lower() for name in start.group_spec.spec.get("resources") or ())
    return (
        flag in start.group_spec.params or f"--{flag}" in start.command or any(n in names for n in by_field)
    )


def _object_store(start: RayStart) -> Iterator[Fault]:
    if (store := start.number(_STORE)) is None:
        return
    limit, shared = start.group_spec.limits.get("memory"), _shared_memory(start)
    if store < _SMALLEST_STORE:
        fault = start.flag_fault(_STORE, "bytes are below Ray's minimum", f"give {_SMALLEST_STORE} or more")
        yield fault if store else fault.as_warning()
    elif "plasma-directory" in start.flags:
        return
    elif (ceiling := parse_quantity(limit)) and store > ceiling:
        problem = f"bytes are more than the memory limit of {limit}, so Ray exits"
        fault = start.flag_fault(_STORE, problem, "lower it, or raise memory")
        # A privileged container can see the node's cgroups, and Ray then finds the node's memory.
        yield (
            fault.as_warning() if dig(start.group_spec.container, "securityContext", "privileged") else fault
        )
    elif shared and store > shared:
        problem, fix = f"bytes do not fit in /dev/shm, which has {shared:f}", "lower it, or raise shm_size"
        if store > _LARGEST_STORE_ON_DISK and not start.may_have("RAY_OBJECT_STORE_ALLOW_SLOW_STORAGE"):
            yield start.flag_fault(_STORE, f"{problem}, so Ray exits", fix)
        else:
            yield start.flag_fault(_STORE, f"{problem}, so Ray keeps objects on disk", fix).as_warning()


def _shared_memory(start: RayStart) -> Decimal | None:
    """The size of /dev/shm, if it is known. KubeRay's own volume is as large as the container's memory."""
    if (volume := start.volume_at(SHM_PATH)) is None:
        # KubeRay mounts a volume that has the name of its own, whatever that holds.
        volumes = start.group_spec.pod.get("volumes", ())
        if (volume := next((each for each in volumes if each.get("name") == SHM_VOLUME), None)) is None:
            return parse_quantity(start.amount("memory"))
    is_memory = dig(volume, "emptyDir", "medium") == "Memory"
    return parse_quantity(dig(volume, "emptyDir", "sizeLimit")) if is_memory else None


def _cpu(start: RayStart) -> Iterator[Fault]:
    if not start.context.autoscaled or _is_told(start, "num-cpus", "cpu"):
        return
    if (given := start.amount("cpu")) is None:
        problem = "is not set, and Ray's autoscaler exits if it cannot tell a group's CPUs"
        yield start.fault("cpu", "cpu", NO_VALUE, problem, "set it")
    elif (cpu := parse_quantity(given)) and cpu % 1 and not start.group_spec.is_head:
        told = math.ceil(cpu)
        problem = f"is rounded up by KubeRay: Ray is told {told}, and scales as if each pod had that"
        yield start.fault(
            "cpu", "cpu", given, problem, f"use whole CPUs, or add ray_resources: {{CPU: {told}}}"
        )


def _memory(start: RayStart) -> Iterator[Fault]:
    limit = start.group_spec.limits.get("memory")
    if (told := start.number("memory")) and (ceiling := parse_quantity(limit)) and told > ceiling:
        problem = f"bytes are more than the memory limit of {limit}, so Ray schedules work that cannot fit"
        yield start.flag_fault("memory", problem, "lower it, or raise memory")
    is_typed = start.context.declared(start.group_spec) and start.context.has_defaults(start.group_spec)
    if limit is None and is_typed and not _is_told(start, _STORE):
        problem = "has no limit, so Ray sizes its object store and its work by the whole node's memory"
        yield start.fault("memory", "memory", NO_VALUE, problem, "give a limit")


def _visible_gpus(start: RayStart) -> Iterator[Fault]:
    if not has_nvidia_gpus(start.group_spec):
        return
    gpus = start.number("num-gpus", count_chips(start.group_spec.limits)[1]) or 0
    fix = "remove it from pods that have GPUs"
    visible = start.variable("CUDA_VISIBLE_DEVICES")
    if visible is not None and "$" not in visible and len([*filter(None, visible.split(","))]) < gpus:
        problem = f"lists fewer GPUs than Ray is told of ({gpus}), so Ray exits"
        fault = start.env_fault("CUDA_VISIBLE_DEVICES", problem, fix)
        yield fault.as_warning() if start.command or start.group_spec.spec.get("resources") else fault
    if start.variable("NVIDIA_VISIBLE_DEVICES") is not None:
        problem = "can override the GPUs that the device plugin gives the pod"
        yield start.env_fault("NVIDIA_VISIBLE_DEVICES", problem, fix).as_warning()


def _unrequested_gpus(start: RayStart) -> Iterator[Fault]:
    """CUDA images ask NVIDIA's runtime for every GPU of the node, and Ray offers those that it finds."""
    group_spec, context = start.group_spec, start.context
    is_hidden = group_spec.env.keys() & {"NVIDIA_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"}
    has_chips = count_chips(group_spec.limits)[1] or dig(group_spec.container, "resources", "claims")
    if is_hidden or has_chips or _is_told(start, "num-gpus", "gpu"):
        return
    gpu_images = context.gpu_images
    # A team's own image has CUDA if its GPU pods run it. GKE keeps other pods off its GPU nodes.
    is_shared = start.image in gpu_images and not start.is_rays_image and context.spec.platform != "gke"
    if gpu_images and start.image != UNKNOWN and (is_shared or _CUDA_IMAGE.search(start.image)):
        problem = (
            "is not set, so on a GPU node this pod's CUDA image lets Ray take GPUs that it did not request"
        )
        yield start.flag_fault("num-gpus", problem, "write num-gpus: 0")


def _unmapped_chips(start: RayStart) -> Iterator[Fault]:
    group_spec = start.group_spec
    resource, count = count_chips(group_spec.limits)
    is_known = resource.startswith(("nvidia.com/", "amd.com/", "aws.amazon.com/neuron", "habana.ai/"))
    is_told = group_spec.spec.get("resources") or group_spec.params.keys() & {"num-gpus", "resources"}
    if (
        start.context.autoscaled
        and is_known
        and not (is_told or group_spec.is_head or resource.endswith("gpu"))
    ):
        problem = "is a resource that Ray's autoscaler does not read, so it cannot start this group for it"
        yield start.fault(f"extended_resources.{resource}", resource, count, problem, "use accelerator")
