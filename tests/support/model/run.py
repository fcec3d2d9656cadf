"""Runs of `pulumi up` in the simulated world, and what may befall them.

`MODEL_EDITS` sets the number of edits and moves, which the model tests share. A failure names its seed and
tells what happened; `MODEL_SEED` starts there.
"""

import os
import sys
from collections import Counter
from dataclasses import dataclass
from types import SimpleNamespace

from pulumi_kuberay.faults import KubeRayError
from pulumi_kuberay.kinds.job.converge import JobWatch
from pulumi_kuberay.kinds.service import converge as service_converge
from pulumi_kuberay.ray import work
from pulumi_kuberay.update.snapshots import observed_from
from tests.support.engine import Engine
from tests.support.model.world import SECONDS_A_STEP

EDITS, FIRST_SEED = int(os.environ.get("MODEL_EDITS", 480)), int(os.environ.get("MODEL_SEED", 0))
EDITS_A_HISTORY = 10
LONGEST_LAG_SECONDS = 2 * SECONDS_A_STEP
_MOST_TICKS = 600


class Killed(BaseException):
    """The update's process has ended, and none of its handlers runs."""


def play(new_history, share, monkeypatch):
    """Play a share of the edits, in one history for each seed. Returns how the runs ended."""
    simulate(monkeypatch)
    tally = Counter()
    for seed in range(FIRST_SEED, FIRST_SEED + max(round(EDITS * share / EDITS_A_HISTORY), 1)):
        history = new_history(seed, tally)
        try:
            history.begin()
            for _ in range(EDITS_A_HISTORY):
                tally["edits"] += 1
                history.step()
        except Exception as error:
            error.add_note(f"MODEL_SEED={seed}:\n{history.world.story()}")
            raise
    print(dict(tally))
    return tally


def simulate(monkeypatch):
    """Give the flow the time, the watches and the Ray of the run that is under way, no log and no threads."""
    stand_ins = {
        "time": SimpleNamespace(
            monotonic=lambda: Run.current.world.now,
            sleep=lambda seconds: seconds and Run.current.pass_time(),
            thread_time=lambda: 0,
        ),
        "ClusterWatch": lambda api, cr: LaggingWatch(Run.current, _cluster(api, cr)),
        "for_each": lambda items, act: [act(item) for item in items],
    }
    for name, module in list(sys.modules.items()):
        if name.startswith(("pulumi_kuberay.update.", "pulumi_kuberay.kinds.")):
            for attribute in stand_ins.keys() & vars(module).keys():
                monkeypatch.setattr(module, attribute, stand_ins[attribute])

    def read_applications(api, observed):
        cluster = _cluster(api, observed.cr)
        if not cluster.world.is_ray_readable:
            raise KubeRayError("the head does not answer")
        return cluster.owner.applications(cluster)

    monkeypatch.setattr(JobWatch, "_log_of", lambda *_, **__: None)
    monkeypatch.setattr(service_converge, "read_applications", read_applications)
    monkeypatch.setattr(
        work.WorkReader, "read", lambda _, api, observed: _work_on(_cluster(api, observed.cr))
    )


def _cluster(api, cr):
    return api.stored("rayclusters", cr["metadata"]["name"])


def _work_on(cluster):
    return cluster.work() if cluster else work.Work()


@dataclass(frozen=True)
class Hazards:
    """The numbers are chances for each step of time."""

    autoscaler: float = 0
    eviction: float = 0
    work: float = 0
    lag: float = 0
    kill_at_call: int | None = None
    is_write_refused: bool = False
    is_operator_down: bool = False
    is_ray_unreadable: bool = False
    has_terminating_pods: bool = False
    are_nodes_unreadable: bool = False

    @classmethod
    def random(cls, rng):
        def sometimes(chance, value=True):
            return value if rng.random() < chance else type(value)()

        return cls(
            autoscaler=sometimes(0.4, 0.2),
            eviction=sometimes(0.15, 0.1),
            work=sometimes(0.4, 0.25),
            lag=sometimes(0.5, 0.4),
            kill_at_call=int(rng.expovariate(1 / 16)) if sometimes(0.35) else None,
            is_write_refused=sometimes(0.04),
            is_operator_down=sometimes(0.08),
            is_ray_unreadable=sometimes(0.04),
            has_terminating_pods=sometimes(0.25),
            are_nodes_unreadable=sometimes(0.3),
        )


class Witness:
    """What a run tells its judge."""

    def _ignore(self, *_):
        pass

    on_stop = on_create = writing = autoscaled = evicting = time_passed = _ignore


class Run:
    """`judge` hears of the write, of each pod that stops, and of what others do meanwhile."""

    current = None

    def __init__(self, stack, hazards, judge):
        self.stack, self.world, self.hazards, self._judge = stack, stack.server.world, hazards, judge
        self._calls, self._steps, self._is_rolling, self.error = 0, 0, False, ""

    def up(self, *arguments, **options):
        """Returns green, refused (before the write), red (after it) or killed."""
        world, hazards = self.world, self.hazards
        Run.current = run = self
        world.has_operator, world.is_ray_readable = (
            not hazards.is_operator_down,
            not hazards.is_ray_unreadable,
        )
        world.are_nodes_readable = not hazards.are_nodes_unreadable
        world.between_calls, world.on_stop = self._between_calls, self._judge.on_stop
        world.on_create = self._judge.on_create

        class SlowEngine(Engine):
            def companions(self, companions):
                if self.stack.console.plan and not run._is_rolling:
                    run.pass_time()

            def write(self, write, review, hook):
                metadata = super().write(write, review, lambda uid: run._before_write(hook, uid))
                run._is_rolling = True
                return metadata

        try:
            self.stack.up(*arguments, **options, engine=SlowEngine)
            outcome = "green"
        except Killed:
            outcome = "killed"
        except KubeRayError as error:
            outcome, self.error = "red" if self._is_rolling else "refused", str(error)
        world.say(outcome, self.error)
        if outcome != "refused" and self.stack.console.plan:
            world.reconcile()  # The run also answers for what the operator makes of its last write.
        world.rest()
        return outcome

    def _before_write(self, hook, uid):
        hook(uid)
        if self.hazards.is_write_refused:
            raise KubeRayError("a policy denies the write")
        self._judge.writing()

    def pass_time(self):
        hazards, rng = self.hazards, self.world.rng
        self._steps += 1
        assert self._steps < _MOST_TICKS, "the run does not end"
        self.world.step()
        for cluster in self._clusters():
            if rng.random() < hazards.autoscaler:
                self._judge.autoscaled(*cluster.autoscale())
            if rng.random() < hazards.eviction and (
                workers := [p for p in cluster.pods if p.group != "head"]
            ):
                self._judge.evicting(pod := rng.choice(workers))
                cluster.evict([pod])
            if rng.random() < hazards.work and (cluster.owner is None or cluster.owner.is_open_to_others):
                cluster.start_work(rng.choice((10, 20, 100)))
        self._judge.time_passed()

    def _between_calls(self):
        """Nothing but a kill comes between the last decision and the write, which no product could see."""
        if self._calls == self.hazards.kill_at_call:
            raise Killed
        self._calls += 1
        if self._is_rolling and self.world.rng.random() < self.hazards.autoscaler / 4:
            for cluster in self._clusters():
                self._judge.autoscaled(*cluster.autoscale())
        if self._is_rolling and self.world.rng.random() < 0.1:
            self.world.reconcile()

    def _clusters(self):
        return [cluster for cluster in self.world.all("RayCluster") if cluster.pods]


class LaggingWatch:
    """The RayCluster, its pods and its Workloads have an informer each, so any may lag behind the others."""

    outage = None

    def __init__(self, run, cluster):
        self._run, self._cluster, self._lag = run, cluster, run.hazards.lag
        self._crs, self._pods, self._workloads, self._ticks = [], [], [], 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def wait(self, seconds):
        cluster, self._ticks = self._cluster, self._ticks + 1
        assert self._ticks < _MOST_TICKS, "the rollout does not end"
        if self._crs and not (seconds <= 0.01 and cluster.rng.random() < 0.5):
            self._run.pass_time()
        self._crs.append(cluster.cr)
        self._pods.append([pod.read() for pod in cluster.pods])
        self._workloads.append([cluster.kueue.workload] if cluster.kueue and cluster.kueue.workload else [])
        for feed in (self._crs, self._pods, self._workloads):
            is_late = cluster.rng.random() < self._lag
            del feed[: -1 - is_late * LONGEST_LAG_SECONDS // SECONDS_A_STEP]
        return True

    def snapshot(self):
        found = {"pods": self._pods[0], "workloads": self._workloads[0], "services": self._cluster.services}
        return observed_from(self._crs[0], found)
