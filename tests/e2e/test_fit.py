"""Holds the fit function against the real scheduler. FIT_CASES=500 runs more cases."""

import os
from collections import Counter

import pytest

from pulumi_kuberay.nodes import BoundPod, Demand, Inventory, Node, Starts, fit
from sandbox import Sandbox
from tests.e2e.harness import eventually
from tests.support.nodes import random_case

CASES = int(os.environ.get("FIT_CASES", 60))
PODS = "/api/v1/namespaces/default/pods"


def create(api, pods):
    api.create_missing(
        [pod | {"metadata": pod["metadata"] | {"namespace": "default", "uid": None}} for pod in pods]
    )


def is_decided(pod):
    conditions = pod["status"].get("conditions", ())
    return "nodeName" in pod["spec"] or any(each.get("reason") == "Unschedulable" for each in conditions)


@pytest.mark.ci
def test_no_yes_and_no_no_is_wrong(tmp_path):
    cases = [random_case(seed) for seed in range(CASES)]
    with Sandbox(tmp_path) as box:
        api = box.api
        box.stop("kwok")  # The scheduler alone decides here, and no pod needs to start.
        api.create_missing([node for case in cases for node in case.nodes])
        create(api, [pod for case in cases for pod in case.bound])
        nodes = {each["metadata"]["name"]: Node.of(each) for each in api.get("/api/v1/nodes")["items"]}
        bound = {each["metadata"]["name"]: BoundPod.of(each) for each in api.get(PODS)["items"]}
        answers = []
        for case in cases:
            trial = api.request(
                "POST", f"{PODS}?dryRun=All", case.new[0] | {"metadata": without_uid(case.new[0])}
            )
            inventory = Inventory(
                [nodes[each["metadata"]["name"]] for each in case.nodes],
                [bound[each["metadata"]["name"]] for each in case.bound],
                node_pools=[],
                node_claims=[],
            )
            answers.append(fit(Starts(Demand.of(trial, case.hosts), case.slices), inventory))
        create(api, [pod for case in cases for pod in case.new])

        def once_decided():
            pods = api.get(PODS)["items"]
            return pods if all(map(is_decided, pods)) else None

        placed = {
            pod["metadata"]["name"] for pod in eventually(once_decided, 300) if "nodeName" in pod["spec"]
        }

    counts, wrong = Counter(), []
    for seed, (case, answer) in enumerate(zip(cases, answers, strict=True)):
        got_nodes = [pod["metadata"]["name"] in placed for pod in case.new]
        counts[answer.answer] += 1
        counts["cannot tell, and all were placed"] += answer.answer == "cannot tell" and all(got_nodes)
        is_wrong = {"yes": not all(got_nodes), "no": any(got_nodes)}.get(answer.answer)
        # "No node could take a slice" is a claim too.
        if is_wrong or (answer.lacks_nodes and all(got_nodes)):
            wrong.append((seed, answer.answer, answer.why, got_nodes))
    print(dict(counts))
    assert not wrong
    assert all(counts[answer] >= CASES // 15 for answer in ("yes", "no", "cannot tell"))


def without_uid(pod):
    return {key: value for key, value in pod["metadata"].items() if key != "uid"}
