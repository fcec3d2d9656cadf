"""What a kubeconfig's user presents to the API server, and how it is renewed."""

import base64
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from ..faults import KubeRayError
from .errors import CredentialError

# However soon a credential expires or a renewal fails, its source is left alone for this long.
_SECONDS_BETWEEN_RENEWALS = 5


@dataclass(frozen=True, repr=False)
class Credential:
    authorization: str = ""
    """The value of the Authorization header."""
    certificate: bytes = b""
    key: bytes = b""
    expires: float = field(default=math.inf, compare=False)
    """In seconds since the epoch."""


class Credentials:
    """Keeps a credential until it expires or the server rejects it. Threads share one renewal."""

    def __init__(self, fetch: Callable[[], Credential]) -> None:
        self._fetch = fetch
        self._lock = threading.Lock()
        self._current: Credential | None = None
        self._failure = ""
        self._renew_at = 0.0

    def get(self, rejected: Credential | None = None) -> Credential:
        """`rejected` is one that the server has just answered with a 401."""
        with self._lock:
            is_rejected = rejected is not None and rejected is self._current and not self._failure
            if is_rejected or time.time() >= self._renew_at:
                self._renew()
            if self._failure or self._current is None:
                # A source that has worked may work again, so a rollout waits for it as for the server.
                raise CredentialError(0 if self._current else 401, self._failure)
            return self._current

    def _renew(self) -> None:
        try:
            self._current, self._failure = self._fetch(), ""
            expires = self._current.expires
        except KubeRayError as error:
            self._failure, expires = str(error), 0
        self._renew_at = max(expires, time.time() + _SECONDS_BETWEEN_RENEWALS)


def bearer(token: str) -> str:
    if not (token.isascii() and token.isprintable()):
        raise KubeRayError("the kubeconfig's token has a line break or another character that no token has")
    return token and f"Bearer {token}"


def basic(username: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()
