"""Cluster DNS. No proxy stands behind a cluster IP, so every Service's name leads straight to its pods."""

import socket
import struct
from collections.abc import Callable, Iterable
from contextlib import suppress

from sandbox.api import Object
from sandbox.realray.network import API_SERVICE, GATEWAY

_TYPE_A = 1
_AUTHORITATIVE_REPLY = 0x8580
_NO_SUCH_NAME = 3


def records(services: Iterable[Object], pods: Iterable[Object]) -> dict[str, list[str]]:
    found = {"kubernetes.default.svc.cluster.local": [API_SERVICE]}
    addressed = [pod for pod in pods if pod["status"].get("podIP")]
    for service in services:
        name, namespace = service["metadata"]["name"], service["metadata"]["namespace"]
        domain = f"{name}.{namespace}.svc.cluster.local"
        for pod in addressed:
            if _backs(pod, service):
                found.setdefault(domain, []).append(pod["status"]["podIP"])
                if pod["spec"].get("subdomain") == name and "hostname" in pod["spec"]:
                    found[f"{pod['spec']['hostname']}.{domain}"] = [pod["status"]["podIP"]]
    return found


def reply(query: bytes, known: dict[str, list[str]]) -> bytes:
    labels, offset = [], 12
    while length := query[offset]:
        labels.append(query[offset + 1 : offset + 1 + length].decode().lower())
        offset += 1 + length
    (kind,) = struct.unpack_from("!H", query, offset + 1)
    addresses = known.get(".".join(labels), [])
    answers = addresses[:25] if kind == _TYPE_A else []  # as many as one datagram holds

    flags = _AUTHORITATIVE_REPLY | (0 if addresses else _NO_SUCH_NAME)
    header = query[:2] + struct.pack("!5H", flags, 1, len(answers), 0, 0)
    record = struct.pack("!3HIH", 0xC00C, _TYPE_A, 1, 0, 4)  # the question's name, class IN, never cached
    return header + query[12 : offset + 5] + b"".join(record + socket.inet_aton(ip) for ip in answers)


def serve(current: Callable[[], dict[str, list[str]]]) -> None:
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind((GATEWAY, 53))
        while True:
            query, client = server.recvfrom(4096)
            with suppress(IndexError, UnicodeError, struct.error, OSError):
                server.sendto(reply(query, current()), client)


def _backs(pod: Object, service: Object) -> bool:
    selector = service["spec"].get("selector")
    ready = "deletionTimestamp" not in pod["metadata"] and any(
        condition["type"] == "Ready" and condition["status"] == "True"
        for condition in pod["status"].get("conditions", [])
    )
    return bool(
        selector
        and pod["metadata"]["namespace"] == service["metadata"]["namespace"]
        and selector.items() <= pod["metadata"].get("labels", {}).items()
        and (ready or service["spec"].get("publishNotReadyAddresses"))
    )
