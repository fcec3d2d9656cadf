"""Sends a request as the kubeconfig says: over its TLS, through its proxy, as its user.

The Python client's REST layer is not used: it takes no TLS context and no password for a proxy.
"""

import contextlib
import re
import socket
import ssl
import tempfile
import threading
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import urllib3
from urllib3.exceptions import HTTPError, InsecureRequestWarning, LocationParseError
from urllib3.util import Url, parse_url

from ..faults import KubeRayError
from .credentials import Credential, Credentials, basic, credentials_of
from .entries import Cluster, Entry, User
from .errors import ApiError, CredentialError
from .proxies import proxy_for

_IDLE_CONNECTIONS = 10
# Probes keep a quiet connection open through a load balancer, and find a dead one in 45 seconds.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 3}
_SOCKET_OPTIONS = [
    (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1),
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    *(
        (socket.IPPROTO_TCP, getattr(socket, name), n)
        for name, n in _KEEP_ALIVE.items()
        if hasattr(socket, name)
    ),
]


class Transport:
    def __init__(self, cluster: Cluster, user: User, user_entry: Entry) -> None:
        url = _server_url(cluster.server)
        self.server = Url(url.scheme, None, url.host, url.port, url.path).url.rstrip("/")
        self._cluster, self._proxy = cluster, proxy_for(url, cluster.proxy_url)
        self._is_tls = url.scheme == "https"
        self._headers = _impersonation(user)
        if url.auth:
            self._headers["Authorization"] = basic(*_login(url))
        # As in client-go, the user's credentials are never sent in the clear.
        self._credentials = (
            credentials_of(user, user_entry, cluster, self.server)
            if self._is_tls
            else Credentials(Credential)
        )
        self._lock = threading.Lock()
        self._pool: tuple[bytes, urllib3.PoolManager] | None = None
        if self._is_tls and (cluster.certificate_authority or cluster.certificate_authority_data):
            _tls_context(cluster, Credential())  # A bad authority is refused before any request.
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
                self._pool = credential.certificate + credential.key, self._new_pool(credential)
            return self._pool[1]

    def _new_pool(self, credential: Credential) -> urllib3.PoolManager:
        proxy = self._proxy
        options: dict[str, Any] = {"maxsize": _IDLE_CONNECTIONS, "socket_options": _SOCKET_OPTIONS}
        if self._is_tls:
            options["ssl_context"] = _tls_context(self._cluster, credential)
            options["server_hostname"] = self._cluster.tls_server_name or None
        if proxy is None:
            return urllib3.PoolManager(**options)
        if proxy.scheme in ("socks5", "socks5h"):
            from urllib3.contrib.socks import SOCKSProxyManager

            # Go always lets the proxy resolve the name, which urllib3 spells socks5h.
            username, password = _login(proxy) if proxy.auth else (None, None)
            return SOCKSProxyManager(f"socks5h://{proxy.netloc}", username, password, **options)
        return urllib3.ProxyManager(
            proxy._replace(auth=None).url,
            proxy_headers={"Proxy-Authorization": basic(*_login(proxy))} if proxy.auth else None,
            proxy_ssl_context=options.get("ssl_context"),  # Go trusts the cluster's authority for both.
            **options,
        )


def _server_url(server: str) -> Url:
    with contextlib.suppress(LocationParseError):
        url = parse_url(server if "://" in server else f"http://{server}")
        if url.scheme in ("http", "https") and url.host:
            return url
    shown = server.rpartition("@")[2]
    raise KubeRayError(f"the kubeconfig's server {shown!r} must look like https://HOST:PORT")


def _login(url: Url) -> tuple[str, str]:
    username, _, password = (url.auth or "").partition(":")
    return unquote(username), unquote(password)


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


def _tls_context(cluster: Cluster, credential: Credential) -> ssl.SSLContext:
    """Verifies as Go does. Python 3.13's default also demands key identifiers, which older CAs lack."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # An intermediate can be the authority.
    context.hostname_checks_common_name = False
    if cluster.insecure_skip_tls_verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    elif cluster.certificate_authority or cluster.certificate_authority_data:
        try:
            context.load_verify_locations(cadata=cluster.authority.decode("ascii", errors="ignore"))
        except (ssl.SSLError, ValueError):
            raise KubeRayError("the kubeconfig's certificate authority is no PEM certificate") from None
    else:
        context.load_default_certs()
    if credential.certificate:
        _present(context, credential)
    return context


def _present(context: ssl.SSLContext, credential: Credential) -> None:
    try:
        # The ssl module reads a key only from a file.
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "client.pem")
            file.write_bytes(credential.certificate + b"\n" + credential.key)
            context.load_cert_chain(file, password="")
    except OSError as error:
        raise CredentialError(
            401,
            f"the kubeconfig's client certificate and key are not a matching, unencrypted PEM pair: {error}",
        ) from None
