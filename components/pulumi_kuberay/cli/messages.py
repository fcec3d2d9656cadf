"""How the commands print faults and warnings: each on a line that starts with the file that was given."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from ..faults import Fault, KubeRayError, SpecError, as_text
from ..files import FileFault


def report(error: KubeRayError) -> None:
    for line in error.faults if isinstance(error, SpecError) else [error]:
        print(f"error: {line}", file=sys.stderr)


def warn(warnings: Iterable[Fault | str], source: str) -> None:
    for warning in dict.fromkeys(describe_fault(each, source) for each in warnings):
        print(f"warning: {warning}", file=sys.stderr)


@contextmanager
def reading(source: str) -> Iterator[None]:
    """Puts the file's name before each fault."""
    try:
        yield
    except SpecError as error:
        raise KubeRayError("\nerror: ".join(describe_fault(each, source) for each in error.faults)) from None


def describe_fault(fault: Fault | str, source: str) -> str:
    """It names another file than `source` only if the fault is in that one."""
    if isinstance(fault, FileFault) and fault.file == source:
        fault = replace(fault, file="")
    return f"{as_text(file_name(source))}: {fault}"


def file_name(source: str) -> str:
    return "<stdin>" if source == "-" else source or '""'
