"""What becomes of an accelerator's placement beside the user's own."""

import pytest

from tests.support.configs import GB200, TPU, errors, one, pod_of, warnings

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
OWN = {"key": "own", "operator": "Exists"}
REPLACE = {"$patch": "replace"}


def l4(**keys):
    return one({"platform": "eks"}, accelerator={"kind": "nvidia", "model": "L4"}, **keys)


def patched(accelerator, spec, **keys):
    return pod_of(one({"platform": "gke"}, accelerator=accelerator, pod_template={"spec": spec}, **keys))


def required_keys(node_affinity):
    pod = pod_of(l4(pod_template={"spec": {"affinity": {"nodeAffinity": node_affinity}}}))
    terms = pod["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"]
    return [[expression["key"] for expression in term["matchExpressions"]] for term in terms]


def test_each_of_the_users_terms_keeps_the_instance_types():
    by_name = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n"]}]}
    own = {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [OWN]}, by_name]}}
    assert required_keys(own) == [[INSTANCE_TYPE, "own"], [INSTANCE_TYPE]]
    assert required_keys(REPLACE | {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [OWN]}]}}) == [
        ["own"]
    ]


@pytest.mark.parametrize("kind", ["podAffinity", "podAntiAffinity"])
def test_a_rack_keeps_its_clique(kind):
    pod = patched(GB200, {"affinity": {kind: {REQUIRED: [{"topologyKey": "zone"}]}}}, num_of_hosts=18)
    assert [term["topologyKey"] for term in pod["affinity"][kind][REQUIRED]] == [
        "nvidia.com/gpu.clique",
        "zone",
    ]


@pytest.mark.parametrize(
    ("given", "keys"), [([OWN], ["google.com/tpu", "own"]), ([REPLACE, OWN], ["own"]), (None, [])]
)
def test_the_chips_toleration_goes_only_on_request(given, keys):
    assert [each["key"] for each in patched(TPU, {"tolerations": given}).get("tolerations", ())] == keys


def test_a_selector_replaces_only_the_expression_that_it_contradicts():
    other, among = (l4(node_selector={INSTANCE_TYPE: name}) for name in ("gr6.4xlarge", "g6.4xlarge"))
    assert "affinity" not in pod_of(other)
    assert "overrides g6.xlarge or" in warnings(other)[0]
    assert "affinity" in pod_of(among)
    assert warnings(among) == []


@pytest.mark.parametrize(("field", "value"), [("effect", ["NoSchedule"]), ("efect", "NoSchedule")])
def test_a_custom_accelerators_tolerations_are_checked(field, value):
    chip = {
        "kind": "custom",
        "resource": "a.io/npu",
        "ray_resource": "NPU",
        "tolerations": [OWN | {field: value}],
    }
    (fault,) = errors(one({"platform": "generic"}, image="i", accelerator=chip))
    assert fault.startswith(f"worker_groups[g].accelerator.tolerations[0].{field}: ")
