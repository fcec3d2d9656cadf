"""Holds one run on the simulated cluster to the promises, judging by the config, the plan and the pods."""

from collections import Counter

from pulumi_kuberay.manifest.drain import TIMEOUT_VARIABLE
from pulumi_kuberay.manifest.raycluster import group_specs_of, worker_specs_of
from pulumi_kuberay.manifest.revision import REVISION
from pulumi_kuberay.observed.checkpoint import Checkpoint, surge_of
from tests.support.model.cluster import BAD_IMAGES, slices_of
from tests.support.model.kueue import FLAVOR
from tests.support.model.run import LONGEST_LAG_SECONDS, Witness


class Judge(Witness):
    """`counts` has each group's own count, as the configs and the autoscaler have set it, over all runs.

    A group is disturbed if the autoscaler or a node drain has changed it since the plan was made. The guard
    still holds for it, but the plan's figures cannot.
    """

    def __init__(self, cluster, counts, config, rendered, hazards, is_guarded):
        self.cluster, self.counts, self.config, self.hazards = cluster, counts, config, hazards
        self.declared = {group.name: group for group in group_specs_of(rendered.cr)}
        self.is_guarded, self.stopped, self.disturbed = is_guarded, set(), set()
        self.decision, self.names, self.evictions = None, set(self.declared), 0
        self.floors, self.ceilings, self.spare = {}, {}, {}

    def update_of(self, group):
        own = next((g.get("update", {}) for g in self.config["worker_groups"] if g["name"] == group), {})
        return {"strategy": "rolling", "when_busy": None, **self.config["update"], **own}

    def count_of(self, group):
        declared = self.declared[group]
        return declared.clamp(self.counts.get(group, declared.replicas))

    def is_stale(self, pod):
        return (
            pod.group not in self.declared or pod.revision != self.declared[pod.group].annotations[REVISION]
        )

    # What the run tells

    def decided(self, decision):
        """Work out the fewest slices of each group that must stay up, and the most that may exist."""
        cluster, self.decision = self.cluster, decision
        self.decided_at, self.disturbed = cluster.now, set()
        self.names |= {g.name for g in worker_specs_of(cluster.cr)} | {pod.group for pod in cluster.pods}
        self.floors, self.ceilings = {}, {}
        doomed = cluster.doomed()
        is_head_stale = any(map(self.is_stale, cluster.pods_of("head")))
        self.follows_head = Checkpoint.of(cluster.cr).workers_follow
        is_full = self.follows_head or (is_head_stale and "fault_tolerance" not in self.config)
        is_full = is_full or (cluster.kueue and (decision.deactivate or cluster.kueue.evicts))
        for name, group in self.declared.items():
            pods, update, count = cluster.pods_of(name), self.update_of(name), self.count_of(name)
            staying = slices_of(pod for pod in pods if pod not in doomed)
            self.spare[name] = len(staying) - count
            old = [g for g in worker_specs_of(cluster.cr) if g.name == name]
            is_reshaped = any(spec.hosts != group.hosts for spec in (*old, *(pod.made_from for pod in pods)))
            if is_full or name == "head" or is_reshaped:
                continue
            extra = sum(c.extra_pods for c in decision.plan.changes if c.group == name) // group.hosts
            live = old[0].replicas if old else 0
            going = len(slices_of(pods)) - len(staying)
            # A slice above the new count may still be terminating as a surge's successor starts.
            surged = count + extra + (max(self.spare[name], 0) if extra else 0)
            self.ceilings[name] = max(len(staying), live, surged) + going
            if update["strategy"] != "recreate" and "MEGASCALE_NUM_SLICES" not in group.env:
                limit = update.get("max_unavailable", 0 if "max_surge" in update else 1)
                limit = max(count // 2, 1) if limit == "50%" else limit
                up = cluster.slices_up(name)
                # What the autoscaler has asked for, and has not got yet, is not missing.
                had = up - surge_of(cluster.cr).get(name, 0) if group.minimum < group.maximum else count
                self.floors[name] = min(up, min(had, count) - limit)

    def writing(self):
        live = {group.name for group in worker_specs_of(self.cluster.cr)}
        for name in self.counts.keys() - live:
            del self.counts[name]
        self.counts |= {name: self.count_of(name) for name in self.declared}

    def autoscaled(self, group, change):
        if change:
            self.counts[group] += change
            self.disturbed.add(group)

    def evicting(self, pod):
        self.disturbed.add(pod.group)
        self.evictions += 1

    def time_passed(self):
        for name in self.ceilings.keys() - self.disturbed:
            assert len(slices_of(self.cluster.pods_of(name))) <= self.ceilings[name], f"{name}: extra pods"

    def on_stop(self, pods):
        cluster = self.cluster
        self.stopped |= pods
        if any(pod.group == "head" for pod in pods) and "fault_tolerance" not in self.config:
            head = next(pod for pod in pods if pod.group == "head")
            joined = {pod for pod in cluster.staying() | pods if pod.head == head.name}
            for pod in joined | {head}:
                self._check_guard(pod, is_busy=cluster.now < pod.busy_until)
        for pod in pods:
            hosts = sum(other.slice == pod.slice for other in cluster.pods)
            if hosts < pod.made_from.hosts and not self.is_stale(pod):
                continue  # The operator deletes a slice that lacks a host, update or not.
            self._check_guard(pod, is_busy=cluster.is_busy(pod) and not self._is_drained(pod))
            self._check_planned(pod)
        for name in {pod.group for pod in pods} & self.floors.keys() - self.disturbed:
            assert cluster.slices_up(name) >= self.floors[name], f"{name}: too many slices are down"

    def _is_drained(self, pod):
        """By default, a task is no reason to refuse if the pod lets it finish."""
        update = self.update_of(pod.group)
        drains = "drain_seconds" in update and TIMEOUT_VARIABLE in pod.made_from.env
        return drains and update["when_busy"] is None and pod.work == "task"

    def _was_running(self, pod, at):
        return pod.running_since is not None and pod.running_since <= at

    def _check_guard(self, pod, is_busy):
        if not (self.is_guarded and self._was_running(pod, self.cluster.now - LONGEST_LAG_SECONDS - 1)):
            return
        allow = self.config["update"]["allow"]
        if isinstance(allow, list):
            is_keyword = "workers" in allow and "workers" not in self.names
            assert pod.group in allow or (is_keyword and pod.group != "head"), f"{pod.name} is protected"
        else:
            assert allow == "all" or (allow == "workers" and pod.group != "head"), f"{pod.name} is protected"
        assert not is_busy or self.update_of(pod.group)["when_busy"] == "proceed", f"{pod.name} is busy"

    def _check_planned(self, pod):
        if pod.group in surge_of(self.decision.desired) and not self.is_stale(pod):
            return  # A failure also takes back the successors that an earlier run had added.
        if self._was_running(pod, self.decided_at) and pod.group not in self.disturbed:
            planned = {each.uid for each in self.decision.stops}
            assert pod.name in planned, f"the plan did not name {pod.name}"

    # What holds afterwards

    def check(self, outcome, error):
        # Kueue has to stop a cluster before the write, and this denial is one that no dry run has shown.
        if outcome == "refused" and not ("a policy denies" in error and self.decision.deactivate):
            assert not self.stopped, "a refused update stopped pods"
        if outcome in ("refused", "red"):
            assert any(excuse in error for excuse in self._excuses()), "red on a sound update"
        if self.hazards.is_operator_down and not (self.decision and self.follows_head):
            self._check_operator_down()
        if outcome == "green":
            self._check_pods()
        if "could not be stopped" in error:
            assert self.is_guarded, "only the guard may keep a surge from being taken back"
        elif outcome in ("green", "red"):
            self._check_counts()

    def _excuses(self):
        hazards, pods = self.hazards, self.cluster.pods
        images = [group.container["image"] for group in self.declared.values()]
        images += (pod.image for pod in pods if self.update_of(pod.group)["strategy"] == "manual")
        if any(image.startswith(BAD_IMAGES) for image in images):
            yield from ("cannot become ready", "no progress")
        if self.is_guarded:
            yield from ("update.allow", "update.when_busy", "update.busy_timeout_seconds")
        if hazards.is_operator_down:
            yield from ("operator", "no progress")
        if self.evictions >= 3:  # Pods that come and go for ever are no progress.
            yield "no progress"
        if hazards.is_write_refused:
            yield "a policy denies"
        if hazards.are_nodes_unreadable:
            yield "we cannot tell whether"
        if hazards.autoscaler:
            yield "the autoscaler withdrew"

    def _check_operator_down(self):
        lost = Counter(
            pods[0].group
            for pods in slices_of(pod for pod in self.stopped if pod.is_terminating)
            if pods[0].group in self.declared and any(self._was_running(p, self.decided_at) for p in pods)
        )
        beyond = sum(max(n - max(self.spare[g], 0), 0) for g, n in lost.items() if g not in self.disturbed)
        assert beyond <= 1, "with the operator down, more than one slice went"

    def _check_pods(self):
        cluster, doomed = self.cluster, self.cluster.doomed()
        assert {pod.group for pod in cluster.pods} <= self.declared.keys(), "orphans"
        if self.decision:
            unsure, staying = {*self.disturbed, *surge_of(self.decision.desired)}, set(cluster.pods) - doomed
            planned = {pod.name for pod in self.decision.stops if pod.group not in unsure}
            assert not planned & {pod.name for pod in staying}, "a pod that the plan named runs on"
        for pod in (pod for pod in cluster.pods if pod not in doomed):
            assert not self.is_stale(pod) or self.update_of(pod.group)["strategy"] == "manual", (
                f"{pod.name} is stale"
            )
            placement = pod.made_from.pod.get("nodeSelector", {})
            assert not cluster.kueue or FLAVOR.items() <= placement.items(), f"{pod.name} lacks its flavor"
            assert pod.head is None or cluster.has_joined(pod), f"{pod.name} belongs to an old head"
        for name, group in self.declared.items():
            if name not in self.disturbed and not self.hazards.lag:
                assert cluster.slices_up(name) >= group.minimum, f"{name} is not ready"
        assert [group.name for group in group_specs_of(cluster.cr) if group.name not in self.declared] == []
        assert not Checkpoint.of(cluster.cr).is_unfinished

    def _check_counts(self):
        assert not surge_of(self.cluster.cr), "the surge is still noted"
        for live in (group for group in worker_specs_of(self.cluster.cr) if group.name in self.declared):
            declared = self.declared[live.name]
            wanted = declared.minimum, self.count_of(live.name), declared.maximum
            assert (live.minimum, live.spec["replicas"], live.maximum) == wanted, f"{live.name}: counts"
