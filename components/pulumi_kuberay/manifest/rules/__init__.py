"""Rules on the finished RayCluster, so that they hold for whatever came in through an escape hatch too."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...faults import Fault
from ...spec import ClusterSpec
from ..fields import FieldCheck, type_at
from ..objects import Json
from . import accelerator, advice, gated, operator, queue, size, unchecked
from .subject import Subject


def check(spec: ClusterSpec, cr: Json, earlier: Sequence[Fault]) -> list[Fault]:
    """The faults of a RayCluster, but for those at a path where an earlier check found an error."""
    refused = {fault.path for fault in earlier if not fault.warning}
    return [fault for fault in _faults(Subject(spec, cr), bool(refused)) if fault.path not in refused]


def _faults(subject: Subject, has_errors: bool) -> Iterator[Fault]:
    # The parts have been checked under their own paths; only the whole shows what a patch left incomplete.
    if not has_errors and subject.has_patches:
        whole = FieldCheck(subject.release)
        whole.read(subject.cr["spec"], type_at(), "spec")
        yield from whole.faults
    yield from operator.check(subject)
    yield from size.check(subject)
    yield from accelerator.check(subject)
    yield from gated.check(subject)
    yield from queue.check(subject)
    # An imported cluster runs already, however odd it is, and must be able to stay as it is.
    yield from (
        fault if subject.spec.defaults else replace(fault, warning=True) for fault in unchecked.check(subject)
    )
    yield from (replace(fault, warning=True) for fault in advice.check(subject))
