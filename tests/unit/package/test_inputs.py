"""The engine's form of a resource's inputs gives the cluster that the class gives."""

import pytest
from pulumi.runtime import rpc

from pulumi_kuberay import RayCluster, SpecError
from pulumi_kuberay.objects import UNKNOWN
from pulumi_kuberay.package import inputs
from pulumi_kuberay.package.inputs import Inputs
from pulumi_kuberay.package.resources import outputs_of
from pulumi_kuberay.testing import rendered

BASE = {"image": "rayproject/ray:2.61.0"}


def secret(value):
    return {inputs.SIGNATURE: inputs.SECRET, "value": value}


def output(*dependencies, **keys):
    return {inputs.SIGNATURE: inputs.OUTPUT, "dependencies": list(dependencies), **keys}


def head_env(kuberay, env):
    kuberay.run(lambda: RayCluster("c", Inputs(BASE | {"env": env}).spec))
    return {
        each["name"]: each.get("value", "from a Secret")
        for each in kuberay.cluster().container("head")["env"]
    }


def test_the_signatures_are_the_sdks():
    ours = inputs.SIGNATURE, inputs.SECRET, inputs.OUTPUT, inputs.RESOURCE
    assert ours == (
        rpc._special_sig_key,
        rpc._special_secret_sig,
        rpc._special_output_value_sig,
        rpc._special_resource_sig,
    )


def test_a_known_output_is_its_value_and_a_dependency():
    given = Inputs({"workers": output("urn:a", value={"replicas": output("urn:b", value=2.0), "cpu": 0.5})})
    assert (given.spec, given.dependencies) == ({"workers": {"replicas": 2, "cpu": 0.5}}, {"urn:a", "urn:b"})
    assert isinstance(given.spec["workers"]["replicas"], int)


def test_a_number_whose_digits_the_engine_has_lost_is_refused():
    assert Inputs({"env": {"ID": float(2**53 - 1)}}).spec == {"env": {"ID": 2**53 - 1}}
    with pytest.raises(SpecError, match=r"env\.ID: is a whole number that may have lost"):
        Inputs({"env": {"ID": float(1234567890123456789)}})


def test_a_null_stays_since_it_removes_a_key():
    patch = {"head": {"podTemplate": {"spec": {"affinity": None}}}}
    assert Inputs(patch).spec == patch


def test_a_secret_makes_nothing_beside_it_secret(kuberay):
    env = head_env(kuberay, {"A": secret("x"), "B": output(value="y", secret=True), "C": 3.0})
    assert (env["A"], env["B"], env["C"]) == ("from a Secret", "from a Secret", "3")


def test_all_of_a_secret_mapping_is_secret(kuberay):
    env = head_env(kuberay, secret({"A": "x", "B": 1.0}))
    assert (env["A"], env["B"]) == ("from a Secret", "from a Secret")


@pytest.mark.parametrize("unknown", [rpc.UNKNOWN, output("urn:a")])
def test_an_unknown_is_taken_only_where_the_class_takes_an_output(kuberay, unknown):
    def program():
        assert (
            rendered(Inputs({"rayVersion": "2.61.0", "image": unknown}).spec).container("head")["image"]
            == UNKNOWN
        )
        with pytest.raises(SpecError, match=r"workers\.replicas"):
            RayCluster("c", Inputs(BASE | {"workers": {"replicas": unknown}}).spec)

    kuberay.run(program, preview=True)


@pytest.mark.parametrize("key", ["namespace", "onCluster"])
def test_another_resource_is_refused(key):
    reference = {inputs.SIGNATURE: inputs.RESOURCE, "urn": "urn:pulumi:s::p::kubernetes:core/v1:Namespace::n"}
    with pytest.raises(SpecError, match=f"{key}: is a resource"):
        Inputs({key: reference})


def test_outputs_are_in_camel_case_but_for_the_names_of_groups(kuberay):
    spec = BASE | {"namespace": "ml", "workers": {"name": "a-b", "num_of_hosts": 2}}
    outputs = kuberay.run(lambda: outputs_of(RayCluster("c", spec)))
    assert outputs["dashboardAddress"] == "http://c-head-svc.ml.svc.cluster.local:8265"
    assert outputs["groups"]["a-b"]["numOfHosts"] == 2
