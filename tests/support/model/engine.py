"""One `pulumi up` on the simulated cluster, in the component's order of calls, and what may befall it."""

from dataclasses import dataclass

from pulumi_kuberay.faults import KubeRayError
from pulumi_kuberay.kinds.cluster.kind import Updater, look
from pulumi_kuberay.manifest.raycluster import worker_specs_of
from pulumi_kuberay.observed.checkpoint import Checkpoint
from pulumi_kuberay.plan import Policy, drift
from pulumi_kuberay.rollout.rolling import next_step
from pulumi_kuberay.update.snapshots import observed_from
from tests.support.model.world import SECONDS_A_STEP, Api, Killed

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

    def __init__(self, cluster, rendered, hazards, environ, judge):
        self._cluster, self._rng, self._hazards, self._judge = cluster, cluster.rng, hazards, judge
        self._declared, self._policy = rendered.cr, Policy.of(rendered.spec, environ)
        self._api, self._calls, self._is_rolling = Api(cluster, self._between_calls), 0, False
        self.error = ""

    def up(self):
        """Returns green, refused (before the write), red (after it) or killed."""
        cluster = self._cluster
        cluster.has_operator = not self._hazards.is_operator_down
        cluster.is_ray_readable = not self._hazards.is_ray_unreadable
        try:
            self._up()
        except Killed:
            return "killed"
        except KubeRayError as error:
            self.error = str(error)
            return "red" if self._is_rolling else "refused"
        finally:
            cluster.has_operator = cluster.is_ray_readable = True
        return "green"

    def _up(self):
        api, cluster = self._api, self._cluster
        observed = look(api, self._declared)
        writes = not (observed and drift.is_in_sync(self._declared, observed))
        is_noted = writes or Checkpoint.of(observed.cr).annotation
        if not is_noted and next_step(observed, self._policy, Checkpoint()).done:
            return
        groups = [*(g.name for g in worker_specs_of(cluster.cr)), *(pod.group for pod in cluster.pods)]
        updater = Updater(api, self._declared, None, self._policy.knowing(groups))

        decision = updater.decide(observed)
        self._judge.decided(decision)
        updater.permit_write(updater.when_idle(decision, self._report))
        self.pass_time()
        if writes:
            decision = updater.when_idle(updater.decide_again(decision), self._report)
            self._judge.decided(decision)
            updater.permit_write(decision)
            updater.prepare(api, decision, self._report)
            if self._hazards.is_write_refused:
                raise KubeRayError("a policy denies the write")
            self._judge.writing()
            cluster.apply(decision.desired)
        self._is_rolling = True
        self._roll_out(
            updater.reconciler(
                api, api.get("rayclusters", "c"), decision, self._report, cluster.now, was_written=writes
            )
        )

    def _roll_out(self, reconciler):
        """The RayCluster and the pods have a watch each, so either may lag behind the other."""
        cluster, crs, pods = self._cluster, [], []
        for _ in range(_MOST_TICKS):
            crs.append(cluster.cr)
            pods.append([pod.read() for pod in cluster.pods])
            for feed in (crs, pods):
                is_late = self._rng.random() < self._hazards.lag
                del feed[: -1 - is_late * LONGEST_LAG_SECONDS // SECONDS_A_STEP]
            step = reconciler.tick(
                observed_from(crs[0], {"pods": pods[0], "services": cluster.services}), cluster.now
            )
            if step and step.done:
                return
            if not (step and step.acts and self._rng.random() < 0.5):
                self.pass_time()
        raise AssertionError("the rollout does not end")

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

    def _report(self, line):
        pass
