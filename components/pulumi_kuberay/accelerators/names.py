"""Model names as people write them, and lists of choices as people read them."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Protocol, TypeVar

_BRANDS = re.compile("^(?:nvidia|tesla|amd|instinct|intel|habana|aws|google|tpu)+")


class Named(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def aliases(self) -> tuple[str, ...]: ...


Entry = TypeVar("Entry", bound=Named)


def find(name: str, entries: Iterable[Entry]) -> Entry | None:
    """The entry with this name or alias, whatever the case, punctuation and brand in front."""
    wanted = _bare(name)
    return next((entry for entry in entries if wanted in map(_bare, (entry.name, *entry.aliases))), None)


def either(choices: Iterable[object]) -> str:
    """`1, 2 or 4`."""
    *rest, last = map(str, choices)
    return f"{', '.join(rest)} or {last}" if rest else last


@lru_cache(maxsize=1024)  # Each look-up passes every name in the catalog.
def _bare(name: str) -> str:
    return _BRANDS.sub("", re.sub(r"[\s_-]", "", name.lower()))
