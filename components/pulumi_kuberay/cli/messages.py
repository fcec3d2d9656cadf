"""How the commands print faults and warnings: each on a line that starts with the file that was given."""

import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TextIO

from ..faults import Fault, KubeRayError, SpecError, as_text
from ..files import FileFault
from ..text import wrapped


def fitted(text: str, stream: TextIO) -> str:
    """A pipe or a log gets whole lines."""
    return wrapped(text, shutil.get_terminal_size().columns) if stream.isatty() else text


def say(message: str) -> None:
    print(fitted(message, sys.stderr), file=sys.stderr)


def report(error: KubeRayError) -> None:
    for line in error.faults if isinstance(error, SpecError) else [error]:
        say(f"error: {line}")


def warn(warnings: Iterable[Fault | str], source: str) -> None:
    for warning in dict.fromkeys(describe_fault(each, source) for each in warnings):
        say(f"warning: {warning}")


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
