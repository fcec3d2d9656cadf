"""Annotations that we write ourselves, and read back to decide what to restart."""

from collections.abc import Iterator

from ...faults import NO_VALUE, Fault
from ...objects import annotations_of, dig
from ..revision import FOR_THE_PROVIDER, PREFIX, is_stamp
from .context import Context


def check(context: Context) -> Iterator[Fault]:
    for path in _reserved(context):
        yield Fault(path, NO_VALUE, f"is reserved, like every annotation under {PREFIX}", "remove it")
    for key, ours in FOR_THE_PROVIDER.items():
        if (given := annotations_of(context.cr).get(key)) is not None:
            # A cluster that came from a plain Pulumi program may have these, and can keep them.
            is_harmless = given == ours or not context.spec.defaults
            problem = f"has no effect, since we always set it to {ours} for the provider"
            yield Fault(f"annotations.{key}", given, problem, "remove it", warning=is_harmless)


def _reserved(context: Context) -> Iterator[str]:
    yield from (f"annotations.{key}" for key in annotations_of(context.cr) if key.startswith(PREFIX))
    for group_spec in context.group_specs:
        for key in filter(is_stamp, group_spec.annotations):
            yield context.path(group_spec, f"pod_annotations.{key}", key)
    typed = context.spec.head.service.annotations if context.spec.head.service else {}
    for key in filter(is_stamp, context.field("headServiceAnnotations")):
        yield f"head.service.annotations.{key}" if key in typed else f"raw_spec.headServiceAnnotations.{key}"
    for key in filter(is_stamp, dig(context.head.spec, "headService", "metadata", "annotations") or ()):
        yield f"raw_spec.headGroupSpec.headService.metadata.annotations.{key}"
