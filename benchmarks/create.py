"""Creating a cluster of 1,024 hosts."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from benchmarks.figures import Row, alternating, ratio, spread, verdict
from benchmarks.projects import Project, make_room, many_hosts
from sandbox import Sandbox
from tests.e2e.harness import Pod

HOSTS, ROUNDS = 1024, 9


def measure(folder: Path) -> Iterator[Row]:
    seconds: dict[bool, list[float]] = {False: [], True: []}
    peaks: dict[bool, list[float]] = {False: [], True: []}
    for number, plain in enumerate(alternating(False, True, ROUNDS)):
        with _declared(folder / str(number), plain=plain) as project:
            start = time.perf_counter()
            project.stack.up()
            if plain:
                _watch_until_ready(project)
            seconds[plain].append(time.perf_counter() - start)
            peaks[plain].append(project.peak_mib)
            project.stack.assert_converged()
    yield ["", "pulumi-kuberay", "Plain, then a watch", "Result", "Target"]
    own, peer = seconds.values()
    yield ["Until all are ready", spread(own, "s", 1), spread(peer, "s", 1), *ratio(own, peer, 1.1)]
    own, peer = peaks.values()
    more = verdict(median(own) - median(peer), 150, "MiB more")
    yield ["The program's peak memory", spread(own, "MiB", 0), spread(peer, "MiB", 0), *more]
    # In runs of its own, since it takes a second watch, which the control plane feels.
    lags = [_lag(folder / f"lag-{number}") for number in range(3)]
    yield ["Last pod ready, until `up` returns", spread(lags, "s"), "", *verdict(median(lags), 1, "s")]


@contextmanager
def _declared(folder: Path, *, plain: bool) -> Iterator[Project]:
    """Each on a new control plane, since one that has held a thousand pods is slower for a while."""
    with Sandbox(folder / "sandbox") as box:
        make_room(box, HOSTS)
        project = Project(box, folder / "project", plain=plain)
        project.declare(many_hosts(HOSTS))
        yield project


def _watch_until_ready(project: Project) -> float:
    for pods in project.stack.api.follow(project.stack.path("pods")):
        if len(pods) > HOSTS and all(Pod(pod).ready for pod in reversed(pods.values())):
            break
    return time.perf_counter()


def _lag(folder: Path) -> float:
    with _declared(folder, plain=False) as project, ThreadPoolExecutor(1) as pool:
        returned = pool.submit(lambda: project.stack.up() and time.perf_counter())
        ready = _watch_until_ready(project)
        return float(returned.result()) - ready
