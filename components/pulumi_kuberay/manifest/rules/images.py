"""Images that disagree with each other or with the chips, or that do not exist."""

from collections.abc import Iterator

from ...accelerators import image_problem
from ...faults import Fault
from ...spec import CustomAccelerator
from ...versions import dotted, image_versions, parse_version
from ..raycluster import GroupSpec
from .context import Context

_PLAIN_TAG_PYTHON = "3.10"
# The releases of Ray that have wheels for a Python. An image needs one.
_PYTHON_SINCE = {"3.12": (2, 31), "3.13": (2, 45), "3.14": (2, 55)}
_PYTHON_UNTIL = {"3.9": (2, 51)}


def check(context: Context) -> Iterator[Fault]:
    yield from _versions(context)
    yield from _hanging_probes(context)
    for group_spec in context.group_specs:
        # An imported cluster runs on its image already.
        if context.has_defaults(group_spec):
            yield from _python(context, group_spec)
            yield from _chips(context, group_spec)


def _versions(context: Context) -> Iterator[Fault]:
    head_ray, head_python = image_versions(context.head.container.get("image", ""))
    expected = parse_version(context.ray_version) or head_ray
    for group_spec in context.group_specs:
        image = group_spec.container.get("image", "")
        ray, python = image_versions(image)
        expected = expected or ray
        if ray and expected and ray != expected:
            problem = f"has Ray {dotted(ray)}, which differs from the cluster's version {dotted(expected)}"
        elif ray and head_ray and (python or _PLAIN_TAG_PYTHON) != (head_python or _PLAIN_TAG_PYTHON):
            problem = "has another Python version than the head's"
        else:
            continue
        yield Fault(
            context.path(group_spec, "image", "image"), image, problem, "use the same one in every image"
        )


def _hanging_probes(context: Context) -> Iterator[Fault]:
    """KubeRay's upgrade guide rules these releases out."""
    if (ray := parse_version(context.ray_version)) and (2, 11) <= ray[:2] <= (2, 37):
        problem = "has a bug by which a job makes the head's probes hang"
        yield Fault("ray_version", context.ray_version, problem, "use 2.38.0 or later")


def _python(context: Context, group_spec: GroupSpec) -> Iterator[Fault]:
    image = group_spec.container.get("image", "")
    ray, python = image_versions(image)
    if not (ray and python and "rayproject/" in image):
        return
    if ray[:2] < _PYTHON_SINCE.get(python, ray[:2]):
        problem = "cannot be pulled: Ray is not built for Python {} before {}.{}".format(
            python, *_PYTHON_SINCE[python]
        )
    elif ray[:2] > _PYTHON_UNTIL.get(python, ray[:2]):
        problem = "cannot be pulled: Ray is not built for Python {} after {}.{}".format(
            python, *_PYTHON_UNTIL[python]
        )
    else:
        return
    fix = "choose another Python, or another Ray"
    if context.spec.python_version == python:
        yield Fault("python_version", python, problem, fix)
    else:
        yield Fault(context.path(group_spec, "image", "image"), image, problem, fix)


def _chips(context: Context, group_spec: GroupSpec) -> Iterator[Fault]:
    pod, image = context.declared(group_spec), group_spec.container.get("image", "")
    if pod is None or pod.accelerator is None or isinstance(pod.accelerator, CustomAccelerator):
        return
    if problem := image_problem(pod.accelerator.model or pod.accelerator.kind, image):
        yield Fault(context.path(group_spec, "image", "image"), image, *problem)
