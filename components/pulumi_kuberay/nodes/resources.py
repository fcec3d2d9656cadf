"""What a pod takes of a node, counted as the scheduler counts it: in thousandths of each resource."""

import math
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache

from ..objects import Object, dig
from ..quantity import GIBIBYTE, parse_quantity

Amounts = Mapping[str, int]

ONE = 1000
HOST_PORT = "host port "
"""A host port counts as a resource of which every node has one."""


def amounts_of(quantities: Mapping[str, object] | None) -> Counter[str]:
    return Counter({name: _thousandths(str(value)) for name, value in (quantities or {}).items()})


def requests_of(pod: Object) -> Amounts:
    """Of a pod's `spec`: its containers and sidecars together, or an init container if that takes more."""
    running: Counter[str] = Counter()
    peak: Counter[str] = Counter()
    for container in pod.get("initContainers") or ():
        if container.get("restartPolicy") == "Always":
            running += _requests(container)
        else:
            peak |= running + _requests(container)
    for container in pod["containers"]:
        running += _requests(container)
    total = Counter({**(running | peak), **amounts_of(dig(pod, "resources", "requests"))})
    return dict(total + amounts_of(pod.get("overhead")) + Counter(pods=ONE, **_host_ports(pod)))


def describe(resource: str, amount: int) -> str:
    """As in `8 of nvidia.com/gpu`, or `16Gi of memory`."""
    is_bytes = resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")
    number = amount / ONE / (GIBIBYTE if is_bytes else 1)
    return f"{round(number, 3):g}{'Gi' if is_bytes else ''} of {resource}"


def _requests(container: Object) -> Counter[str]:
    """A limit without a request is the request too."""
    resources = container.get("resources") or {}
    return amounts_of({**(resources.get("limits") or {}), **(resources.get("requests") or {})})


def _host_ports(pod: Object) -> dict[str, int]:
    containers = [*pod["containers"], *(pod.get("initContainers") or ())]
    return {
        f"{HOST_PORT}{number}/{port.get('protocol', 'TCP')}": ONE
        for container in containers
        for port in container.get("ports") or ()
        if (number := port.get("containerPort" if pod.get("hostNetwork") else "hostPort"))
    }


@lru_cache(maxsize=4096)  # A cluster's pods and nodes come in few sizes.
def _thousandths(quantity: str) -> int:
    return math.ceil((parse_quantity(quantity) or 0) * ONE)
