"""`validate` on a usual stack file and on ten times as much, when it is right and when it is wrong."""

import contextlib
import io
from collections.abc import Iterator
from pathlib import Path

from benchmarks.core import Work, growth
from benchmarks.figures import Row
from benchmarks.projects import many_groups
from pulumi_kuberay.cli import main
from pulumi_kuberay.files import dump
from pulumi_kuberay.objects import Json

USUAL, ROUNDS = 10, 5


def measure(folder: Path) -> Iterator[Row]:
    yield ["", "A usual file", "Ten times", "Ratio", "Target"]
    usual, large = (
        {name: _validation(folder / f"{size}-{name}.yaml", *case) for name, case in _cases(size).items()}
        for size in (USUAL, 10 * USUAL)
    )
    yield from growth(usual, large, ROUNDS)


def _cases(size: int) -> dict[str, tuple[Json, int]]:
    """Each config, and the exit status that it must get."""
    base, numbers = many_groups(size), range(10 * size)
    edits = {group["name"]: {"env": {"RUN": "7"}} for group in base["worker_groups"]}
    volumes = {"volumes": [{"name": f"v{number}", "emptyDir": {}} for number in numbers]}
    unknown = {f"key{number}": 1 for number in numbers[:-10]}
    job = {"on_cluster": "c", "entrypoint": "curl -u $USER example.com/?a=b; " * len(numbers)}
    return {
        "Groups in two layers": ({"base": base, "cluster": {"extends": "base", "worker_groups": edits}}, 0),
        "A list in two layers": (
            {"base": many_groups(1) | volumes, "cluster": {"extends": "base"} | volumes},
            0,
        ),
        "A long command": ({"job": job}, 0),
        "Unknown keys": ({"cluster": many_groups(1) | unknown}, 1),
        "A list of wrong items": ({"cluster": many_groups(1) | {"tolerations": list(numbers)}}, 1),
    }


def _validation(file: Path, config: Json, expected: int) -> Work:
    file.write_text(dump({"config": config}))

    def work() -> None:
        with contextlib.redirect_stderr(io.StringIO()) as printed:
            if main(["validate", str(file)]) != expected:
                raise RuntimeError(f"{file.name} did not exit with {expected}: {printed.getvalue()}")

    work()  # The models are built on first use.
    return work
