"""The annotation that Kueue adds where it chooses the nodes and no mode is declared."""

import pytest

from pulumi_kuberay.importer import import_cluster
from pulumi_kuberay.kinds.cluster.decide import decide
from pulumi_kuberay.manifest import kueue, render
from pulumi_kuberay.manifest.raycluster import group_specs_of
from pulumi_kuberay.observed.snapshot import Snapshot
from pulumi_kuberay.plan import Policy, describe
from tests.support.configs import one

QUEUED = {"queue": "q"}
MODE = {"kueue.x-k8s.io/podset-unconstrained-topology": "true"}
GATES = {"schedulingGates": [{"name": "kueue.x-k8s.io/topology"}]}


def admitted(data, annotations):
    cr = kueue.with_injected(render(data, "c").cr, None)
    for section in group_specs_of(cr):
        section.pod.update(GATES)
        section.annotations.update(annotations)
    return cr


def plan_over(live, data):
    rendered = render(data, "c")
    return decide(rendered.cr, None, Snapshot.assumed(live), Policy.of(rendered.spec, {})).plan


@pytest.mark.parametrize(
    "data",
    [one(QUEUED), one(QUEUED, pod_annotations=MODE), one(QUEUED | {"head": {"pod_annotations": MODE}})],
    ids=["undeclared", "on a group", "on the head"],
)
def test_import_keeps_it_only_where_it_was_declared(data):
    live = admitted(data, MODE)
    assert plan_over(live, import_cluster([live]).config).changes == []


@pytest.mark.parametrize(("strategy", "restarted"), [("None", []), ("Recreate", ["head", "g"])])
def test_the_plan_says_why_an_unchanged_program_writes(strategy, restarted):
    data = one(QUEUED | {"raw_spec": {"upgradeStrategy": {"type": strategy}}})
    repair = plan_over(admitted(data, {}), data)
    assert [change.group for change in repair.changes] == restarted
    assert "puts back Kueue's topology annotation" in describe(repair)


def test_without_a_queue_nothing_is_put_back():
    data = one(pod_template={"spec": GATES})
    assert plan_over(render(data, "c").cr, data).cluster == "same"
