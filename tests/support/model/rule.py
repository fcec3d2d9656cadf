"""Holds one run of any kind to the rule, judging by the program, the plan that was shown and the pods.

Every running pod that a run stops, by our hand or by Pulumi's, was in the plan, passed the guard, and had no
work on it unless the user said so. A job never runs twice unasked, and a service is never down unasked.
"""

from collections import Counter

from pulumi_kuberay.manifest.drain import TIMEOUT_VARIABLE
from pulumi_kuberay.objects import uid_of
from tests.support.model.run import Witness


def held_by(stack):
    """The uids of the objects that a stack's state has."""
    return {uid_of(stack.state[urn]) for urn in stack.held}


class Rule(Witness):
    """`jobs` has the RayJobs that this stack has made or taken back, each with what it was asked to run."""

    def __init__(self, stack, other_stack, program, jobs):
        self.stack, self.world, self.program, self.jobs = stack, stack.server.world, program, jobs
        self.foreign = held_by(other_stack) - held_by(stack)
        self.running = {pod for pod in self.world.staying() if pod.running_since is not None}
        self.serving = [each for each in self.world.all("RayService") if each.is_up]
        self.provider = stack.provider
        self.stopped, self.has_met_work = set(), False
        self.time_passed()

    @property
    def is_provider_replaced(self):
        return self.stack.provider is not self.provider

    def on_create(self, stored):
        if stored.kind != "RayJob":
            return
        stored.asked = self.program.job
        last = self.jobs[-1] if self.jobs else None
        assert not (last and last.starts and last.asked == stored.asked), "the job runs twice"
        self.jobs.append(stored)

    def time_passed(self):
        pods = (pod for cluster in self.world.all("RayCluster") for pod in cluster.pods)
        self.has_met_work |= any(self.world.now < pod.busy_until for pod in pods)
        assert all(job.starts <= 1 for job in self.jobs), "the job has started over"

    def on_stop(self, pods):
        self.stopped |= pods
        plan, with_head = self.stack.console.plan, any(pod.group == "head" for pod in pods)
        for pod in (pod for pod in pods if pod.running_since is not None):
            top = pod.cluster.owner or pod.cluster
            assert top.uid not in self.foreign, f"{pod.name} is another stack's"
            assert self.program.allow in self._permissions(pod, top), f"{pod.name} is protected"
            is_busy = self.world.now < pod.busy_until and (pod.group == "head" or pod.cluster.is_busy(pod))
            is_drained = not with_head and self._is_drained(pod)
            assert not is_busy or is_drained or self.program.when_busy == "proceed", f"{pod.name} is busy"
        planned = Counter()
        for change in plan.changes if plan else ():
            planned[change.group] += change.stops
        stopped = Counter(pod.group for pod in self.stopped & self.running if not self._is_uncounted(pod))
        assert stopped <= planned, f"{stopped} stopped, and the plan had {planned}"

    def _permissions(self, pod, top):
        """The values of `update.allow` that permit it."""
        if top.kind == "RayJob":
            needs_all = top.stage == "Running"
        elif top.kind == "RayService":
            needs_all = not (top.is_up and top in top.server.objects.values())
        else:
            needs_all = pod.group == "head"
        return ("all",) if needs_all else ("all", "workers")

    def _is_drained(self, pod):
        drains = self.program.drains and TIMEOUT_VARIABLE in pod.made_from.env
        return drains and self.program.when_busy is None and pod.work == "task"

    def _is_uncounted(self, pod):
        """Of a job on the former provider's server, the plan can only say that it may be running."""
        owner = pod.cluster.owner
        if not (owner and self.stack.console.plan):
            return False
        return owner.kind == "RayJob" and owner.server is not self.stack.server

    def check(self, outcome):
        self.time_passed()
        for service in self.serving:
            if not (service.is_up and service in self.world.all()):
                assert self.program.allow == "all", f"{service} is down"
        if outcome == "green":
            lost = self.running - self.world.staying() - self.stopped
            unexplained = [pod for pod in lost if not getattr(pod.cluster.owner, "has_ended", False)]
            assert not unexplained, "pods went that the run did not mean to stop"
