"""A copy of some objects that a watch keeps current."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ..objects import Json
from .client import LONGEST_SILENCE_SECONDS, ApiError, Client

_LONGEST_PAUSE = 3.0
_LONGEST_RETRY_AFTER = 60
# An API server that is starting refuses everyone until it has loaded its roles, and knows no custom resource.
_REFUSALS_TO_BELIEVE = 5


@dataclass(frozen=True)
class Source:
    """Objects of one resource, and the selectors that find them."""

    plural: str
    selectors: Mapping[str, str]
    read: Callable[[Json], Any] = dict
    optional: bool = False
    """It only explains, so the lack of permission to read it is no failure."""

    def items(self, api: Client) -> Iterator[Any]:
        try:
            for page in api.pages(self.plural, self.selectors):
                yield from map(self.read, page["items"])
        except ApiError as error:
            if error.is_passing or not self.optional:
                raise


class Informer(threading.Thread):
    """Lists one source, then follows it, through expired watches and restarts of the API server."""

    def __init__(self, api: Client, source: Source, changed: threading.Event) -> None:
        super().__init__(name=f"watch-{source.plural}", daemon=True)
        self.items: dict[str, Any] = {}
        self._is_watching = self._is_skipped = False
        self._last_heard = 0.0
        self.error: ApiError | None = None
        self.failure: Exception | None = None
        self._api, self._source, self._changed = api, source, changed
        self._stopped = threading.Event()
        self._hang_up: Callable[[], None] = lambda: None

    @property
    def is_current(self) -> bool:
        """A watch that has been silent for too long is not trusted until the next one is open."""
        is_recent = time.monotonic() - self._last_heard < LONGEST_SILENCE_SECONDS
        return self._is_skipped or (self._is_watching and is_recent)

    def stop(self) -> None:
        self._stopped.set()
        with contextlib.suppress(OSError, ValueError, RuntimeError):  # The stream may have ended already.
            self._hang_up()

    def run(self) -> None:
        try:
            self._keep_following()
        except Exception as error:  # Handed to the thread that waits for us.
            self.failure = error
        self._changed.set()

    def _keep_following(self) -> None:
        pause, failures, refusals = 0.0, 0, 0
        while not self._stopped.wait(pause):
            try:
                self._follow()
            except ApiError as error:
                if self._is_watching:
                    failures = refusals = 0
                self._is_watching, self.error, failures = False, error, min(failures + 1, 8)
                refusals += not error.is_passing and error.status != 410
                if refusals and self._source.optional and error.status != 401:
                    self._is_skipped, self.error = True, None
                    return
                if refusals >= _REFUSALS_TO_BELIEVE:
                    raise
                backoff = min(0.1 * 2**failures, _LONGEST_PAUSE)
                pause = max(backoff, min(error.retry_after, _LONGEST_RETRY_AFTER))

    def _follow(self) -> None:
        source = self._source
        items: dict[str, Any] = {}
        for page in self._api.pages(source.plural, source.selectors):
            items |= {item["metadata"]["uid"]: source.read(item) for item in page["items"]}
            version = page["metadata"]["resourceVersion"]
        self.items = items
        while not self._stopped.is_set():
            for kind, item in self._api.watch(source.plural, source.selectors, version, self._opened):
                version, self._last_heard = item["metadata"]["resourceVersion"], time.monotonic()
                if kind == "DELETED":
                    items.pop(item["metadata"]["uid"], None)
                elif kind != "BOOKMARK":
                    items[item["metadata"]["uid"]] = source.read(item)
                self._changed.set()
            self._stopped.wait(0.1)

    def _opened(self, hang_up: Callable[[], None]) -> None:
        self._last_heard = time.monotonic()
        self._hang_up, self._is_watching, self.error = hang_up, True, None
        self._changed.set()
        if self._stopped.is_set():
            self.stop()
