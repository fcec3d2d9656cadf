"""Validate, render and plan, at 20 groups and at 200."""

import gc
import time
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.figures import Row, alternating, ratio, spread
from benchmarks.projects import many_groups
from pulumi_kuberay import ClusterSpec
from pulumi_kuberay.kinds.cluster.offline import plan_between
from pulumi_kuberay.manifest import render
from pulumi_kuberay.plan import describe

FEW, MANY, ROUNDS, MOST = 20, 200, 15, 11
Work = Callable[[], object]


def measure(_: Path) -> Iterator[Row]:
    yield ["", f"{FEW} groups", f"{MANY} groups", "Ratio", "Target"]
    yield from growth(_stages(FEW), _stages(MANY), ROUNDS)


def growth(few: dict[str, Work], many: dict[str, Work], rounds: int) -> Iterator[Row]:
    """The time and the memory of each stage, at one size and at ten times that."""
    for stage in few:
        for quantity, unit, gauge in (("time", "ms", _milliseconds), ("memory", "MiB", _mebibytes)):
            samples: dict[Work, list[float]] = {few[stage]: [], many[stage]: []}
            for work in alternating(few[stage], many[stage], rounds if quantity == "time" else 1):
                samples[work].append(gauge(work))
            small, large = samples.values()
            yield [
                f"{stage}, {quantity}",
                spread(small, unit),
                spread(large, unit),
                *ratio(large, small, MOST),
            ]


def _stages(groups: int) -> dict[str, Work]:
    config = many_groups(groups)
    spec = ClusterSpec.model_validate(config)
    old, new = render(spec, "c"), render(many_groups(groups, restart_token="new"), "c")
    return {
        "Validate": lambda: ClusterSpec.model_validate(config),
        "Render": lambda: render(spec, "c"),
        "Plan": lambda: describe(plan_between(old, new, {})),
    }


def _milliseconds(work: Work) -> float:
    gc.collect()
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


def _mebibytes(work: Work) -> float:
    gc.collect()
    tracemalloc.start()
    work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 2**20
