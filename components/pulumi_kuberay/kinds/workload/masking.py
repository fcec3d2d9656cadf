"""Takes known secrets out of what a job or a replica has printed."""

import json
import re
from collections.abc import Iterable, Iterator

from .progress import without_colours

MASKED = "[secret]"
# A shorter value, such as 1 or on, would mask much and hide little.
_SHORTEST = 4
_JSON_VALUE = re.compile(r':\s*"((?:[^"\\]|\\.)*)"')


class Mask:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._forms: frozenset[str] = frozenset()
        self.add(secrets)

    def add(self, secrets: Iterable[str]) -> None:
        """A log is shown by the line, so each line of a secret counts, also as JSON and Python quote it."""
        values = [value for secret in secrets for value in _with_fields(secret)]
        lines = {line.strip() for value in values for line in value.splitlines()}
        forms = {form for line in lines for form in (line, json.dumps(line)[1:-1], repr(line)[1:-1])}
        self._forms = self._forms | {form for form in forms if len(form) >= _SHORTEST}

    def __call__(self, text: str) -> str:
        text = without_colours(text)  # A logger may colour a part of a secret, such as its digits.
        spans = sorted((at, at + len(form)) for form in self._forms for at in _places(form, text))
        parts, done = [], 0
        for start, end in spans:  # Secrets may overlap.
            parts += [text[done:start], MASKED] if start >= done else []
            done = max(done, end)
        return "".join([*parts, text[done:]])


def _places(part: str, text: str) -> Iterator[int]:
    at = -1
    while (at := text.find(part, at + 1)) >= 0:
        yield at


def _with_fields(secret: str) -> Iterator[str]:
    """A program may print one field of a secret that is JSON."""
    yield secret
    if secret.lstrip().startswith("{"):
        yield from _JSON_VALUE.findall(secret)
