"""Chooses the proxy for an API server by Go's rules, which differ from Python's and from curl's."""

import contextlib
import ipaddress
import os

from urllib3.exceptions import LocationParseError
from urllib3.util import Url, parse_url

from ..faults import KubeRayError

_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}
_Address = ipaddress.IPv4Address | ipaddress.IPv6Address


def proxy_for(server: Url, proxy_url: str) -> Url | None:
    """`proxy_url` is the cluster entry's own, which holds whatever the environment says."""
    if proxy_url:
        return _parse(proxy_url, "the kubeconfig's proxy-url")
    variable = f"{server.scheme}_PROXY".upper()
    if not (proxy := _environment(variable)) or _is_exempt(server):
        return None
    return _parse(proxy if "://" in proxy else f"http://{proxy}", variable)


def _environment(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _parse(text: str, source: str) -> Url:
    with contextlib.suppress(LocationParseError):
        url = parse_url(text)
        if url.scheme in _PORTS and url.host:
            return Url(url.scheme, url.auth, url.host, url.port or _PORTS[url.scheme])
    # The value is not shown, since it may hold a password.
    raise KubeRayError(
        f"{source} must look like http://HOST:PORT, https://HOST:PORT or socks5://HOST:PORT, "
        "with any user and password percent-encoded"
    )


def _is_exempt(server: Url) -> bool:
    host, port = (server.host or "").strip("[]"), server.port or _PORTS[server.scheme or "http"]
    address = _address(host)
    if host == "localhost" or (address and address.is_loopback):
        return True
    rules = filter(None, (rule.strip() for rule in _environment("NO_PROXY").lower().split(",")))
    return any(_matches(rule, host, port) for rule in rules)


def _matches(rule: str, host: str, port: int) -> bool:
    """A rule is `*`, a network, or an address or a domain with an optional port."""
    if rule == "*":
        return True
    address = _address(host)
    with contextlib.suppress(ValueError):
        network = ipaddress.ip_network(rule, strict=False)
        return address is not None and address in network
    name = rule.removesuffix(f":{port}")
    if address:
        return address == _address(name.strip("[]"))
    # `example.com` covers itself and its subdomains; `.example.com` and `*.example.com` only the subdomains.
    if name.startswith((".", "*.")):
        return host.endswith(name.removeprefix("*"))
    return host == name or host.endswith(f".{name}")


def _address(host: str) -> _Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
