"""Simulated nodes, made from the pools in `data/pools.yaml`."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import yaml

from sandbox.api import Object
from sandbox.programs import KUBERNETES

ADDRESS = "127.0.0.1"  # of every node: where the API server finds the kubelet's API
DEFAULT_CAPACITY = {"cpu": 64, "memory": "256Gi", "ephemeral-storage": "1Ti", "pods": 110}


def standard() -> list[Object]:
    """The nodes that every sandbox starts with."""
    pools = yaml.safe_load((Path(__file__).parent / "data/pools.yaml").read_text())["pools"]
    return [host for name, pool in pools.items() for host in _hosts(name, pool)]


def node(
    name: str,
    pool: str,
    labels: Mapping[str, str],
    taints: Sequence[str | Mapping[str, str]],
    capacity: Mapping[str, str | int],
) -> Object:
    """A node that is ready from birth."""
    resources = {key: str(amount) for key, amount in {**DEFAULT_CAPACITY, **capacity}.items()}
    well_known = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {**well_known, "sandbox/pool": pool, **labels}},
        "spec": {"taints": [_taint(taint) if isinstance(taint, str) else dict(taint) for taint in taints]},
        "status": {
            "addresses": [{"type": "InternalIP", "address": ADDRESS}],
            "capacity": resources,
            "allocatable": resources,
            "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady"}],
            "nodeInfo": {"kubeletVersion": f"v{KUBERNETES.version}"},
        },
    }


def _hosts(name: str, pool: Object) -> Iterator[Object]:
    for domain in range(pool.get("domains", 1)):
        prefix = f"{name}-{domain}" if "domains" in pool else name
        labels = {key: str(value).format(domain=prefix) for key, value in pool.get("labels", {}).items()}
        if name.startswith("decoy-"):
            labels["sandbox/decoy"] = "true"
        for host in range(pool["hosts"]):
            yield node(f"{prefix}-{host}", name, labels, pool.get("taints", ()), pool.get("capacity", {}))


def _taint(text: str) -> dict[str, str]:
    pair, _, effect = text.partition(":")
    key, _, value = pair.partition("=")
    return {"key": key, "value": value, "effect": effect or "NoSchedule"}
