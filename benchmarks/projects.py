"""The two programs that are compared, and the clusters that they are given."""

import json
from pathlib import Path

from pulumi_kuberay.manifest import render
from pulumi_kuberay.objects import Json
from sandbox import Sandbox
from tests.e2e.harness import CHECKOUT, Stack, cluster, group

HOSTS_IN_A_SLICE = 16
OURS = (CHECKOUT / "__main__.py").read_text()
# The peer is handed the finished object, so it pays for no validation or rendering.
PLAIN = """
import json
import pathlib
import pulumi_kubernetes as k8s

cr = json.loads(pathlib.Path("cr.json").read_text())
k8s.apiextensions.CustomResource("c", cr["apiVersion"], cr["kind"], cr["spec"], cr["metadata"])
"""
_NOTES_ITS_PEAK = """
import atexit
import shutil

atexit.register(shutil.copyfile, "/proc/self/status", "status")
"""


class Project:
    """A stack that runs either the component or a plain `CustomResource`."""

    def __init__(self, box: Sandbox, folder: Path, *, plain: bool) -> None:
        self.stack, self._plain = Stack(box, folder), plain
        self.stack.program(_NOTES_ITS_PEAK + (PLAIN if plain else OURS))

    def declare(self, config: Json) -> None:
        if self._plain:
            self.write(self.manifest(config))
        else:
            self.stack.configure(config)

    def manifest(self, config: Json) -> Json:
        return render(config | {"namespace": self.stack.namespace}, "c").cr

    def write(self, cr: Json) -> None:
        (self.stack.directory / "cr.json").write_text(json.dumps(cr))

    @property
    def peak_mib(self) -> float:
        """The most memory that the Python program held in the last run."""
        status: str = (self.stack.directory / "status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def many_groups(number: int, **keys: object) -> Json:
    """CPU, GPU and multi-host TPU groups in turn."""
    kinds: list[Json] = [
        {},
        {"accelerator": {"kind": "nvidia", "model": "L4"}},
        {"accelerator": {"kind": "tpu", "model": "v6e", "topology": "4x4"}},
    ]
    groups = (
        group(f"g{n}", env={"GROUP": f"g{n}"}, replicas=int(n % 3 == 0 or n < 3), **kinds[n % 3], **keys)
        for n in range(number)
    )
    config: Json = cluster(*groups, platform="gke")
    return config


def many_hosts(hosts: int, **keys: object) -> Json:
    slices = group("g", replicas=hosts // HOSTS_IN_A_SLICE, num_of_hosts=HOSTS_IN_A_SLICE, **keys)
    config: Json = cluster(slices, wait={"timeout_seconds": 300})
    return config


def make_room(box: Sandbox, hosts: int) -> None:
    box.add_nodes(hosts // 100 + 1)
