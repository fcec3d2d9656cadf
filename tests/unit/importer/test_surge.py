"""What a rollout has done to the counts is not declared."""

import pytest

from pulumi_kuberay.importer import import_cluster
from pulumi_kuberay.manifest import render
from pulumi_kuberay.manifest.raycluster import worker_specs_of
from pulumi_kuberay.plan.desired import set_surge
from tests.support.configs import config


def counts(cr):
    return [(group.replicas, group.minimum, group.maximum) for group in worker_specs_of(cr)]


def imported_in_a_surge(cr, note='{"g": 2}'):
    group = worker_specs_of(cr)[0]
    set_surge(group, group.replicas, 2)
    cr["metadata"]["annotations"]["pulumi-kuberay/surge"] = note
    imported = import_cluster([cr])
    return counts(render(imported.spec, "train").cr), " ".join(map(str, imported.notes))


def test_a_fixed_group_gets_its_own_count():
    cr = render(config({"name": "g", "replicas": 3}, {"name": "other", "replicas": 5}), "train").cr
    found, notes = imported_in_a_surge(cr)
    assert found == [(3, 3, 3), (5, 5, 5)]
    assert "worker_groups[g]: is in the middle of a surge" in notes
    assert "min_replicas" not in notes


@pytest.mark.parametrize("maximum", [3, 8, 2**31 - 1])
def test_an_autoscaled_group_gets_its_own_maximum_and_a_note_on_its_minimum(maximum):
    cr = render(config({"name": "g", "replicas": 3, "max_replicas": maximum}, autoscaler=True), "train").cr
    found, notes = imported_in_a_surge(cr)
    assert found == [(3, 3, maximum)]
    assert "worker_groups[g].min_replicas: 3 is the count at which the surge began" in notes


@pytest.mark.parametrize("note", ["", "{", "[1]", '{"g": "2"}', '{"g": 9}'])
def test_a_note_that_no_rollout_wrote_changes_no_count(note):
    assert imported_in_a_surge(render(config({"name": "g"}), "train").cr, note)[0] == [(3, 3, 3)]
