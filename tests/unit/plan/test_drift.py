"""A live RayCluster that is not as it was written: an edit is undone, and a webhook's change is no edit."""

import json
from copy import deepcopy
from dataclasses import replace

import pytest

from pulumi_kuberay.kinds.cluster.decide import decide
from pulumi_kuberay.manifest import kueue, render
from pulumi_kuberay.manifest.raycluster import group_specs_of, worker_specs_of
from pulumi_kuberay.observed.pods import read_pod
from pulumi_kuberay.observed.snapshot import Snapshot
from pulumi_kuberay.plan import Policy, drift
from pulumi_kuberay.plan.transforms import rewritten
from pulumi_kuberay.testing import plan
from tests.support.configs import one

RENDERED = render(one(replicas=2, cpu={"request": 1, "limit": 2}), "c")
DECLARED, POLICY = RENDERED.cr, Policy.of(RENDERED.spec, {})


def changed(change, cr=DECLARED):
    cr = deepcopy(cr)
    change(worker_specs_of(cr)[0])
    return cr


def running(live, **more):
    """A cluster whose pods were all made from the live templates."""
    containers = {group.name: ({"env": None, **group.container},) for group in group_specs_of(live)}
    pods = [replace(pod, containers=containers[pod.group]) for pod in Snapshot.assumed(live).pods]
    return Snapshot(live, pods, **more)


def restarted(observed):
    return sum(change.stops for change in decide(DECLARED, None, observed, POLICY).plan.changes)


def drop_cpu_limit(group):
    del group.limits["cpu"]


def new_image(group):
    group.container["image"] = "edited"


def test_what_a_dry_run_reproduces_is_no_drift():
    live = changed(drop_cpu_limit)
    assert drift.is_in_sync(DECLARED, running(live, dry_run=live))
    assert restarted(running(live, dry_run=live)) == 0


def test_what_admission_was_seen_to_change_needs_no_dry_run():
    live = changed(drop_cpu_limit)
    live["metadata"]["annotations"][drift.ADMITTED] = json.dumps(drift.altered(live, DECLARED))
    assert drift.unexplained(live, DECLARED) == {}
    assert drift.is_in_sync(DECLARED, running(live))
    assert drift.unexplained(changed(new_image, live), DECLARED).keys() == {"g"}


def test_an_edit_is_found_after_the_autoscaler_has_taken_over_its_fields():
    live = changed(new_image)
    live["metadata"]["managedFields"] = [{"manager": "python-requests", "fieldsV1": {"f:spec": {}}}]
    observed = running(live, dry_run=DECLARED)
    assert not drift.is_in_sync(DECLARED, observed)
    assert restarted(observed) == 2


def test_an_edit_beside_a_webhook_spares_the_pods_that_only_the_webhook_changed():
    admitted = changed(drop_cpu_limit)
    observed = replace(running(admitted, dry_run=admitted), cr=changed(new_image, admitted))
    assert not drift.is_in_sync(DECLARED, observed)
    assert restarted(observed) == 0


@pytest.mark.parametrize(("by_its_creator", "expected"), [(True, ()), (False, ("ray",))])
def test_only_an_image_that_was_set_after_the_pod_was_made_counts_as_edited(by_its_creator, expected):
    fields = {"f:spec": {"f:containers": {'k:{"name":"ray"}': {"f:image": {}}}}}
    fields |= {"f:metadata": {"f:ownerReferences": {".": {}}}} if by_its_creator else {}
    metadata = {"name": "p", "uid": "u", "managedFields": [{"fieldsV1": fields}]}
    assert (
        read_pod({"metadata": metadata, "spec": {"containers": [{"name": "ray"}]}}).edited_images == expected
    )


def test_only_a_change_of_the_overwrite_annotation_restarts_pods():
    start = {"command": ["bash", "-c", "$KUBERAY_GEN_RAY_START_CMD"]}
    without = one({"head": start}, **start)
    with_it = without | {"annotations": {"ray.io/overwrite-container-cmd": "true"}}
    assert [(c.group, c.action) for c in plan(without, with_it).changes] == [
        ("head", "restart"),
        ("g", "restart"),
    ]
    assert plan(with_it, with_it).changes == []


@pytest.mark.parametrize("is_recorded_by_key", [True, False], ids=["today's record", "the first release's"])
def test_what_an_admission_check_injected_survives_an_edit(is_recorded_by_key):
    old, new = (render(one({"queue": "q"}, **keys), "c") for keys in ({}, {"restart_token": "1"}))
    live, injected = (
        kueue.with_injected(old.cr, None),
        {"autoscaling.x-k8s.io/provisioning-class-name": "queued"},
    )
    (group,) = worker_specs_of(live)
    if is_recorded_by_key:
        injected["example.com/of-another-check"] = "1"
    else:
        group.annotations[kueue.DECLARED] = '{"nodeSelector":[],"tolerations":[]}'
    group.annotations.update(injected)
    assert drift.is_in_sync(old.cr, Snapshot.assumed(live))
    desired = decide(new.cr, None, Snapshot.assumed(live), Policy.of(new.spec, {})).desired
    assert injected.items() <= worker_specs_of(desired)[0].annotations.items()


def test_a_transform_may_label_pods_and_may_not_change_them():
    assert (
        rewritten(
            DECLARED,
            changed(lambda g: g.template["metadata"].update(labels={"a": "b"}))["spec"],
            "RayCluster",
        )
        is None
    )
    assert "changes g (image: " in rewritten(DECLARED, changed(new_image)["spec"], "RayCluster")
    assert "counts" in rewritten(
        DECLARED, changed(lambda g: g.spec.update(maxReplicas=9))["spec"], "RayCluster"
    )


def test_what_a_webhook_changed_is_no_reason_for_kueue_to_admit_again():
    keys = {"cpu": {"request": 1, "limit": 2}}
    old, new = (render(one({"queue": "q", "labels": {"a": value}}, **keys), "c") for value in "12")
    live = changed(drop_cpu_limit, kueue.with_injected(old.cr, None))
    workload = {"metadata": {"name": "w", "uid": "w", "creationTimestamp": "1"}}
    decision = decide(
        new.cr, None, running(live, dry_run=live, workloads=[workload]), Policy.of(new.spec, {})
    )
    assert (decision.stops, decision.deactivate) == ([], None)
