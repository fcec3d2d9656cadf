"""The fit of a group's new slices, at 1,024 hosts on 5,000 nodes and at a tenth of that."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.core import Work, growth
from benchmarks.figures import Row
from pulumi_kuberay.manifest.raycluster import HOST_INDEX, REPLICA_NAME
from tests.support.nodes import fit_of, node, pod, slice_affinity

FEW, MANY, HOSTS_IN_A_SLICE, ROUNDS = (104, 500), (1024, 5000), 4, 7


def measure(_: Path) -> Iterator[Row]:
    yield ["", *(f"{hosts:,} hosts on {nodes:,} nodes" for hosts, nodes in (FEW, MANY)), "Ratio", "Target"]
    yield from growth(_stages(*FEW), _stages(*MANY), ROUNDS)


def _stages(hosts: int, nodes: int) -> dict[str, Work]:
    """Every node is taken, so each new slice has to wait for an old one. Parsing the objects counts too."""
    affinity, slices = slice_affinity("pool", exclusive=True), hosts // HOSTS_IN_A_SLICE

    def host(cpu: int, name: str, **spec: object) -> object:
        return pod(cpu, 4, {REPLICA_NAME: name, HOST_INDEX: "0"}, affinity=affinity, **spec)

    machines = [
        node(f"n{i}", {"pool": str(i // HOSTS_IN_A_SLICE), "model": "a"}, gpu=4) for i in range(nodes)
    ]
    running = [host(1, str(i // HOSTS_IN_A_SLICE), nodeName=f"n{i}") for i in range(nodes)]
    old = [running[start : start + HOSTS_IN_A_SLICE] for start in range(0, hosts, HOSTS_IN_A_SLICE)]

    def asking(model: str, expected: str) -> Work:
        def work() -> None:
            new = host(2, "new", nodeSelector={"model": model})
            found = fit_of(
                new, machines, running[hosts:], hosts=HOSTS_IN_A_SLICE, slices=slices, old=old, together=False
            )
            if found.answer != expected:
                raise RuntimeError(f"the answer was to be {expected}, and is {found.answer}: {found.why}")

        return work

    return {"A yes": asking("a", "yes"), "The nearest miss": asking("b", "cannot tell")}
