"""One `pulumi up` on the simulated cluster, and what may befall it."""

import time
from dataclasses import dataclass
from types import SimpleNamespace

from pulumi_kuberay.faults import KubeRayError
from pulumi_kuberay.kinds.cluster import converge
from pulumi_kuberay.kinds.cluster import kind as cluster_kind
from pulumi_kuberay.update import phases
from pulumi_kuberay.update.snapshots import observed_from
from tests.support.engine import Engine
from tests.support.model.world import SECONDS_A_STEP, Killed

LONGEST_LAG_SECONDS = 2 * SECONDS_A_STEP
_MOST_TICKS = 600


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
        )


class Run:
    """`judge` hears of each decision, of the write, and of what others do meanwhile."""

    def __init__(self, stack, rendered, hazards, environ, judge):
        self._stack, self._cluster, self._rng = stack, stack.server, stack.server.rng
        self._rendered, self._hazards, self._environ, self._judge = rendered, hazards, environ, judge
        self._calls, self._is_rolling, self.error = 0, False, ""

    def up(self, monkeypatch):
        """Returns green, refused (before the write), red (after it) or killed."""
        cluster, run = self._cluster, self
        cluster.has_operator = not self._hazards.is_operator_down
        cluster.is_ray_readable = not self._hazards.is_ray_unreadable
        cluster.between_calls = self._between_calls
        clock = SimpleNamespace(monotonic=cluster.monotonic, sleep=self._sleep, thread_time=time.thread_time)
        for module in (phases, cluster_kind, converge):
            monkeypatch.setattr(module, "time", clock)
        monkeypatch.setattr(
            converge, "ClusterWatch", lambda *_: LaggingWatch(self, cluster, self._hazards.lag)
        )

        class JudgedKind(cluster_kind.ClusterKind):
            def decide(self, *arguments):
                run._judge.decided(decision := super().decide(*arguments))
                return decision

        class SlowEngine(Engine):
            def companions(self, companions, *, are_approved):
                if are_approved and cluster.cr and not run._is_rolling:
                    run.pass_time()

            def write(self, write, review, hook):
                metadata = super().write(write, review, lambda uid: run._before_write(hook, uid))
                run._is_rolling = True
                return metadata

        try:
            self._stack.up(JudgedKind(), self._rendered, environ=self._environ, engine=SlowEngine)
        except Killed:
            return "killed"
        except KubeRayError as error:
            self.error = str(error)
            return "red" if self._is_rolling else "refused"
        finally:
            cluster.has_operator = cluster.is_ray_readable = True
            cluster.between_calls = lambda: None
        return "green"

    def _before_write(self, hook, uid):
        hook(uid)
        if self._hazards.is_write_refused:
            raise KubeRayError("a policy denies the write")
        self._judge.writing()

    def _sleep(self, seconds):
        if seconds >= 1:
            self.pass_time()

    def pass_time(self):
        cluster, hazards, chance = self._cluster, self._hazards, self._rng.random
        cluster.sleep()
        if not cluster.cr:
            return
        if chance() < hazards.autoscaler:
            self._judge.autoscaled(*cluster.autoscale())
        if chance() < hazards.eviction and (workers := [p for p in cluster.pods if p.group != "head"]):
            self._judge.evicting(pod := self._rng.choice(workers))
            cluster.evict([pod])
        if chance() < hazards.work:
            cluster.start_work(self._rng.choice((10, 20, 100)))
        self._judge.time_passed()

    def _between_calls(self):
        """Nothing but a kill comes between the last decision and the write, which no product could see."""
        if self._calls == self._hazards.kill_at_call:
            raise Killed
        self._calls += 1
        if self._is_rolling and self._rng.random() < self._hazards.autoscaler / 4:
            self._judge.autoscaled(*self._cluster.autoscale())
        if self._is_rolling and self._cluster.has_operator and self._rng.random() < 0.1:
            self._cluster.reconcile()


class LaggingWatch:
    """The RayCluster and the pods have an informer each, so either may lag behind the other."""

    outage = None

    def __init__(self, run, cluster, lag):
        self._run, self._cluster, self._lag = run, cluster, lag
        self._crs, self._pods, self._ticks = [], [], 0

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
        for feed in (self._crs, self._pods):
            is_late = cluster.rng.random() < self._lag
            del feed[: -1 - is_late * LONGEST_LAG_SECONDS // SECONDS_A_STEP]
        return True

    def snapshot(self):
        return observed_from(self._crs[0], {"pods": self._pods[0], "services": self._cluster.services})
