"""A `pulumi preview` that finds no change, from YAML through the package and from the Python class."""

import resource
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Row, alternating, ratio, spread
from benchmarks.projects import many_groups
from sandbox import Sandbox
from tests.e2e import languages
from tests.e2e.harness import Stack

ROUNDS, MOST = 5, 1.2


def measure(folder: Path) -> Iterator[Row]:
    yield ["", "The package", "The class", "Ratio", "Target"]
    with Sandbox(folder / "sandbox") as box:
        package, python = Stack(box, folder / "package"), Stack(box, folder / "class")
        inputs = languages.in_camel_case(many_groups(3) | {"namespace": package.namespace})
        languages.declare(package, {"c": languages.resource("RayCluster", inputs)})
        package.up()
        python.up(many_groups(3))
        samples: dict[Stack, list[tuple[float, float]]] = {package: [], python: []}
        for stack in alternating(package, python, 1 + ROUNDS):
            started, spent = time.perf_counter(), _cpu_seconds()
            stack.assert_settled()
            samples[stack].append((time.perf_counter() - started, _cpu_seconds() - spent))
    for place, title in enumerate(("Time", "CPU time")):
        # The first round warms the caches.
        own, peer = ([sample[place] for sample in each[1:]] for each in samples.values())
        yield [title, spread(own, "s"), spread(peer, "s"), *ratio(own, peer, MOST)]


def _cpu_seconds() -> float:
    """Of the CLI and of the processes that it has waited for."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
