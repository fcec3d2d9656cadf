"""Small helpers for the lines that we print."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence

_COMMAND = re.compile(r"`[^`]*`")
_NARROWEST = 40


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def escaped(text: str) -> str:
    """Text that cannot steer a terminal, or start a line of its own."""
    if not text.isprintable():
        text = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
    return text.replace("<{%", "<{ %")  # Pulumi's own markup for colours.


def shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 3]}..."


def wrapped(text: str, columns: int) -> str:
    """Long lines break between words, and go on indented. A command in backticks stays whole."""

    def broken(line: str) -> str:
        if len(line) <= columns or columns < _NARROWEST:
            return line
        indent = " " * (len(line) - len(line.lstrip()) + 4)
        glued = _COMMAND.sub(lambda match: match[0].replace(" ", "\0"), line)
        return textwrap.fill(
            glued, columns, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
        ).replace("\0", " ")

    return "\n".join(map(broken, text.split("\n")))


def some(names: Sequence[str], most: int) -> str:
    """The first few of a list, and how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def table(rows: Iterable[Sequence[str]]) -> list[str]:
    """Rows in aligned columns. A row's last cell may be as long as it likes."""
    trimmed = [row[: max((i + 1 for i, cell in enumerate(row) if cell), default=0)] for row in rows]
    widths: Counter[int] = Counter()
    for row in trimmed:
        widths |= Counter({column: len(cell) for column, cell in enumerate(row[:-1])})
    return [
        "  ".join(cell.ljust(widths[column]) for column, cell in enumerate(row)).rstrip() for row in trimmed
    ]
