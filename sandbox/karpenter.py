"""Karpenter's installation. Its kwok provider launches a node by writing the Node itself."""

import json
from collections.abc import Iterator
from pathlib import Path

import yaml

from sandbox.api import Object
from sandbox.programs import KARPENTER

GROUP = "karpenter.k8s.aws"
NODE_CLASS = {"apiVersion": f"{GROUP}/v1", "kind": "EC2NodeClass", "metadata": {"name": "default"}}
ZONES = ("zone-a", "zone-b")
_SHARE_OF_THE_PRICE = {"on-demand": 1, "spot": 0.4}


def crds() -> Iterator[Object]:
    for crd in json.loads((KARPENTER.path / "crds.json").read_text()):
        if crd["spec"]["names"]["kind"] == "KWOKNodeClass":  # See `trims.AWS_NODE_CLASS`.
            crd["metadata"]["name"] = f"ec2nodeclasses.{GROUP}"
            crd["spec"] |= {"group": GROUP, "names": {"kind": "EC2NodeClass", "plural": "ec2nodeclasses"}}
            (version,) = crd["spec"]["versions"]
            crd["spec"]["versions"].append(version | {"name": "v1", "storage": False})
        yield crd


def is_stand_in(node: Object) -> bool:
    """Whether one of the sandbox's own nodes only imitates what Karpenter would launch."""
    return any(key.startswith(f"{GROUP}/") for key in node["metadata"]["labels"])


def instance_types() -> list[Object]:
    machines = yaml.safe_load((Path(__file__).parent / "data/instance_types.yaml").read_text())
    keys = sorted({key for machine in machines.values() for key in machine.get("labels", ())})
    return [
        {
            "name": name,
            "architecture": "amd64",
            "operatingSystems": ["linux"],
            "resources": {resource: str(amount) for resource, amount in machine["resources"].items()},
            "offerings": list(_offerings(machine, keys)),
        }
        for name, machine in machines.items()
    ]


def _offerings(machine: Object, keys: list[str]) -> Iterator[Object]:
    """Only an offering can carry a provider's labels. A machine that lacks one has to say so."""
    own = {f"{GROUP}/instance-{key}": machine.get("labels", {}).get(key) for key in keys}
    for zone in ZONES:
        for capacity, share in _SHARE_OF_THE_PRICE.items():
            labels = own | {"topology.kubernetes.io/zone": zone, "karpenter.sh/capacity-type": capacity}
            requirements = [
                {"key": key, "operator": "In", "values": [str(value)]}
                if value
                else {"key": key, "operator": "DoesNotExist"}
                for key, value in labels.items()
            ]
            yield {"Price": machine["price"] * share, "Requirements": requirements}
