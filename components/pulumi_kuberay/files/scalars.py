"""What an unquoted scalar means. Pulumi, kubectl and PyYAML each have their own idea of that."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

from ..spec.values import Respelt

Scalar = str | int | float | bool | None


class Date(str):
    """An unquoted date, which Pulumi would hand to a program as `2026-01-02 00:00:00 +0000 UTC`."""


@dataclass(frozen=True)
class Dialect:
    """YAML as one tool reads it. Both use go-yaml: Pulumi its version 3, kubectl its version 2."""

    words: Mapping[str, Scalar]
    rewrites_dates: bool
    merge_overrides_earlier_keys: bool

    def resolve(self, text: str) -> Scalar:
        if text in self.words:
            return self.words[text]
        if text[0] not in "+-.0123456789":
            return text
        if self.rewrites_dates and _is_date(text):
            return Date(text)
        number = _number(text)
        if number is None:
            return text
        if isinstance(number, float) and not number.is_integer():
            return number
        return number if str(int(number)) == text and isinstance(number, int) else Respelt(int(number), text)


def _spellings(meanings: Mapping[str, Scalar]) -> dict[str, Scalar]:
    return {case(word): meaning for word, meaning in meanings.items() for case in (str, str.title, str.upper)}


_WORDS = _spellings(
    {"": None, "~": None, "null": None, "true": True, "false": False}
    | {".inf": math.inf, "+.inf": math.inf, "-.inf": -math.inf}
) | dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan)
_OLD_BOOLS = _spellings({"y": True, "yes": True, "on": True, "n": False, "no": False, "off": False})

PULUMI = Dialect(_WORDS, rewrites_dates=True, merge_overrides_earlier_keys=False)
KUBECTL = Dialect(_WORDS | _OLD_BOOLS, rewrites_dates=False, merge_overrides_earlier_keys=True)

_INTEGER = re.compile(r"[-+]?(?:0x[0-9a-f]+|0o[0-7]+|0b[01]+|(?P<octal>0[0-7]*)|[1-9][0-9]{0,19})", re.I)
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:e[-+]?[0-9]+)?", re.I)
_TIME = r"(?:[01]?\d|2[0-3]):[0-5]?\d:[0-5]?\d(?:[.,]\d+)?"
_DATE = re.compile(rf"(\d{{4}})-(\d\d?)-(\d\d?)(?:[Tt]{_TIME}(?:Z|[-+]\d\d:\d\d)| +{_TIME})?", re.A)


def _number(text: str) -> int | float | None:
    """Go's reading: an integer of 64 bits in any base, else a float, unless that overflows too."""
    digits = text.replace("_", "")
    if integer := _INTEGER.fullmatch(digits):
        value = int(digits, 8 if integer["octal"] else 0)
        if -(2**63) <= value < 2**63:
            return value
        if 0 < value < 2**64:
            return float(value)
    return float(digits) if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)) else None


def _is_date(text: str) -> bool:
    match = _DATE.fullmatch(text)
    try:
        return bool(match and date(*map(int, match.groups())))
    except ValueError:
        return False
