"""Random edits of one cluster through the real flow, in a simulated world where much goes wrong."""

import copy
import random
from collections import Counter

from pulumi_kuberay.kinds.cluster.decide import decide
from pulumi_kuberay.kinds.cluster.kind import ClusterKind
from pulumi_kuberay.kinds.registry import CLUSTER
from pulumi_kuberay.manifest import render
from pulumi_kuberay.manifest.raycluster import group_specs_of
from pulumi_kuberay.manifest.revision import REVISION
from pulumi_kuberay.plan import Policy
from tests.support import edits
from tests.support.engine import Stack
from tests.support.model.cluster import BAD_IMAGES, slices_of
from tests.support.model.invariants import Judge
from tests.support.model.run import Hazards, Run, Witness, play
from tests.support.model.world import World

KINDS = (*edits.KINDS, "env", "env", "image", "scale", "bad image", "multislice", "toleration")
PERMISSIVE = {"PULUMI_KUBERAY_ALLOW": "all", "PULUMI_KUBERAY_WHEN_BUSY": "proceed"}
MULTISLICE = {"kind": "tpu", "model": "v6e", "topology": "2x4", "chips_per_host": 4, "multislice": True}
PACES = (
    *({}, {}, {"max_unavailable": 2}, {"max_unavailable": "50%"}),
    *({"strategy": "recreate"}, {"strategy": "manual"}),
    *({"max_surge": 1}, {"max_surge": 1}, {"max_surge": 2}, {"max_surge": "50%"}),
    {"max_surge": 1, "max_unavailable": 1},
)


def first_config(rng):
    config = edits.first_config(autoscaler=rng.random() < 0.5) | {"platform": "gke"}
    config["worker_groups"][0]["name"] = "workers"  # Also a keyword of `update.allow`.
    store = {"fault_tolerance": {"redis_address": "redis:6379"}} if rng.random() < 0.25 else {}
    if not config["autoscaler"] and rng.random() < 0.4:
        config["queue"] = "team"
    if rng.random() < 0.4:
        config["update"]["drain_seconds"] = 30
    return config | store | {"wait": {"timeout_seconds": 60}}


def edited(config, rng):
    """One or two edits at once, with a new pace and a new guard."""
    config = copy.deepcopy(config)
    for group in config["worker_groups"]:
        if group.get("image", "").startswith(BAD_IMAGES) and rng.random() < 0.8:
            del group["image"]
    for kind in rng.sample(KINDS, rng.choice((1, 1, 2))):
        group = rng.choice(config["worker_groups"])
        if kind == "bad image":
            group["image"] = f"{rng.choice(BAD_IMAGES)}:{rng.randrange(99)}"
        elif kind == "toleration":  # Kueue lets this one through without admitting the cluster again.
            group["tolerations"] = [{"key": f"k{rng.getrandbits(24)}", "operator": "Exists"}]
        elif kind == "multislice":
            group["accelerator"] = MULTISLICE
        else:
            config = edits.edit(
                config, "remove" if kind == "add" and len(config["worker_groups"]) > 3 else kind, rng
            )
    for group in config["worker_groups"]:
        if "accelerator" in group:
            bounds = group.pop("min_replicas", None), group.pop("max_replicas", None)
            group |= {"num_of_hosts": 2, "replicas": max(group.get("replicas", bounds[1]), 2)}
        can_surge = "accelerator" not in group and "queue" not in config
        paces = [pace for pace in PACES if can_surge or "max_surge" not in pace]
        group["update"] = rng.choice(paces) | rng.choice(({}, {}, {}, {"when_busy": "wait"}))
    names = ["head", *(group["name"] for group in config["worker_groups"])]
    some = rng.sample(names, rng.randint(1, len(names)))
    allow = rng.choice(("all",) * 6 + ("workers", "none", some, ["workers"]))
    update = {"allow": allow, "busy_timeout_seconds": 45}
    if when_busy := rng.choice((None, None, "proceed", "proceed", "wait", "refuse")):
        update["when_busy"] = when_busy
    if ("drain_seconds" in config["update"]) != (rng.random() < 0.05):
        update["drain_seconds"] = 30
    return config | {"update": update}


class JudgedKind(ClusterKind):
    def __init__(self, judge):
        self._judge = judge

    def decide(self, *arguments):
        self._judge.decided(decision := super().decide(*arguments))
        return decision


class History:
    """One cluster, and the edits that it goes through."""

    def __init__(self, seed, tally):
        self.rng, self.tally = random.Random(seed), tally
        self.world, self.configs, self.is_at_rest = World(self.rng), [first_config(self.rng)], True
        self.stack = Stack(self.world.servers["east"])

    def begin(self):
        assert Run(self.stack, Hazards(), Witness()).up(CLUSTER, render(self.configs[0], "c")) == "green"
        (self.cluster,) = self.world.all()
        self.counts = {group.name: group.replicas for group in group_specs_of(self.cluster.cr)}

    def up(self, config, rendered, hazards, environ=None):
        cluster = self.cluster
        groups = (f"\n    {group}" for group in config["worker_groups"])
        cluster.say("UP", hazards, environ, config["update"], config["head"], *groups)
        judge = Judge(cluster, self.counts, config, rendered, hazards, is_guarded=not environ)
        run = Run(self.stack, hazards, judge)
        for _ in range(3 if hazards.autoscaler or hazards.eviction or hazards.work else 0):
            run.pass_time()
        if hazards.has_terminating_pods:
            workers = (pod for pod in cluster.pods if pod.group != "head")
            cluster.evict((pod for pod in workers if self.rng.random() < 0.4), seconds=15)
        cluster.say("pods", *(f"{p.name}:{p.state}{'-going' * p.is_terminating}" for p in cluster.pods))

        outcome = run.up(JudgedKind(judge), rendered, environ=environ)
        judge.check(outcome, run.error)
        self.tally[outcome] += 1
        return outcome, judge

    def step(self):
        rng, old = self.rng, self.configs[-1]
        is_revert = len(self.configs) > 1 and rng.random() < (0.05 if self.is_at_rest else 0.3)
        config = self.configs[-2] if is_revert else edited(old, rng)
        self.configs.append(config)
        rendered = render(config, "c")
        if self.is_at_rest and rng.random() < 0.25:
            outcome = self.undisturbed_up(old, config, rendered)
        else:
            outcome, _ = self.up(config, rendered, Hazards.random(rng))
        if outcome != "green" and rng.random() < 0.6:
            outcome, _ = self.up(config, rendered, Hazards(), PERMISSIVE)
        self.is_at_rest = outcome == "green"

    def undisturbed_up(self, old, config, rendered):
        """With nothing else going on, the plan's figures are exact."""
        cluster = self.cluster
        cluster.settle()
        for pod in cluster.pods:
            pod.busy_until = 0
        was = set(cluster.pods)
        is_plain = not any(pod.is_bad for pod in was) and not any(
            pod.revision != group.annotations[REVISION]
            for group in group_specs_of(cluster.cr)
            for pod in cluster.pods_of(group.name)
        )
        outcome, judge = self.up(config, rendered, Hazards())
        if outcome != "green":
            return outcome
        cluster.settle()
        now, changes = set(cluster.pods), judge.decision.plan.changes if judge.decision else ()
        assert len(was - now) == sum(change.stops for change in changes), "stopped as planned"
        assert len(now - was) == sum(change.starts for change in changes), "started as planned"
        sizes = {name: judge.count_of(name) for name in judge.declared}
        assert Counter(pods[0].group for pods in slices_of(now)) == Counter(sizes)
        is_plain &= old["update"].get("drain_seconds") == config["update"].get("drain_seconds")
        is_plain &= not (judge.decision and judge.decision.deactivate)
        if is_plain and all(judge.update_of(name)["strategy"] != "manual" for name in judge.declared):
            triples = [(pod.name, pod.group, pod.index) for pod in was]
            assert {pod.name for pod in was & now} == edits.survivors(old, config, sizes, triples), (
                "survivors"
            )
        observed = CLUSTER.snapshot(cluster.server.api("ml"), "c", rendered.cr)
        again = decide(rendered.cr, None, observed, Policy.of(rendered.spec, {})).plan
        assert (again.cluster, again.changes) == ("same", []), "a second plan"
        return outcome


def test_every_update_keeps_the_promises(monkeypatch):
    tally = play(History, 1 / 2, monkeypatch)
    assert tally["green"] > tally["edits"] / 2, "too few updates came to an end to prove much"
