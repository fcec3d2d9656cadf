"""How the package tells a user about a mistake: the path, the value and the fix."""

import difflib
import heapq
import json
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import pairwise
from typing import Final

from .sensitive import holds_secret, redact
from .text import escaped, shortened, some

NO_VALUE: Final = object()
MOST_FAULTS: Final = 50
_LONGEST_VALUE = 120
_LONGEST_PART = 1000
_LONGEST_SEARCHED = 10_000
_MOST_CHOICES = 30
_FEW_KEYS = 6


@dataclass(frozen=True)
class Fault:
    """One thing wrong with the input. A warning is a fault that stops nothing."""

    path: str
    value: object
    problem: str
    fix: str
    warning: bool = False

    def under(self, prefix: str) -> "Fault":
        """The same fault, seen from an enclosing key."""
        return replace(self, path=".".join(part for part in (prefix, self.path) if part))

    def as_warning(self) -> "Fault":
        return replace(self, warning=True)

    @property
    def message(self) -> str:
        # Not str(), for which an Output logs a warning.
        text = self.value if isinstance(self.value, str) else repr(self.value)
        is_hidden = self.value is NO_VALUE or len(text) > _LONGEST_SEARCHED or holds_secret(text)
        value = "" if is_hidden else f"{show(self.value)} "
        return f"{escaped(value)}{as_text(self.problem)}; {as_text(self.fix)}"

    def __str__(self) -> str:
        return f"{as_text(self.path)}: {self.message}" if self.path else self.message


class KubeRayError(Exception):
    """A failure whose message is complete, so that it needs no traceback."""

    def __str__(self) -> str:
        """The message may quote another system, which may quote the user's values."""
        return redact(super().__str__())


class SpecError(KubeRayError, ValueError):
    """Input that was refused, with the faults that were found."""

    def __init__(self, faults: Iterable[Fault]) -> None:
        self.faults = tuple(first_faults(faults))
        super().__init__(self.faults)

    def __str__(self) -> str:
        if len(self.faults) == 1:
            return str(self.faults[0])
        number = len(self.faults) if len(self.faults) <= MOST_FAULTS else f"more than {MOST_FAULTS}"
        return "\n  ".join([f"{number} faults:", *map(str, self.faults)])


def first_faults(faults: Iterable[Fault]) -> list[Fault]:
    """Each fault once. Beyond `MOST_FAULTS`, a last one says that there are more, and no more are read."""
    found: dict[str, Fault] = {}
    for fault in faults:
        text = str(fault)
        if text not in found and len(found) == MOST_FAULTS:
            problem = f"only the first {MOST_FAULTS} {'warnings' if fault.warning else 'faults'} are shown"
            return [*found.values(), Fault("", NO_VALUE, problem, "fix these to see the rest", fault.warning)]
        found[text] = fault
    return list(found.values())


def program_error(faults: Iterable[Fault]) -> SpecError:
    """A `SpecError` that, in a Pulumi program, is printed without a traceback."""
    # A program has imported Pulumi already; the offline commands never do.
    pulumi = sys.modules.get("pulumi")
    return (SpecError if pulumi is None else _spec_error_and(pulumi.RunError))(faults)


@cache
def _spec_error_and(base: type[Exception]) -> type[SpecError]:
    return type(SpecError.__name__, (SpecError, base), {})


@lru_cache(maxsize=256)
def as_text(words: str) -> str:
    """Part of a message, which may hold a user's keys and names: one line, short, and with no credential."""
    return escaped(shortened(redact(words[:_LONGEST_SEARCHED]), _LONGEST_PART))


def show(value: object) -> str:
    """A value as the user would have written it, cut to fit a line."""
    text = json.dumps(value, ensure_ascii=False, default=lambda other: f"<{type(other).__name__}>")
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."


def suggest(name: str, valid: Iterable[str]) -> str:
    """The fix for a name that does not exist: the valid one that was probably meant, or else all of them."""
    choices = list(dict.fromkeys(valid))
    meant = nearest(name, choices)
    return f"use one of {some(choices, _MOST_CHOICES)}" if meant is None else f"did you mean {meant}?"


def suggest_key(name: str, valid: Iterable[str], reference: str) -> str:
    """As `suggest`, but of many keys it gives the nearest, and the `reference` that has the rest."""
    choices = list(dict.fromkeys(valid))
    if len(choices) <= _FEW_KEYS:
        return suggest(name, choices)
    if meant := nearest(name, choices):
        return f"did you mean {meant}?"
    own = _pairs(name[:_LONGEST_VALUE])
    closest = heapq.nlargest(3, choices, key=lambda key: len(own & _pairs(key)) / len(own | _pairs(key)))
    return f"the nearest are {', '.join(closest)}, and {reference} lists all"


@lru_cache(maxsize=1024)
def _pairs(name: str) -> frozenset[tuple[str, str]]:
    """Each two neighbouring letters. Names that share many look alike."""
    return frozenset(pairwise(f" {name.lower()} "))


def nearest(name: str, valid: Iterable[str]) -> str | None:
    """The name of which this one is a misspelling, or a longer or shorter form.

    Sharing some letters is not enough: `gpu` does not mean `cpu`, nor `tolerations` `annotations`.
    """
    written, by_lower_case = name[:_LONGEST_VALUE].lower(), {choice.lower(): choice for choice in valid}
    for choice in difflib.get_close_matches(written, by_lower_case, n=5):
        is_part = written in choice or choice in written
        is_close = difflib.SequenceMatcher(None, written, choice).ratio() >= 0.8
        if is_part or is_close or sorted(written) == sorted(choice):
            return by_lower_case[choice]
    return None
