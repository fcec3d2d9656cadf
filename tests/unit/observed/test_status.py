"""What `status` and a progress line say of a rollout."""

import json
from copy import deepcopy
from dataclasses import replace

import pytest

from pulumi_kuberay.manifest import kueue, render
from pulumi_kuberay.manifest.raycluster import worker_specs_of
from pulumi_kuberay.observed.checkpoint import CHECKPOINT, Checkpoint
from pulumi_kuberay.observed.pods import NotReady
from pulumi_kuberay.observed.snapshot import Snapshot
from pulumi_kuberay.observed.status import status_of
from pulumi_kuberay.plan import Policy, drift
from pulumi_kuberay.rollout.diagnosis import progress
from pulumi_kuberay.rollout.rolling import next_step
from tests.support.configs import one

RENDERED = render(one(replicas=2), "c")
NO_ROOM, NO_IMAGE = NotReady("unschedulable: no room"), NotReady("cannot pull the image", terminal=True)


def rollout(successor=None, failure=""):
    """A group of two pods, of which one is stale and running."""
    cr = deepcopy(RENDERED.cr)
    if failure:
        cr["metadata"]["annotations"][CHECKPOINT] = Checkpoint(failure=failure).annotation
    head, new, old = Snapshot.assumed(cr).pods
    new = replace(new, ready=False, running=False, not_ready=successor) if successor else new
    return Snapshot(cr, [head, new, replace(old, revision="old")])


def lines(observed):
    text = str(status_of(observed, edited=drift.edited_by_hand(observed.cr)))
    return [" ".join(line.split()) for line in text.splitlines()]


@pytest.mark.parametrize(
    ("observed", "headline"),
    [
        (rollout(), "stale: 1 old slice of g, and no replacement has begun"),
        (rollout(NO_ROOM), "updating: 1 old slice of g to go; g: unschedulable: no room"),
        (rollout(NO_IMAGE), "failed: g: cannot pull the image"),
        (
            rollout(NO_ROOM, "no progress"),
            "failed: the last update gave up: no progress; g: unschedulable: no room",
        ),
    ],
)
def test_the_headline_tells_how_a_rollout_stands(observed, headline):
    assert lines(observed)[0] == f"train: {headline}"


def test_a_failure_that_has_healed_is_not_shown():
    assert lines(Snapshot.assumed(rollout(failure="no progress").cr))[0] == "train: ready"


def test_workers_that_crash_for_lack_of_a_head_have_not_failed():
    observed = rollout(NotReady("crash loop", terminal=True))
    head = replace(observed.pods[0], ready=False, not_ready=NO_ROOM)
    assert status_of(observed.with_pods([head])).state == "updating"


def test_a_stale_pod_that_runs_is_counted():
    assert "g 2 CPU, 8Gi 1/2 1/2 - 1 pending, 1 stale" in lines(rollout(NO_IMAGE))


def with_image_edited(cr):
    cr = deepcopy(cr)
    worker_specs_of(cr)[0].container["image"] = "by-hand"
    return cr


def test_a_template_that_was_edited_by_hand_is_named():
    headline = lines(Snapshot.assumed(with_image_edited(RENDERED.cr)))[0]
    assert headline == "train: edited: the template of g was changed by hand; `pulumi up` undoes that"


def test_what_a_webhook_changed_is_no_edit():
    live = with_image_edited(RENDERED.cr)
    live["metadata"]["annotations"][drift.ADMITTED] = json.dumps(drift.altered(live, RENDERED.cr))
    assert drift.edited_by_hand(live) == []


def test_what_kueue_injected_is_no_edit():
    live = kueue.with_injected(render(one({"queue": "q"}), "c").cr, None)
    worker_specs_of(live)[0].pod["nodeSelector"] = {"flavor": "spot"}
    assert (drift.edited_by_hand(live), drift.edited_by_hand(with_image_edited(live))) == ([], ["g"])


def test_a_progress_line_starts_with_the_reason_and_ends_with_the_finished_groups():
    observed = rollout(NO_ROOM)
    step = next_step(observed, Policy.of(RENDERED.spec, {}), Checkpoint())
    assert progress(observed, step) == "g: unschedulable: no room; g 1/2 ready (1 stale); head 1/1 ready"
