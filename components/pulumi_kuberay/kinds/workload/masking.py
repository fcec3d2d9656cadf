"""Takes known secrets out of what a job or a replica has printed."""

import json
from collections.abc import Iterable

from .progress import without_colours

MASKED = "[secret]"
# A shorter value, such as 1 or on, would mask much and hide little.
_SHORTEST = 4


class Mask:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._forms: tuple[str, ...] = ()
        self.add(secrets)

    def add(self, secrets: Iterable[str]) -> None:
        """A log is shown by the line, so each line of a secret counts, also as JSON and Python quote it."""
        lines = {line.strip() for secret in secrets for line in secret.splitlines()}
        forms = {form for line in lines for form in (line, json.dumps(line)[1:-1], repr(line)[1:-1])}
        known = {*self._forms, *(form for form in forms if len(form) >= _SHORTEST)}
        self._forms = tuple(sorted(known, key=len, reverse=True))

    def __call__(self, text: str) -> str:
        text = without_colours(text)  # A logger may colour a part of a secret, such as its digits.
        for form in self._forms:
            text = text.replace(form, MASKED)
        return text
