"""A seeded sequence of edits on the real operator."""

import random

import pytest

from tests.e2e.harness import planned
from tests.support import edits


def autoscale(stack, config, rng):
    """Move one elastic group, naming the slices that go, as the autoscaler does."""
    elastic = [group for group in config["worker_groups"] if "replicas" not in group]
    for group in rng.sample(elastic, min(len(elastic), 1)):
        name, replicas = group["name"], rng.randint(group["min_replicas"], group["max_replicas"])
        slices = sorted({pod.index for pod in stack.pods(name)})
        going = rng.sample(slices, max(len(slices) - replicas, 0))
        stack.autoscale(name, replicas, delete=[pod.name for pod in stack.pods(name) if pod.index in going])
        stack.await_pods(name, replicas * group["num_of_hosts"])


@pytest.mark.parametrize(("autoscaler", "number"), [(True, 27), (False, 18)], ids=["autoscaled", "fixed"])
def test_every_edit_does_what_it_must_what_it_planned_and_no_more(stack, autoscaler, number):
    rng = random.Random(number)
    kinds = rng.sample(edits.KINDS * (number // len(edits.KINDS)), number)
    config = edits.first_config(autoscaler) | {"wait": {"timeout_seconds": 60}}
    stack.up(config)
    for kind in kinds:
        autoscale(stack, config, rng)
        old, config = config, edits.edit(config, kind, rng)
        before = [(pod.uid, pod.group, None if pod.group == "head" else pod.index) for pod in stack.pods()]
        counts = edits.expected_counts(config, {name: g["replicas"] for name, g in stack.groups().items()})

        plan = planned(stack.up(config))

        stack.assert_converged()
        assert {name: group["replicas"] for name, group in stack.groups().items()} == counts
        was, now = {uid for uid, *_ in before}, stack.uids()
        assert was & now == edits.survivors(old, config, counts, before), kind
        assert (len(was - now), len(now - was)) == (
            plan["restart"] + plan["stop"],
            plan["restart"] + plan["start"],
        ), kind
        stack.assert_settled()
