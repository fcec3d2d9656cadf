"""Creating a cluster of 1,024 hosts."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmarks.figures import Row, alternating, ratio, spread, verdict
from benchmarks.projects import Project, make_room, many_hosts
from sandbox import Sandbox
from tests.e2e.harness import Pod

HOSTS, ROUNDS = 1024, 3


@dataclass(frozen=True)
class Creation:
    ready: float
    """Seconds until a watch saw the last pod ready."""
    returned: float
    peak_mib: float

    @property
    def seconds(self) -> float:
        return max(self.ready, self.returned)


def measure(folder: Path) -> Iterator[Row]:
    runs: dict[bool, list[Creation]] = {False: [], True: []}
    for number, plain in enumerate(alternating(False, True, ROUNDS)):
        runs[plain].append(_create(folder / str(number), plain=plain))
    yield ["", "pulumi-kuberay", "Plain, then a watch", "Result", "Target"]
    own, peer = ([run.seconds for run in each] for each in runs.values())
    yield ["Until all are ready", spread(own, "s", 1), spread(peer, "s", 1), *ratio(own, peer, 1.1)]
    lags = [run.returned - run.ready for run in runs[False]]
    yield ["Last pod ready, until `up` returns", spread(lags, "s"), "", *verdict(median(lags), 1, "s")]
    own, peer = ([run.peak_mib for run in each] for each in runs.values())
    more = verdict(median(own) - median(peer), 150, "MiB more")
    yield ["The program's peak memory", spread(own, "MiB", 0), spread(peer, "MiB", 0), *more]


def _create(folder: Path, *, plain: bool) -> Creation:
    """Each on a new control plane, since one that has held a thousand pods is slower for a while."""
    with Sandbox(folder / "sandbox") as box, ThreadPoolExecutor(1) as pool:
        make_room(box, HOSTS)
        project = Project(box, folder / "project", plain=plain)
        project.declare(many_hosts(HOSTS))
        start = time.perf_counter()
        running = project.stack.start_up()
        returned = pool.submit(lambda: project.stack.finish(running) and time.perf_counter())
        for pods in box.api.follow(project.stack.path("pods")):
            if len(pods) > HOSTS and all(Pod(pod).ready for pod in reversed(pods.values())):
                break
        return Creation(time.perf_counter() - start, returned.result() - start, project.peak_mib)
