"""Whose object it is. tests/e2e/test_ownership.py holds the real engine to the main cases."""

import pytest

from pulumi_kuberay import KubeRayError
from pulumi_kuberay.plan.ownership import OWNER, Claim, Record, check_adoption, is_ours, predecessors

ME, OLD, THEIRS = (f"urn:pulumi:{each}" for each in ("s::p::t::new", "s::p::t::old", "other::p::t::new"))


def live(owner, uid="1", **metadata):
    annotations = {OWNER: owner} if owner else {}
    return {"metadata": {"name": "c", "namespace": "ml", "uid": uid, "annotations": annotations, **metadata}}


def claim(*records, adopt=False, former=None, **keys):
    return Claim("RayCluster", ME, adopt, former, **{"records": records} | keys)


def refusal(claimed, found, elsewhere=False):
    assert not is_ours(claimed, found)
    try:
        return check_adoption(claimed, found, is_in_another_stack=elsewhere)
    except KubeRayError as error:
        return str(error)


def test_an_object_is_ours_under_any_urn_that_we_had():
    assert is_ours(claim(former={ME}), live(ME))
    assert is_ours(claim(Record(OLD, live(OLD), is_declared=False), former={ME, OLD}), live(OLD))


def test_a_new_component_owns_nothing_even_under_its_own_urn():
    assert "adopt: true" in refusal(claim(), live(ME))


@pytest.mark.parametrize("adopt", [False, True])
def test_what_another_resource_of_the_stack_holds_is_never_adopted(adopt):
    renamed = refusal(claim(Record(OLD, live(THEIRS), is_declared=False), adopt=adopt), live(THEIRS))
    assert f'aliases=["{OLD}"]' in renamed
    assert "declares the RayCluster ml/c too" in refusal(
        claim(Record(OLD, live(OLD)), adopt=adopt), live(OLD)
    )


@pytest.mark.parametrize("records", [[], [Record(OLD, live(OLD), is_declared=False)]])
def test_a_job_is_not_told_to_adopt(records):
    said = refusal(Claim("RayJob", ME, False, None, records), live(OLD))
    assert said.endswith("delete the RayJob, so that the job runs anew")


def test_adoption_from_another_stack_waits_until_that_has_let_go():
    assert f"--target-dependents '{THEIRS}'" in refusal(claim(adopt=True), live(THEIRS), elsewhere=True)
    assert refusal(claim(adopt=True), live(THEIRS)) is None


def test_what_another_stack_took_is_not_taken_back():
    assert "has taken it over" in refusal(claim(Record(ME, live(ME)), adopt=True, former={ME}), live(THEIRS))


def test_without_the_state_only_an_object_with_no_owner_is_adopted():
    assert "cannot be read" in refusal(claim(adopt=True, records=None), live(OLD))
    assert refusal(claim(adopt=True, records=None), live(None)) is None


@pytest.mark.parametrize(
    "doubtful", [claim(doubt="Set kubernetes:kubeconfig"), claim(Record(ME, live(ME, uid="2")), former={ME})]
)
def test_adopt_is_not_advised_for_what_may_be_the_wrong_cluster(doubtful):
    message = refusal(doubtful, live(None))
    assert "did not make it" in message
    assert "adopt" not in message


def test_what_a_controller_runs_is_not_adopted():
    owners = [{"kind": "RayJob", "name": "etl", "controller": True}]
    assert "run by the RayJob etl" in refusal(claim(adopt=True), live(None, ownerReferences=owners))


def test_only_a_component_with_no_object_may_be_a_rename():
    going, staying = Record(OLD, live(OLD), is_declared=False), Record(THEIRS, live(THEIRS, "2"))
    assert predecessors(claim(going, staying)) == [going]
    assert predecessors(claim(going, Record(ME, live(ME, "3")))) == []
