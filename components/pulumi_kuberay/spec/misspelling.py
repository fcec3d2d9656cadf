"""Tells a slip of the fingers from a name that is similar on purpose."""

import re
from functools import lru_cache
from itertools import zip_longest

from ..accelerators import chips, tpu
from ..accelerators.names import find

_PROCESSORS = {f"{letter}pu{plural}" for letter in "cgthnx" for plural in ("", "s")}
_LONGEST_NAME = 253
_DIGITS = str.maketrans("", "", "0123456789")


def is_misspelling(written: str, name: str) -> bool:
    """Whether two names differ only in case, in separators, or by one slip in one word.

    `tup`, `TPU` and `tpus` are misspellings of `tpu`. `gpu`, `tpu2` and `tpu-b` are not, nor is `h200`
    one of `h100`, or `zone-b` of `zone-a`.
    """
    if written == name or max(len(written), len(name)) > _LONGEST_NAME:
        return False
    ours, theirs = _words(written), _words(name)
    if "".join(ours) == "".join(theirs):
        return True
    if len(ours) != len(theirs):
        return False
    differing = [pair for pair in zip(ours, theirs, strict=True) if pair[0] != pair[1]]
    return len(differing) == 1 and _is_one_edit(*differing[0]) and not _is_deliberate(*differing[0])


@lru_cache(maxsize=4096)
def _words(name: str) -> list[str]:
    return re.split(r"[-_. ]+", name.lower())


def _is_one_edit(one: str, other: str) -> bool:
    """One character is added, dropped or replaced, or two neighbours are swapped."""
    same = next(place for place, (a, b) in enumerate(zip_longest(one, other)) if a != b)
    one, other = one[same:], other[same:]
    is_swap = one[:2] == other[1::-1] and one[2:] == other[2:]
    return is_swap or one[1:] in (other, other[1:]) or one == other[1:]


def _is_deliberate(written: str, word: str) -> bool:
    if written in _PROCESSORS and word in _PROCESSORS:
        return written[0] != word[0]
    is_numbered = written.translate(_DIGITS) == word.translate(_DIGITS)
    if _is_chip(word):
        return _is_chip(written) or (
            is_numbered and len(written) == len(word) and sorted(written) != sorted(word)
        )
    return is_numbered or max(len(written), len(word)) <= 2


@lru_cache(maxsize=4096)
def _is_chip(word: str) -> bool:
    return bool(find(word, chips.CHIPS) or find(word, tpu.GENERATIONS))
