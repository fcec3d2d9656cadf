"""`evictable`. The pinned hashes are those of release 36e0344, which had no such key."""

import pytest

from pulumi_kuberay.importer import import_cluster
from pulumi_kuberay.kinds.job.render import RUN, render_job
from pulumi_kuberay.kinds.service.render import render_service
from pulumi_kuberay.manifest import render
from pulumi_kuberay.manifest.eviction import DO_NOT_EVICT
from pulumi_kuberay.manifest.raycluster import worker_specs_of
from pulumi_kuberay.manifest.revision import REVISION, revision
from pulumi_kuberay.testing import plan
from tests.support.configs import TPU, group_of, one, warnings

GKE, KARPENTER = {"platform": "gke"}, "karpenter.sh/do-not-disrupt"
SERVE = {"applications": [{"import_path": "a:b"}]}


def annotations(data):
    return group_of(data)["template"]["metadata"]["annotations"]


def inner(**keys):
    return {"ray_version": "2.61.0", "platform": "gke", "workers": {"accelerator": TPU, **keys}}


@pytest.mark.parametrize(
    ("keys", "is_protected"),
    [
        ({}, False),
        ({"evictable": False}, True),
        ({"accelerator": TPU}, True),
        ({"num_of_hosts": 2}, True),
        ({"accelerator": TPU, "evictable": True}, False),
        ({"accelerator": TPU, "capacity": "spot"}, False),
        ({"accelerator": TPU, "node_selector": {"cloud.google.com/gke-spot": "true"}}, False),
        ({"num_of_hosts": 2, "defaults": False, "image": "i"}, False),
    ],
)
def test_slices_of_several_hosts_are_protected_unless_they_are_spot(keys, is_protected):
    assert (DO_NOT_EVICT.items() <= annotations(one(GKE, **keys)).items()) == is_protected


def test_protecting_spot_pods_on_gke_gets_a_warning():
    assert "Autopilot" in warnings(one(GKE, capacity="spot", evictable=False))[0]


def test_the_users_own_annotation_wins_and_stays_in_the_revision():
    found = annotations(one(GKE, accelerator=TPU, pod_annotations={KARPENTER: "1h"}))
    assert (found[KARPENTER], found[REVISION]) == ("1h", "88fbfd92421d")


@pytest.mark.parametrize("evictable", [None, True, False])
def test_no_stamp_and_no_run_holds_it(evictable):
    cluster = inner(evictable=evictable)
    cr = render(cluster, "c").cr
    (group,) = worker_specs_of(cr)
    assert cr["metadata"]["annotations"][REVISION] == "15392d6f0c83"
    assert group.annotations[REVISION] == revision(cr, group) == "b6074042465b"
    job = render_job({"entrypoint": "true", "cluster": cluster}, "c").cr
    assert job["metadata"]["annotations"] == {RUN: "e022cc0479ba", REVISION: "dbab8ad2e9db"}
    service, evicting = (
        render_service({"serve_config": SERVE, "cluster": each}, "c").cr
        for each in (cluster, inner(evictable=True))
    )
    assert service["metadata"] == evicting["metadata"]
    assert (KARPENTER in str(service["spec"]["rayClusterConfig"]["workerGroupSpecs"])) == (not evictable)


def test_a_change_is_planned_in_place():
    (change,) = plan(inner(evictable=True), inner()).changes
    assert (change.action, change.reasons) == ("configure", ["evictable: true -> false"])


def test_an_import_keeps_the_protection_and_the_revision():
    cr = render(inner(), "c").cr
    imported = import_cluster([cr]).config
    assert imported["worker_groups"][0]["evictable"] is False
    assert worker_specs_of(render(imported, "c").cr)[0].annotations == worker_specs_of(cr)[0].annotations
