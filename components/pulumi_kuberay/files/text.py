"""From a path to its text, and faults that say where in a file they are."""

import io
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, NoReturn, Self

from ..faults import NO_VALUE, Fault, SpecError, as_text

MAX_BYTES = 8 * 2**20


@dataclass(frozen=True)
class FileFault(Fault):
    """A fault, with as much as is known of where it was written."""

    file: str = ""
    line: int | None = None
    layer: str = ""

    @classmethod
    def of(cls, fault: Fault) -> Self:
        return cls(**vars(fault))

    def __str__(self) -> str:
        place = f"{self.file} line {self.line}".strip() if self.line else self.file
        if not self.path:
            return f"{as_text(place)}: {self.message}" if place else self.message
        origin = ", ".join(filter(None, (place, self.layer and f"layer {self.layer}")))
        return super().__str__() + (f" ({as_text(origin)})" if origin else "")


def refuse(line: int | None, problem: str, fix: str) -> NoReturn:
    """Refuse a file. Its content may be secret, so none of it is shown."""
    raise SpecError([fault_at(line, problem, fix)])


def fault_at(line: int | None, problem: str, fix: str) -> FileFault:
    return FileFault("", NO_VALUE, problem, fix, line=line)


@contextmanager
def in_file(file: str) -> Iterator[None]:
    """Adds the file's name to each fault that is raised without one."""
    try:
        yield
    except SpecError as error:
        faults = map(FileFault.of, error.faults)
        raise SpecError(replace(fault, file=fault.file or file) for fault in faults) from None


def read_text(source: str) -> str:
    """The text of a file, or of standard input for `-`, with plain line ends."""
    data = _read_bytes(source)
    if len(data) > MAX_BYTES:
        refuse(None, "the file is larger than 8 MiB", "give only the stack file or the RayCluster")
    try:
        # YAML allows the same encodings as JSON. PyYAML's own reader lacks UTF-32.
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        refuse(line, "the text is not UTF-8", "give a YAML or JSON file, saved as UTF-8")


def _read_bytes(source: str) -> bytes:
    try:
        if source == "-":
            return _first_bytes(sys.stdin.buffer)
        with Path(source).open("rb") as file:
            return _first_bytes(file)
    except FileNotFoundError:
        refuse(None, "there is no such file", "check the path, or give - for standard input")
    except IsADirectoryError:
        refuse(None, "this is a folder", "give a file in it")
    except OSError as error:
        refuse(None, f"the file cannot be read ({error.strerror})", "check its path and permissions")


def _first_bytes(file: BinaryIO) -> bytes:
    """Enough to tell whether it passes the limit. One large read would reserve all of that for any file."""
    data = bytearray()
    while len(data) <= MAX_BYTES and (piece := file.read(io.DEFAULT_BUFFER_SIZE)):
        data += piece
    return bytes(data)
