"""The component's own API reads (get, list and watch), from the API server's audit log."""

import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.figures import Row
from benchmarks.projects import HOSTS_IN_A_SLICE, Project, make_room, many_hosts
from pulumi_kuberay.k8s.client import USER_AGENT
from sandbox import Sandbox
from tests.e2e.harness import NEW_IMAGE, end, eventually

FEW, MANY, QUIET_SECONDS = 64, 1024, 30
STUCK_IMAGE = "example.com/never-ready:1"


def measure(folder: Path) -> Iterator[Row]:
    few, many = (_reads(folder / str(hosts), hosts) for hosts in (FEW, MANY))
    yield ["", f"{FEW} hosts", f"{MANY:,} hosts", "Target"]
    for phase in ("Create and wait", "Roll every slice"):
        each = few[phase] / FEW * HOSTS_IN_A_SLICE, many[phase] / MANY * HOSTS_IN_A_SLICE
        cells = (
            f"{reads[phase]}, or {share:.2f} a slice" for reads, share in zip((few, many), each, strict=True)
        )
        yield [phase, *cells, f"no more a slice: {'met' if each[1] <= each[0] else 'missed'}"]
    idle = few["idle"], many["idle"]
    yield [
        f"Wait {QUIET_SECONDS} s while nothing changes",
        *map(str, idle),
        f"0: {'missed' if any(idle) else 'met'}",
    ]


def _reads(folder: Path, hosts: int) -> dict[str, int]:
    with Sandbox(folder / "sandbox", audit=True) as box:
        make_room(box, hosts)
        stack = Project(box, folder / "project", plain=False).stack

        def during(work: Callable[[], object]) -> int:
            before = _count(box)
            work()
            return _count(box) - before

        reads = {
            "Create and wait": during(lambda: stack.up(many_hosts(hosts))),
            "Roll every slice": during(lambda: stack.up(many_hosts(hosts, image=NEW_IMAGE))),
        }
        stuck = stack.start_up(many_hosts(hosts, image=STUCK_IMAGE))
        eventually(lambda: sum(pod.image == STUCK_IMAGE for pod in stack.pods()) == HOSTS_IN_A_SLICE)
        reads["idle"] = during(lambda: time.sleep(QUIET_SECONDS))
        if stuck.poll() is not None:
            raise RuntimeError(f"`up` was to be waiting, and has ended:\n{stuck.stdout.read()}")
        end(stuck)
        return reads


def _count(box: Sandbox) -> int:
    with box.audit_log.open() as log:
        events = [json.loads(line) for line in log if f'"userAgent":"{USER_AGENT}"' in line]
    return len({event["auditID"] for event in events if event["verb"] in ("get", "list", "watch")})
