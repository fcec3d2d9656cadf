"""Opens connections as Go does: with its checks of TLS, and through its kinds of proxy."""

import socket
import ssl
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import urllib3
from urllib3.util import Url

from ..faults import KubeRayError
from .credentials import Credential, basic
from .entries import Cluster
from .errors import CredentialError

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


def new_pool(url: Url, proxy: Url | None, cluster: Cluster, credential: Credential) -> urllib3.PoolManager:
    """Connections to `url` that trust the cluster's authority and present the credential's certificate."""
    options: dict[str, Any] = {"maxsize": _IDLE_CONNECTIONS, "socket_options": _SOCKET_OPTIONS}
    if url.scheme == "https":
        options["ssl_context"] = tls_context(cluster, credential)
        options["server_hostname"] = cluster.tls_server_name or None
    if proxy is None:
        return urllib3.PoolManager(**options)
    if proxy.scheme in ("socks5", "socks5h"):
        from urllib3.contrib.socks import SOCKSProxyManager

        # Go always lets the proxy resolve the name, which urllib3 spells socks5h.
        username, password = login_in(proxy) if proxy.auth else (None, None)
        return SOCKSProxyManager(f"socks5h://{proxy.netloc}", username, password, **options)
    return urllib3.ProxyManager(
        proxy._replace(auth=None).url,
        proxy_headers={"Proxy-Authorization": basic(*login_in(proxy))} if proxy.auth else None,
        proxy_ssl_context=options.get("ssl_context"),  # Go trusts the cluster's authority for both.
        **options,
    )


def login_in(url: Url) -> tuple[str, str]:
    username, _, password = (url.auth or "").partition(":")
    return unquote(username), unquote(password)


def tls_context(cluster: Cluster, credential: Credential) -> ssl.SSLContext:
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
