"""Seeded sequences of ordinary steps on the real engine, judged after each step from the pods themselves.

Every running pod that a run stops was in the plan, passed the guard, and had no work on it unless the user
said so. And green means running. `SEQUENCE_STEPS` sets how many steps, and `SEQUENCE_SEED` the first seed.
"""

import json
import os
import random
import re
import time
from collections import Counter

import pytest
import yaml

from tests.e2e.harness import PRELUDE, cluster, end, eventually, group, planned
from tests.e2e.test_ownership import rename_stack

pytestmark = pytest.mark.xdist_group("identity")

STEPS_A_SEED = 10
STEPS, FIRST_SEED = int(os.environ.get("SEQUENCE_STEPS", 20)), int(os.environ.get("SEQUENCE_SEED", 0))
PROGRAM = (
    PRELUDE
    + """
import json
options = json.loads(os.environ["OPTIONS"])
aliases = [Alias(each) for each in options["aliases"]]
opts = ResourceOptions(retain_on_delete=options["retain"], aliases=aliases)
RayCluster(options["resource"], config, opts)
"""
)
FIRST = {
    "name": "blue",
    "resource": "a",
    "aliases": [],
    "retain": False,
    "adopt": False,
    "value": 0,
    "context": "sandbox",
    "identifier": "0",
    "allow": "workers",
    "when_busy": None,
    "is_broken": False,
}
MOVES = (
    *(
        "edit",
        "edit",
        "revert",
        "new name",
        "new name",
        "alias",
        "no alias",
        "retain",
        "adopt",
        "stack rename",
    ),
    *("replaced provider", "context", "second stack", "failed run", "killed run", "refresh"),
)


class Sequence:
    def __init__(self, seed, stack, elsewhere, new_stack, program=PROGRAM):
        self.rng, self.stack, self.new_stack = random.Random(seed), stack, new_stack
        self.servers, self.history, self.tally = {"sandbox": stack, "other": elsewhere}, [FIRST], Counter()
        self.green, self.program = FIRST, program
        # With a path, Pulumi replaces the provider for another context. With KUBECONFIG, it does not.
        self.kubeconfig, self.is_ambient = stack.kubeconfig_with(elsewhere.sandbox), self.rng.random() < 0.5
        self.has_identifier = self.rng.random() < 0.5

    def step(self):
        rng, old = self.rng, self.history[-1]
        move = "revert" if old is not self.green and rng.random() < 0.5 else rng.choice(MOVES)
        new = self.green if move == "revert" and old is not self.green else self._edited(move, old)
        if move == "stack rename":
            rename_stack(self.stack, f"s{len(self.history)}")
        for server in self.servers.values():
            for pod in server.pods():
                server.mark_busy(pod, "actor" if rng.random() < 0.15 else None)
        self.history.append(new)
        outcome = self.run(move, new)
        self.tally[outcome] += 1
        if outcome == "green" and move not in ("second stack", "refresh"):
            self.green = new

    def _edited(self, move, old):
        rng, resource = self.rng, f"r{len(self.history)}"
        changes = {
            "revert": rng.choice(self.history),
            "new name": {"name": "green" if old["name"] == "blue" else "blue"},
            "alias": {"resource": resource, "aliases": [old["resource"]]},
            "no alias": {"resource": resource, "aliases": [], "name": rng.choice(("blue", "green"))},
            "retain": {"retain": not old["retain"]},
            "adopt": {"adopt": not old["adopt"]},
            "replaced provider": {"identifier": str(len(self.history))},
            "context": {"context": "other" if old["context"] == "sandbox" else "sandbox"},
            "failed run": {"is_broken": True},
            "killed run": {"value": len(self.history), "name": rng.choice(("blue", "green", old["name"]))},
            "edit": {"value": len(self.history)},
        }.get(move, {})
        guard = {
            "allow": rng.choice(("none", "workers", "all", "all")),
            "when_busy": rng.choice((None, "proceed")),
        }
        return old | {"is_broken": False} | changes | guard

    def run(self, move, options):
        stack = self.new_stack(name=self.stack.name) if move == "second stack" else self.stack
        self._configure(stack, options)
        before = self._pods()
        process = stack.start("refresh", "--yes", "--skip-preview") if move == "refresh" else stack.start_up()
        if move == "killed run":
            time.sleep(self.rng.uniform(1, 5))
            end(process)
        output = process.communicate(timeout=400)[0]
        print(f"--- {move}: {options}\n{output}")
        assert "Traceback" not in output
        if move == "killed run":
            stack.unlock()
        if move == "second stack":  # It may have made a cluster of its own, which goes with it.
            stack.configure(cluster())
            stack.destroy()
        self._check_stopped(before, output, options)
        if process.returncode == 0 and move not in ("refresh", "second stack"):
            self._check_running(options)
        return "green" if process.returncode == 0 else "killed" if move == "killed run" else "red"

    def _configure(self, stack, options):
        worker = group("g", replicas=2, env={"VALUE": str(options["value"])})
        worker |= {"image": "no-such-image"} if options["is_broken"] else {}
        update = {key: options[key] for key in ("allow", "when_busy") if options[key]}
        keys = {"name": options["name"], "adopt": options["adopt"], "namespace": self.stack.namespace}
        stack.configure(cluster(worker, update=update, **keys))
        document = yaml.safe_load(stack.file.read_text())
        document["config"]["kubernetes:context"] = options["context"]
        document["config"] |= {} if self.is_ambient else {"kubernetes:kubeconfig": self.kubeconfig}
        if self.has_identifier:
            document["config"]["kubernetes:clusterIdentifier"] = options["identifier"] + options["context"]
        stack.file.write_text(yaml.safe_dump(document))
        stack.env |= {"OPTIONS": json.dumps(options), "KUBECONFIG": self.kubeconfig}
        stack.program(self.program)

    def _pods(self):
        """A pod whose RayCluster is being deleted is on its way out."""
        found = {}
        for server in self.servers.values():
            alive = {
                cr["metadata"]["uid"]
                for cr in server.list("rayclusters")
                if "deletionTimestamp" not in cr["metadata"]
            }
            pods = (pod for pod in server.pods() if pod["metadata"]["ownerReferences"][0]["uid"] in alive)
            found |= {pod.uid: pod for pod in pods if pod.ready}
        return found

    def _check_stopped(self, before, output, options):
        stopped = [before[uid] for uid in before.keys() - self._pods().keys()]
        self.tally["pods stopped"] += len(stopped)
        for name, number in Counter(pod.group for pod in stopped).items():
            if "Diagnostics:" in output:
                rows = re.findall(rf"[~-] {name} +(?:restart|remove|scale) +-?(\d+) pods?", output)
                assert number <= sum(map(int, rows)), f"the plan did not have {number} pods of {name}"
            else:  # A CLI that is killed has printed only the plan's headline.
                headline = planned(output)
                assert len(stopped) <= headline["restart"] + headline["stop"], "the plan had fewer pods"
            assert options["allow"] == "all" or (options["allow"], name) == ("workers", "g"), "the guard"
        busy = [pod.name for pod in stopped if "sandbox/busy" in pod["metadata"]["annotations"]]
        assert options["when_busy"] == "proceed" or not busy, "work was lost"

    def _check_running(self, options):
        pods = [
            pod
            for pod in self.servers[options["context"]].pods()
            if pod.labels["ray.io/cluster"] == options["name"]
        ]
        assert sorted(pod.group for pod in pods if pod.ready) == ["g", "g", "head"], "green, and not running"
        assert {pod.env["VALUE"] for pod in pods if pod.group == "g"} == {str(options["value"])}


@pytest.mark.ci
@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + STEPS // STEPS_A_SEED))
def test_no_sequence_of_steps_loses_a_pod(seed, stack, elsewhere, new_stack):
    sequence = Sequence(seed, stack, elsewhere, new_stack)
    assert sequence.run("first", FIRST) == "green"
    eventually(lambda: len(stack.running()) == 3)
    for _ in range(STEPS_A_SEED):
        sequence.step()
    print("TALLY", dict(sequence.tally))
