"""From a path to its text, whichever editor or shell saved it."""

import codecs
import re
import sys
from pathlib import Path
from typing import NoReturn

from ..faults import NO_VALUE, Fault, SpecError

MAX_BYTES = 8 * 2**20

# UTF-32 comes first: its little-endian mark starts with that of UTF-16. Without a mark, the zero
# bytes around the first character, which is ASCII in any such file, give the encoding away.
_ENCODINGS = {
    "utf-32-le": re.compile(re.escape(codecs.BOM_UTF32_LE) + rb"|[^\0]\0\0\0"),
    "utf-32-be": re.compile(re.escape(codecs.BOM_UTF32_BE) + rb"|\0\0\0[^\0]"),
    "utf-16-le": re.compile(re.escape(codecs.BOM_UTF16_LE) + rb"|[^\0]\0"),
    "utf-16-be": re.compile(re.escape(codecs.BOM_UTF16_BE) + rb"|\0[^\0]"),
}
_CONTROL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")


def refuse(line: int | None, problem: str, fix: str) -> NoReturn:
    """Refuse a file. The caller knows its name, and its content may be secret, so neither is shown."""
    raise SpecError([fault_at(line, problem, fix)])


def fault_at(line: int | None, problem: str, fix: str) -> Fault:
    return Fault(f"line {line}" if line else "", NO_VALUE, problem, fix)


def read_text(source: str) -> str:
    """The text of a file, or of standard input for `-`, with plain line ends."""
    data = _read_bytes(source)
    if len(data) > MAX_BYTES:
        refuse(None, "the file is larger than 8 MiB", "give only the stack file or the RayCluster")
    encoding = next((name for name, start in _ENCODINGS.items() if start.match(data)), "utf-8")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        if b"\0" in data:
            _refuse_binary()
        refuse(data.count(b"\n", 0, error.start) + 1, "the text is not UTF-8", "save the file as UTF-8")
    # Joining files with `cat` leaves their marks at the start of a line.
    text = re.sub("(?m)^\ufeff+", "", re.sub("\r\n?", "\n", text))
    if "\0" in text:
        _refuse_binary()
    if control := _CONTROL.search(text):
        line = text.count("\n", 0, control.start()) + 1
        refuse(line, f"has the control character U+{ord(control[0]):04X}", "remove it")
    return text


def _read_bytes(source: str) -> bytes:
    try:
        if source == "-":
            return sys.stdin.buffer.read(MAX_BYTES + 1)
        with Path(source).open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        refuse(None, "there is no such file", "check the path, or give - for standard input")
    except IsADirectoryError:
        refuse(None, "this is a folder", "give a file in it")
    except OSError as error:
        refuse(None, f"the file cannot be read ({error.strerror})", "check its path and permissions")


def _refuse_binary() -> NoReturn:
    refuse(None, "the file is binary, not text", "give a YAML or JSON file")
