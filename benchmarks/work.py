"""Reading the work on 1,024 hosts with 10,000 actors, and on a tenth of that."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.core import _mebibytes, _milliseconds
from benchmarks.figures import Row, alternating, ratio, spread
from sandbox.simray.ray import RUNNING
from tests.support.fake_ray import FakeRay, pod

FEW, MANY = (102, 1_000), (1_024, 10_000)
HOSTS_IN_A_SLICE, ROUNDS, MOST = 16, 15, 11


class Cluster:
    """Every host has a task, a bundle of its slice's placement group, and its share of the actors."""

    def __init__(self, ray: Any, hosts: int, actors: int) -> None:
        self.ray, self.pods = ray, [pod(f"worker-{number}") for number in range(hosts)]
        self.slices = [self.pods[at : at + HOSTS_IN_A_SLICE] for at in range(0, hosts, HOSTS_IN_A_SLICE)]
        ray.use_token()
        for number, each in enumerate(self.slices):
            job = f"{number:08x}"
            ray.job(job, f"train-{number}")
            ray.placement_group(*(host.name for host in each), job=job)
            for host in each:
                ray.node(host.name, RUNNING, uses=["CPU"])
                ray.task(host.name, job=job)
        for number in range(actors):
            ray.actor(self.pods[number % hosts].name, f"actor-{number}")
        # Encoded beforehand, so that the stand-in's own time and memory stay out of the figures.
        ray.canned = {route: (200, ray.reply_to(route)) for route in ("jobs", *ray.lists)}
        ray.canned["gcs"] = ray.reply_to("gcs")

    def read(self) -> None:
        work = self.ray.read(*self.pods)
        if work.is_cut or not all("actor team/" in work.describe(each) for each in self.slices):
            raise RuntimeError(f"the work was not read whole: {work.unreadable}")

    def requests(self) -> int:
        self.ray.requests.clear()
        self.read()
        return len(self.ray.requests)


def measure(_: Path) -> Iterator[Row]:
    yield ["", *(f"{hosts:,} hosts, {actors:,} actors" for hosts, actors in (FEW, MANY)), "Ratio", "Target"]
    with FakeRay() as small_ray, FakeRay() as large_ray:
        few, many = Cluster(small_ray, *FEW), Cluster(large_ray, *MANY)
        fewer, more = few.requests(), many.requests()
        yield ["Requests", str(fewer), str(more), *ratio([more], [fewer], 1)]
        for quantity, unit, gauge, rounds in (
            ("Time", "ms", _milliseconds, ROUNDS),
            ("Memory", "MiB", _mebibytes, 5),
        ):
            samples: dict[Cluster, list[float]] = {few: [], many: []}
            for cluster in alternating(few, many, rounds):
                samples[cluster].append(gauge(cluster.read))
            small, large = samples.values()
            yield [quantity, spread(small, unit), spread(large, unit), *ratio(large, small, MOST)]
