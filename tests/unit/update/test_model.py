"""Random edits through the real flow, on a simulated cluster where much goes wrong.

`MODEL_EDITS` sets their number. A failure names its seed and prints what happened; `MODEL_SEED` starts there.
"""

import copy
import os
import random
from collections import Counter

from pulumi_kuberay.kinds.cluster.decide import decide
from pulumi_kuberay.kinds.registry import CLUSTER
from pulumi_kuberay.manifest import render
from pulumi_kuberay.manifest.raycluster import group_specs_of
from pulumi_kuberay.manifest.revision import REVISION
from pulumi_kuberay.plan import Policy
from pulumi_kuberay.ray import work as ray
from pulumi_kuberay.update import flow, preflight
from pulumi_kuberay.update import writes as writing
from tests.support import edits
from tests.support.engine import Stack
from tests.support.model.invariants import Judge
from tests.support.model.run import Hazards, Run
from tests.support.model.world import HANGING_IMAGE, MISSING_IMAGE, Cluster, slices_of

EDITS, FIRST_SEED = int(os.environ.get("MODEL_EDITS", 300)), int(os.environ.get("MODEL_SEED", 0))
EDITS_A_CLUSTER = 10
KINDS = (*edits.KINDS, "env", "env", "image", "scale", "bad image", "multislice", "revert")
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
    return config | store | {"wait": {"timeout_seconds": 60}}


def edited(config, rng):
    """One or two edits at once, with a new pace and a new guard."""
    config = copy.deepcopy(config)
    for group in config["worker_groups"]:
        if group.get("image", "").startswith((MISSING_IMAGE, HANGING_IMAGE)) and rng.random() < 0.8:
            del group["image"]
    for kind in rng.sample(KINDS[:-1], rng.choice((1, 1, 2))):
        group = rng.choice(config["worker_groups"])
        if kind == "bad image":
            group["image"] = f"{rng.choice((MISSING_IMAGE, HANGING_IMAGE))}:{rng.randrange(99)}"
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
        paces = [pace for pace in PACES if not ("accelerator" in group and "max_surge" in pace)]
        group["update"] = rng.choice(paces) | rng.choice(({}, {}, {}, {"when_busy": "wait"}))
    names = ["head", *(group["name"] for group in config["worker_groups"])]
    some = rng.sample(names, rng.randint(1, len(names)))
    allow = rng.choice(("all",) * 6 + ("workers", "none", some, ["workers"]))
    when_busy = rng.choice(("proceed", "proceed", "wait", "refuse"))
    return config | {"update": {"allow": allow, "when_busy": when_busy, "busy_timeout_seconds": 45}}


class History:
    """One cluster, and the edits that it goes through."""

    def __init__(self, seed, tally, monkeypatch):
        self.rng, self.tally = random.Random(seed), tally
        self.cluster, self.counts = Cluster(self.rng), {}
        self.stack, self.monkeypatch = Stack(self.cluster), monkeypatch
        self.configs, self.is_at_rest = [first_config(self.rng)], False

    def up(self, config, rendered, hazards, environ=None):
        cluster = self.cluster
        groups = (f"\n    {group}" for group in config["worker_groups"])
        cluster.say("UP", hazards, environ, config["update"], config["head"], *groups)
        judge = Judge(cluster, self.counts, config, rendered, hazards, is_guarded=not environ)
        run = Run(self.stack, rendered, hazards, environ or {}, judge)
        for _ in range(3 if hazards.autoscaler or hazards.eviction or hazards.work else 0):
            run.pass_time()
        if hazards.has_terminating_pods:
            workers = (pod for pod in cluster.pods if pod.group != "head")
            cluster.evict((pod for pod in workers if self.rng.random() < 0.4), seconds=15)
        cluster.say("pods", *(f"{p.name}:{p.state}{'-going' * p.is_terminating}" for p in cluster.pods))

        cluster.on_stop = judge.on_stop
        outcome = run.up(self.monkeypatch)
        cluster.say(outcome, run.error)
        if outcome != "refused" and judge.decision and not hazards.is_operator_down:
            cluster.reconcile()  # The run also answers for what the operator makes of its last write.
        cluster.on_stop = lambda pods: None
        judge.check(outcome, run.error)
        self.tally[outcome] += 1
        return outcome, judge

    def edit(self):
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
        if is_plain and all(judge.update_of(name)["strategy"] != "manual" for name in judge.declared):
            triples = [(pod.name, pod.group, pod.index) for pod in was]
            assert {pod.name for pod in was & now} == edits.survivors(old, config, sizes, triples), (
                "survivors"
            )
        observed = CLUSTER.snapshot(cluster.api("ml"), "c", rendered.cr)
        again = decide(rendered.cr, None, observed, Policy.of(rendered.spec, {})).plan
        assert (again.cluster, again.changes) == ("same", []), "a second plan"
        return outcome


def play(seed, tally, monkeypatch):
    history = History(seed, tally, monkeypatch)
    monkeypatch.setattr(ray, "read_work", lambda api, observed, **_: api.cluster.work())
    for module in (writing, preflight, flow):
        monkeypatch.setattr(module, "for_each", lambda items, act: [act(item) for item in items])
    try:
        history.up(history.configs[0], render(history.configs[0], "c"), Hazards())
        for _ in range(EDITS_A_CLUSTER):
            tally["edits"] += 1
            history.edit()
    except Exception as error:
        story = "\n".join(" ".join(map(str, line)) for line in history.cluster.log)
        error.add_note(f"MODEL_SEED={seed}, at edit {tally['edits']} of this run:\n{story}")
        raise


def test_every_update_keeps_the_promises(monkeypatch):
    tally = Counter()
    for seed in range(FIRST_SEED, FIRST_SEED + EDITS // EDITS_A_CLUSTER):
        play(seed, tally, monkeypatch)
    print(dict(tally))
    assert tally["green"] > tally["edits"] / 2, "too few updates came to an end to prove much"
