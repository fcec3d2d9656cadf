"""Sends a request as the kubeconfig says: over its TLS, through its proxy, as its user."""

import contextlib
import re
import threading
import warnings
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import urllib3
from urllib3.exceptions import HTTPError, InsecureRequestWarning, LocationParseError
from urllib3.util import Url, parse_url

from ..faults import KubeRayError
from .credentials import Credential, Credentials, basic
from .entries import Cluster, Entry, User
from .errors import ApiError
from .pools import login_in, new_pool, tls_context
from .proxies import proxy_for
from .users import credentials_of


class Transport:
    def __init__(self, cluster: Cluster, user: User, user_entry: Entry) -> None:
        url = _server_url(cluster.server)
        self.server = Url(url.scheme, None, url.host, url.port, url.path).url.rstrip("/")
        self._url, self._cluster, self._proxy = url, cluster, proxy_for(url, cluster.proxy_url)
        is_tls = url.scheme == "https"
        self._headers = _impersonation(user)
        if url.auth:
            self._headers["Authorization"] = basic(*login_in(url))
        # As in client-go, the user's credentials are never sent in the clear.
        self._credentials = (
            credentials_of(user, user_entry, cluster, self.server) if is_tls else Credentials(Credential)
        )
        self._lock = threading.Lock()
        self._pool: tuple[bytes, urllib3.PoolManager] | None = None
        if is_tls and (cluster.certificate_authority or cluster.certificate_authority_data):
            tls_context(cluster, Credential())  # A bad authority is refused before any request.
        if cluster.insecure_skip_tls_verify:
            host = re.escape((url.host or "").strip("[]"))
            warnings.filterwarnings("ignore", f".* host '{host}'", InsecureRequestWarning)

    def request(self, method: str, path: str, headers: Mapping[str, str], **options: Any) -> Any:
        """urllib3's response, whatever its status. After a 401, a renewed credential gets one more try."""
        credential = self._credentials.get()
        response = self._send(method, path, headers, credential, options)
        if response.status == 401 and (renewed := self._credentials.get(rejected=credential)) != credential:
            response.close()
            return self._send(method, path, headers, renewed, options)
        return response

    def bearer_token(self) -> str | None:
        scheme, _, token = self._credentials.get().authorization.partition(" ")
        return token if scheme == "Bearer" else None

    def drop_connections(self) -> None:
        """After one connection has died, the idle ones may be as dead."""
        with self._lock:
            self._pool = None

    def unreachable(self, error: Exception) -> ApiError:
        self.drop_connections()
        route = f" through the proxy {self._proxy._replace(auth=None)}" if self._proxy else ""
        return ApiError(0, f"cannot reach the API server at {self.server}{route}: {error.__cause__ or error}")

    def _send(
        self, method: str, path: str, headers: Mapping[str, str], credential: Credential, options: Any
    ) -> Any:
        sent = self._headers.copy()
        sent.update(headers)
        if credential.authorization:
            sent["Authorization"] = credential.authorization
        try:
            pool = self._pool_for(credential)
            return pool.urlopen(method, f"{self.server}/{path}", headers=sent, retries=False, **options)
        except HTTPError as error:
            raise self.unreachable(error) from None

    def _pool_for(self, credential: Credential) -> urllib3.PoolManager:
        """A connection keeps the certificate that it was opened with, so a new one needs a new pool."""
        with self._lock:
            if self._pool is None or self._pool[0] != credential.certificate + credential.key:
                pool = new_pool(self._url, self._proxy, self._cluster, credential)
                self._pool = credential.certificate + credential.key, pool
            return self._pool[1]


def _server_url(server: str) -> Url:
    with contextlib.suppress(LocationParseError):
        url = parse_url(server if "://" in server else f"http://{server}")
        if url.scheme in ("http", "https") and url.host:
            return url
    shown = server.rpartition("@")[2]
    raise KubeRayError(f"the kubeconfig's server {shown!r} must look like https://HOST:PORT")


def _impersonation(user: User) -> urllib3.HTTPHeaderDict:
    wanted = {"User": [user.as_user], "Uid": [user.as_uid], "Group": user.as_groups}
    wanted |= {f"Extra-{quote(key, safe='')}": values for key, values in user.as_user_extra.items()}
    headers = urllib3.HTTPHeaderDict()
    for name, values in wanted.items():
        for value in filter(None, values):
            if not value.isprintable():
                raise KubeRayError(f"the kubeconfig's user cannot act as {value!r}, which is not plain text")
            # The server reads UTF-8, and http.client writes Latin-1.
            headers.add(f"Impersonate-{name}", value.encode().decode("latin-1"))
    return headers
