"""A stand-in for NVIDIA's DRA driver, as far as scheduling needs one.

Each host of an NVLink domain offers one channel device, and each ComputeDomain gets the
ResourceClaimTemplate that it names. Allocating the claims is the real scheduler's work.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

import yaml

from sandbox.api import FAILURES, Api, Object
from sandbox.state import State

DRIVER = "compute-domain.nvidia.com"
CHANNEL_CLASS = "compute-domain-default-channel.nvidia.com"
RESOURCE_API = "resource.k8s.io/v1"


def crd() -> Object:
    return dict(yaml.safe_load((Path(__file__).parent / "data/computedomain.yaml").read_text()))


def devices(nodes: Iterable[Object]) -> Iterator[Object]:
    yield {
        "apiVersion": RESOURCE_API,
        "kind": "DeviceClass",
        "metadata": {"name": CHANNEL_CLASS},
        "spec": {"selectors": [{"cel": {"expression": f"device.driver == '{DRIVER}'"}}]},
    }
    for node in nodes:
        if "nvidia.com/gpu.clique" in node["metadata"]["labels"]:
            name = node["metadata"]["name"]
            yield {
                "apiVersion": RESOURCE_API,
                "kind": "ResourceSlice",
                "metadata": {"name": name},
                "spec": {
                    "driver": DRIVER,
                    "nodeName": name,
                    "pool": {"name": name, "generation": 1, "resourceSliceCount": 1},
                    "devices": [{"name": "channel-0"}],
                },
            }


def claim_template(domain: Object) -> Object:
    metadata = domain["metadata"]
    owner = {key: domain[key] for key in ("apiVersion", "kind")} | {
        key: metadata[key] for key in ("name", "uid")
    }
    request = {"name": "channel", "exactly": {"deviceClassName": CHANNEL_CLASS}}
    return {
        "apiVersion": RESOURCE_API,
        "kind": "ResourceClaimTemplate",
        "metadata": {
            "name": domain["spec"]["channel"]["resourceClaimTemplate"]["name"],
            "namespace": metadata["namespace"],
            "ownerReferences": [owner],
        },
        "spec": {"spec": {"devices": {"requests": [request]}}},
    }


def main(directory: str) -> None:
    api = Api(State(Path(directory)))
    print("ready")
    for domains in api.follow("/apis/resource.nvidia.com/v1beta1/computedomains"):
        for domain in domains.values():
            try:
                api.apply(claim_template(domain))
            except FAILURES as error:  # such as a namespace that is being deleted
                print(error)
