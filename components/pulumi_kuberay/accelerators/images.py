"""Whether one of Ray's own images can drive a chip, as far as its tag tells."""

import re

from ..versions import parse_version
from .chip_request import image_suffix
from .chips import ANY_MODEL, CHIPS, NVIDIA, Chip
from .names import find

_RAY_IMAGE = re.compile(
    r"(?P<stem>(.+/)?rayproject/ray:(?P<version>[\w.]+)(-py3\d+)?)"
    r"(-(?P<flavour>cpu|tpu|gpu|cu\d{3}))?(?P<arm>-aarch64)?(@.+)?"
)
_GPU_ALIAS = "cu121"
_KINDS = {vendor.kind: chip for vendor, chip in ANY_MODEL.items()}


def image_problem(model: str, image: str) -> tuple[str, str] | None:
    """The problem and the fix; None also for a model or an image that we do not know.

    Where any model will do, `model` is the accelerator's kind.
    """
    chip, tag = _KINDS.get(model) or find(model, CHIPS), _RAY_IMAGE.fullmatch(image)
    if not (chip and tag and (problem := _lack(chip, tag["flavour"] or "cpu", bool(tag["arm"])))):
        return None
    suffix = image_suffix(chip, parse_version(tag["version"]))
    return problem, f"give the group {tag['stem'] + suffix if suffix else 'an image built for that chip'}"


def _lack(chip: Chip, flavour: str, is_arm: bool) -> str | None:
    if chip.vendor is not NVIDIA:
        return f"has no runtime for {chip.name}"
    if flavour in ("cpu", "tpu"):
        return f"has no CUDA for {chip.name}"
    digits = (_GPU_ALIAS if flavour == "gpu" else flavour).removeprefix("cu")
    if (cuda := (int(digits[:2]), int(digits[2]))) < chip.oldest_cuda:
        return "has CUDA {}.{}, and {} needs {}.{}".format(*cuda, chip.name, *chip.oldest_cuda)
    if chip.dropped_by_cuda and cuda[0] >= chip.dropped_by_cuda:
        return f"has CUDA {cuda[0]}, which no longer supports {chip.name}"
    if chip.arm64 and not is_arm:
        return f"may have no arm64 build, which {chip.name} hosts need"
    return None
