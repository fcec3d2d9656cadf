"""How one layer goes over another."""

import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pulumi_kuberay import ClusterSpec, NvidiaGpu, SecretRef, SpecError, WorkerGroup
from pulumi_kuberay.manifest import merge, pod_values
from pulumi_kuberay.spec import patches
from pulumi_kuberay.spec.groups import PodDefaults
from pulumi_kuberay.spec.layers import merge_layer
from pulumi_kuberay.testing import rendered
from tests.support.configs import H100, TPU, config, errors, one, pod_of

SPREAD = {"topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}
REF = {"secret": "s", "key": "k"}


@pytest.mark.parametrize(
    ("key", "lower", "upper", "merged"),
    [
        ("env", {"A": "1", "B": "2"}, {"B": None, "C": "3", "D": None}, {"A": "1", "C": "3"}),
        ("env", {"rayVersion": "1"}, {"ray_version": "2"}, {"rayVersion": "1", "ray_version": "2"}),
        ("env", {"A": REF}, {"A": {"secret": "t"}}, {"A": {"secret": "t", "key": "k"}}),
        ("env", {"A": REF}, {"A": {"config_secret": "c"}}, {"A": {"config_secret": "c"}}),
        ("env", {"A": {"configSecret": "c"}}, {"A": SecretRef(**REF)}, {"A": REF}),
        (
            "env",
            {"A": {"value_from": {"a": 1}}},
            {"A": {"value_from": {"b": 2}}},
            {"A": {"value_from": {"b": 2}}},
        ),
        (
            "fault_tolerance",
            {"redis_password": REF},
            {"redisPassword": {"config_secret": "c"}},
            {"redis_password": {"config_secret": "c"}},
        ),
        ("env_order", ["A", "B"], ["C", "A"], ["A", "B", "C"]),
        ("head", {"args": ["a"]}, {"args": ["b"]}, {"args": ["b"]}),
        ("head", {"podLabels": {"a": "1"}}, {"pod_labels": {"b": "2"}}, {"pod_labels": {"a": "1", "b": "2"}}),
        ("head", {"cpu": 4}, {"cpu": {"limit": 8}}, {"cpu": {"request": 4, "limit": 8}}),
        ("queue", "a", {"elastic": True}, {"name": "a", "elastic": True}),
        ("queue", {"name": "a", "elastic": True}, "b", {"name": "b", "elastic": True}),
        ("auth", {"secret_name": "s"}, "disabled", {"mode": "disabled"}),
        ("autoscaler", {"version": "v1"}, True, {"version": "v1"}),
        ("autoscaler", {"version": "v1"}, False, False),
        ("autoscaler", {"version": "v1"}, {"version": None}, True),
        ("autoscaler", {"enabled": False}, True, True),
        ("autoscaler", {"enabled": False, "version": "v1"}, "true", {"version": "v1"}),
        ("autoscaler", False, {"version": None}, False),
        ("wait", False, {"timeout_seconds": None}, False),
        (
            "head",
            {"readiness_probe": {"exec": {"command": ["a"]}, "periodSeconds": 3}},
            {"readiness_probe": {"httpGet": {"port": 1}}},
            {"readiness_probe": {"periodSeconds": 3, "httpGet": {"port": 1}}},
        ),
        (
            "lifecycle",
            {"preStop": {"exec": {}}, "postStart": {"httpGet": {"port": 1}}},
            {"preStop": {"sleep": {}}, "postStart": {"httpGet": {"path": "/"}}},
            {"preStop": {"sleep": {}}, "postStart": {"httpGet": {"port": 1, "path": "/"}}},
        ),
        (
            "security_context",
            {"seccompProfile": {"type": "Localhost", "localhostProfile": "p"}},
            {"seccompProfile": {"type": "RuntimeDefault"}},
            {"seccompProfile": {"type": "RuntimeDefault"}},
        ),
        (
            "head",
            {"extended_resources": {"ephemeral-storage": "1Gi"}},
            {"extended_resources": {"ephemeral-storage": {"limit": "2Gi"}}},
            {"extended_resources": {"ephemeral-storage": {"request": "1Gi", "limit": "2Gi"}}},
        ),
        (
            "init_containers",
            [{"name": "fetch", "image": "1"}, {"name": "unpack"}],
            [{"name": "check"}, {"name": "fetch", "image": "2"}],
            [{"name": "fetch", "image": "2"}, {"name": "unpack"}, {"name": "check"}],
        ),
        (
            "topology_spread_constraints",
            [SPREAD | {"maxSkew": 1}, SPREAD | {"topologyKey": "rack"}],
            [SPREAD | {"maxSkew": 2}],
            [SPREAD | {"topologyKey": "rack"}, SPREAD | {"maxSkew": 2}],
        ),
        ("update", {"allow": ["a"]}, {"allow": ["b"]}, {"allow": ["b"]}),
        ("image_pull_secrets", ["a", "b"], ["b", "c"], ["a", "b", "c"]),
        (
            "volumes",
            [{"name": "a", "emptyDir": {}}, {"name": "b", "emptyDir": {}}],
            [{"name": "a", "secret": {}}],
            [{"name": "b", "emptyDir": {}}, {"name": "a", "secret": {}}],
        ),
        ("workers", {"name": "g", "cpu": 1}, {"replicas": 2}, {"name": "g", "cpu": 1, "replicas": 2}),
        ("workers", {"capacity": {"name": "r"}}, {"capacity": None}, {}),
        (
            "workers",
            {"capacity": {"type": "reservation", "name": "r"}},
            {"capacity": "spot"},
            {"capacity": {"type": "spot"}},
        ),
    ],
)
def test_a_key_merges(key, lower, upper, merged):
    given = copy.deepcopy((lower, upper))
    assert merge_layer({key: lower}, {key: upper}) == {key: merged}
    assert (lower, upper) == given


@pytest.mark.parametrize(
    ("upper", "merged"),
    [
        ({"count": 4}, H100 | {"count": 4}),
        ({"kind": "NVIDIA", "model": "nvidia-h100"}, {"kind": "NVIDIA", "model": "nvidia-h100", "count": 8}),
        ({"model": "L4"}, {"kind": "nvidia", "model": "L4"}),
        (NvidiaGpu(model="L4"), {"kind": "nvidia", "model": "L4"}),
        (TPU, TPU),
    ],
)
def test_another_accelerator_replaces_the_old_one(upper, merged):
    layers = ({"workers": {"accelerator": each}} for each in (H100, upper))
    assert merge_layer(*layers) == {"workers": {"accelerator": merged}}


@pytest.mark.parametrize(
    "key", [key for key, field in PodDefaults.model_fields.items() if field.default == ()]
)
def test_a_list_adds_up_as_it_does_from_the_cluster_to_a_pod(key):
    def item(name, version):
        return {"name": name, "mountPath": name, "ip": name, "version": version}

    lower, upper = {key: [item("a", 1), item("b", 1)]}, {key: [item("a", 2), item("c", 2)]}
    assert merge_layer(lower, upper) == pod_values.combine(lower, upper)


@pytest.mark.parametrize(
    ("key", "lower", "upper"),
    [
        ("env", [{"name": "A", "value": "1"}], {"B": "2"}),
        ("tolerations", {"key": "a"}, [{"key": "b"}]),
        ("head", [{"cpu": 1}], {"memory": "1Gi"}),
    ],
)
def test_a_value_of_the_wrong_shape_is_refused_and_not_dropped(key, lower, upper):
    (error,) = errors(merge_layer(config(**{key: lower}), {key: upper}))
    assert error.startswith(f"{key}: ")


def test_a_null_removes_any_key_of_the_cluster():
    assert merge_layer({}, dict.fromkeys(ClusterSpec.model_fields)) == {}


def names(merged):
    return [group["name"] for group in merged["worker_groups"]]


def test_groups_keep_the_order_of_first_mention():
    lower = {"worker_groups": [{"name": "z"}, {"name": "m", "cpu": 1}, {"name": "x"}]}
    merged = merge_layer(lower, {"workerGroups": {"c": {}, "m": {"replicas": 2}, "a": {}, "x": None}})
    assert names(merged) == ["z", "m", "a", "c"]
    assert merged["worker_groups"][1] == {"name": "m", "cpu": 1, "replicas": 2}
    assert names(merge_layer({"workers": {"name": "g"}}, {"workers": {"name": "h"}})) == ["g", "h"]
    assert names(merge_layer({"workers": {}}, {"worker_groups": {"workers": {"cpu": 1}}})) == ["workers"]


@pytest.mark.parametrize(
    "pair",
    [
        *("tpu tup", "tpu TPU", "tpu tpus", "tpu tpi", "tpu tp", "train trian", "workers worker"),
        *("gpu-spot gpu_spot", "gpu-spot gpuspot", "gpu-spot gpu-sopt", "h100 h10", "h100 h010", "v6e ve6"),
    ],
)
def test_a_near_miss_of_a_group_is_refused_unless_the_layer_names_both(pair):
    name, written = pair.split()
    lower = {"worker_groups": [{"name": name, "cpu": 1}]}
    for upper in ({"worker_groups": {written: {"replicas": 2}}}, {"workers": {"name": written}}):
        with pytest.raises(SpecError, match=rf"\[{written}\]: would be a new group beside {name};"):
            merge_layer(lower, upper)
    both = merge_layer(lower, {"worker_groups": {written: {}, name: {}}})
    assert both["worker_groups"] == [{"name": name, "cpu": 1}, {"name": written}]
    assert names(merge_layer(lower, {"worker_groups": {written: {}, name: None}})) == [written]


@pytest.mark.parametrize(
    "pair",
    [
        *(
            "cpu gpu",
            "gpu tpu",
            "cpu-spot gpu-spot",
            "h100 a100",
            "h100 h200",
            "h100 h800",
            "v5p v5e",
            "l4 t4",
        ),
        *("gpu gpu2", "gpu gpu-b", "pool1 pool2", "zone-a zone-b", "us-east1 us-east4", "a b", "small large"),
    ],
)
def test_names_that_are_similar_on_purpose_need_no_word(pair):
    assert names(merge_layer(*({"worker_groups": {name: {}}} for name in pair.split()))) == pair.split()


@pytest.mark.parametrize("upper", [{"worker_groups": None}, {"worker_groups": {"g": None}}])
def test_removing_every_group_leaves_a_head(upper):
    assert ClusterSpec(**one()).merged(upper).groups == ()


@pytest.mark.parametrize(
    ("upper", "message"),
    [
        ({"worker_groups": {"gpuu": None}}, "worker_groups[gpuu]: removes no group; did you mean gpu?"),
        ({"worker_groups": [{"replicas": 4}]}, "worker_groups[0]: has no name"),
        ({"workers": {"replicas": 4}}, "workers: has no name"),
        ({"worker_groups": [{"name": "gpu"}, {"name": "gpu"}]}, "is a duplicate"),
        ({"worker_groups": []}, "worker_groups: is empty"),
        ({"worker_groups": {"gpu": {"replicas": -1}}}, "worker_groups[gpu].replicas: -1 is too small"),
        ({"workers": {}, "worker_groups": {"a": {}}}, "is given beside worker_groups"),
        ({"workers": None}, "workers: removes no group"),
        ({"accelerator": None}, "accelerator: "),
        ({"head": {"replicas": None}}, "head.replicas: "),
        ({"worker_groups": {"gpu": {"queue": None}}}, "worker_groups[gpu].queue: "),
        ({"queu": None}, "queu: unknown key; did you mean queue?"),
        ({"ray_version": "2.60.0", "rayVersion": "2.59.0"}, "two spellings"),
        ({"extends": "base"}, "only RayCluster.from_config reads"),
    ],
)
def test_a_mistake_in_a_layer_is_not_merged_away(upper, message):
    with pytest.raises(SpecError) as refusal:
        ClusterSpec(**config({"name": "gpu"})).merged(upper)
    assert message in str(refusal.value)


def test_merged_gives_what_writing_it_whole_gives():
    spec = ClusterSpec(**one({"platform": "gke", "autoscaler": {"version": "v2"}}, accelerator=H100))
    merged = spec.merged({"worker_groups": {"g": {"accelerator": {"count": 4}}, "a": WorkerGroup(cpu=1)}})
    groups = {"name": "g", "accelerator": H100 | {"count": 4}}, {"name": "a", "cpu": 1}
    assert merged == ClusterSpec(**config(*groups, platform="gke", autoscaler={"version": "v2"}))
    assert spec.merged({}) == spec


def test_groups_may_be_a_mapping_without_any_layer():
    by_name, listed = (
        config(worker_groups={"b": {"cpu": 1}, "a": {}}),
        config({"name": "a"}, {"name": "b", "cpu": 1}),
    )
    assert ClusterSpec(**by_name) == ClusterSpec(**listed)
    assert rendered(by_name) == rendered(listed)


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"g": {"cpu": "x"}}, 'worker_groups[g].cpu: "x" is not'),
        ({"g": None}, "worker_groups[g]: is empty"),
        ({"g": {"name": "h"}}, 'worker_groups[g].name: "h" differs from the group\'s key'),
        ({"name": "g"}, "worker_groups[name]: is not a group"),
        ({}, "worker_groups: is empty"),
    ],
)
def test_a_fault_in_a_mapping_of_groups_names_the_group(groups, message):
    (error,) = errors(config(worker_groups=groups))
    assert error.startswith(message)


def test_a_null_in_a_pod_template_still_removes_what_is_derived():
    lower = one({"platform": "gke"}, accelerator=H100, pod_template={"spec": {"tolerations": None}})
    patch = {"spec": {"tolerations": [{"operator": "Exists"}], "nodeSelector": None}}
    pod = pod_of(merge_layer(lower, {"worker_groups": {"g": {"pod_template": patch}}}))
    assert (pod["tolerations"], "nodeSelector" in pod) == ([{"operator": "Exists"}], False)


LABELS = st.dictionaries(st.sampled_from("ab"), st.none() | st.sampled_from("xy"))
MAPPINGS = st.none() | st.just({"$patch": "delete"}) | LABELS | LABELS.map({"$patch": "replace"}.__or__)
ITEMS = st.dictionaries(
    st.sampled_from("abc"),
    st.just({"$patch": "delete"}) | st.fixed_dictionaries({}, optional={"m": MAPPINGS}),
).map(lambda items: [{"name": name, **item} for name, item in items.items()])
LISTS = st.none() | ITEMS | st.just([{"$patch": "replace"}, {"name": "c"}])
PATCHES = st.fixed_dictionaries({}, optional={"labels": MAPPINGS, "containers": LISTS})


@given(PATCHES, PATCHES)
@settings(derandomize=True, database=None, deadline=None, max_examples=300)
def test_a_combined_patch_does_what_both_do_in_turn(first, second):
    def by_name(pod):
        """An item that is deleted and added again keeps its place, which no reader of a pod minds."""
        return pod | {"containers": {item["name"]: item for item in pod.get("containers", ())}}

    pod = {"labels": {"a": "0"}, "containers": [{"name": "a", "m": {"b": "0"}}, {"name": "b"}]}
    in_turn = merge.merge(merge.merge(pod, first), second)
    assert by_name(merge.merge(pod, patches.combine(first, second))) == by_name(in_turn)


@pytest.mark.parametrize(
    ("lower", "upper"),
    [
        ("queue: Bad!", "queue: {priority_class: high}"),
        ("head: {cpu: lots}", "head: {cpu: {limit: 4}}"),
        ("tolerations: [{key: a, effect: Never}]", "tolerations: [{key: b}]"),
        ("env: [A]", "env: {B: c}"),
    ],
)
def test_a_fault_names_the_layer_that_has_the_value(lower, upper, tmp_path):
    (file := tmp_path / "Pulumi.dev.yaml").write_text(
        f"config:\n  ml:base:\n    ray_version: 2.61.0\n    {lower}\n"
        f"  ml:cluster:\n    extends: base\n    {upper}\n"
    )
    with pytest.raises(SpecError) as refusal:
        rendered(file)
    assert [(fault.layer, fault.line) for fault in refusal.value.faults] == [("base", 4)]


def test_one_port_number_may_serve_two_protocols():
    tcp, udp = {"containerPort": 53}, {"containerPort": 53, "protocol": "UDP"}
    named = tcp | {"name": "dns", "protocol": "TCP"}

    def ports(lower, upper):
        return merge_layer({"head": {"ports": [lower]}}, {"head": {"ports": [upper]}})["head"]["ports"]

    assert ports(tcp, udp) == [tcp, udp]
    assert ports(tcp, named) == [named]
    assert ports(named, udp | {"name": "dns"}) == [udp | {"name": "dns"}]
