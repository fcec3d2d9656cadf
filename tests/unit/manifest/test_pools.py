"""`node_pool` and `node_requirements`."""

import pytest

from pulumi_kuberay import NodePool, node_requirements
from pulumi_kuberay.kinds.job.render import render_job
from pulumi_kuberay.kinds.service.render import render_service
from pulumi_kuberay.manifest import render
from pulumi_kuberay.manifest.pools import COMPUTE_CLASS, NODE_POOL, TAINT, own_pool
from pulumi_kuberay.names import dns_label_problem
from pulumi_kuberay.objects import UNKNOWN
from tests.support.configs import GB200, H100, TPU, config, errors, one, pod_of, warnings

ZONE, LAYER_3 = "topology.kubernetes.io/zone", "topology.k8s.aws/network-node-layer-3"
L4 = {"kind": "nvidia", "model": "L4"}


def on_karpenter(cluster=None, **keys):
    base = {"platform": "eks-karpenter", "namespace": "ray", "autoscaler": True}
    group = {"accelerator": H100, "max_replicas": 4, "node_pool": {"node_class": "gpu"}}
    return one(base | (cluster or {}), **group | keys)


def on_gke(**keys):
    return one({"platform": "gke", "namespace": "ray"}, **{"node_pool": True} | keys)


def pool_of(data):
    (pool,) = render(data, "ray").companions
    return pool


def name_of(data):
    return pool_of(data)["metadata"]["name"]


def requirements(data):
    listed = pool_of(data)["spec"]["template"]["spec"]["requirements"]
    return {each["key"].rpartition("/")[2]: " ".join(each["values"]) for each in listed}


def test_a_node_pool_follows_from_the_group_and_takes_only_its_pods():
    data = on_karpenter()
    pool, pod = pool_of(data), pod_of(data)
    node, name = pool["spec"]["template"]["spec"], pool["metadata"]["name"]
    assert pool["metadata"] == {"name": "ray-train-g-99fdc4f4"}
    assert node["nodeClassRef"] == {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "gpu"}
    assert requirements(data) == {
        "instance-gpu-name": "h100",
        "instance-gpu-count": "8",
        "capacity-type": "on-demand",
        "arch": "amd64",
    }
    assert node["taints"] == [{"key": TAINT, "value": name, "effect": "NoSchedule"}]
    assert pod["nodeSelector"][NODE_POOL] == own_pool(pod) == name
    assert node["taints"][0] | {"operator": "Equal"} in pod["tolerations"]


def test_the_capacity_and_the_users_own_labels_reach_the_pool():
    data = on_karpenter(
        capacity={"type": "reservation", "name": "cr-1"}, node_selector={ZONE: "a", "team": "ml"}
    )
    assert {
        "capacity-type": "reserved",
        "capacity-reservation-id": "cr-1",
        "zone": "a",
        "team": "ml",
    }.items() <= requirements(data).items()


def test_an_instance_type_replaces_the_smallest_machine():
    assert requirements(on_karpenter(accelerator=L4))["instance-gpu-count"] == "1"
    data = on_karpenter(accelerator=L4, node_selector={"node.kubernetes.io/instance-type": "g6.12xlarge"})
    assert "instance-gpu-count" not in requirements(data)
    assert pool_of(data)["spec"]["limits"]["nvidia.com/gpu"] == "20"


def test_the_limit_holds_the_larger_machines_that_a_count_of_chips_selects():
    data = on_karpenter(accelerator=L4, node_selector={"karpenter.k8s.aws/instance-gpu-count": "8"})
    assert requirements(data)["instance-gpu-count"] == "8"
    assert pool_of(data)["spec"]["limits"]["nvidia.com/gpu"] == "40"


def test_auto_mode_has_its_own_labels_node_class_and_expiry():
    node = pool_of(on_karpenter({"platform": "eks-auto"}, node_pool=True))["spec"]["template"]["spec"]
    assert node["nodeClassRef"] == {"group": "eks.amazonaws.com", "kind": "NodeClass", "name": "default"}
    assert node["requirements"][0]["key"] == "eks.amazonaws.com/instance-gpu-count"
    assert "expireAfter" not in node


@pytest.mark.parametrize(
    ("keys", "nodes"),
    [({}, 5), ({"max_replicas": 9}, 10), ({"update": {"max_surge": "50%"}}, 6), ({"num_of_hosts": 2}, 10)],
)
def test_the_limits_follow_the_maximum_and_the_surge(keys, nodes):
    assert pool_of(on_karpenter(**keys))["spec"]["limits"] == {
        "nodes": str(nodes),
        "nvidia.com/gpu": str(8 * nodes),
    }


@pytest.mark.parametrize(
    ("edit", "is_new"),
    [
        (on_karpenter(max_replicas=9, update={"max_surge": 2}), False),
        (on_karpenter(evictable=False, image="other", cpu=1), False),
        (
            on_karpenter(
                node_pool={"node_class": "gpu", "raw_spec": {"disruption": {"consolidateAfter": "1h"}}}
            ),
            False,
        ),
        (on_karpenter(accelerator=H100 | {"model": "H200"}), True),
        (on_karpenter(capacity="spot"), True),
        (on_karpenter(node_pool=NodePool(node_class="other")), True),
        (
            on_karpenter(
                node_pool={"node_class": "gpu", "raw_spec": {"template": {"spec": {"expireAfter": "9h"}}}}
            ),
            True,
        ),
        (on_karpenter({"namespace": "other"}), True),
    ],
)
def test_whatever_would_drift_the_nodes_makes_a_new_pool(edit, is_new):
    assert (name_of(edit) != name_of(on_karpenter())) == is_new


def test_a_cluster_a_job_and_a_service_of_one_name_have_a_pool_each():
    cluster = {key: value for key, value in on_karpenter().items() if key != "name"}
    serve = {"applications": [{"import_path": "a:b"}]}
    (job,) = render_job({"entrypoint": "true", "cluster": cluster}, "train").companions
    (service,) = render_service({"serve_config": serve, "cluster": cluster}, "train").companions
    assert len({each["metadata"]["name"] for each in (job, service, pool_of(on_karpenter()))}) == 3
    assert service["spec"]["limits"]["nodes"] == "8", "an upgrade runs two clusters"


def test_a_name_fits_a_label_and_is_unknown_with_its_namespace():
    assert dns_label_problem(name_of(on_karpenter({"name": "c" * 46}, name="A.b"))) is None
    assert name_of(on_karpenter({"namespace": UNKNOWN})) == UNKNOWN


@pytest.mark.parametrize(
    ("keys", "rule"),
    [
        ({"cpu": 4}, {"spot": False}),
        (
            {"accelerator": H100, "capacity": "spot"},
            {"gpu": {"type": "nvidia-h100-80gb", "count": 8}, "spot": True},
        ),
        (
            {
                "accelerator": TPU | {"placement_policy": "p"},
                "capacity": "flex-start",
                "node_selector": {ZONE: "a"},
            },
            {
                "tpu": {"type": "tpu-v6e-slice", "count": 4, "topology": "4x4"},
                "placement": {"policyName": "p"},
                "location": {"zones": ["a"]},
                "spot": False,
                "flexStart": {"enabled": True},
            },
        ),
        (
            {
                "accelerator": {"kind": "nvidia", "model": "A100", "mig": "1g.5gb", "count": 2},
                "capacity": {"type": "reservation", "name": "block"},
            },
            {
                "gpu": {
                    "type": "nvidia-tesla-a100",
                    "count": 1,
                    "gpuSharing": {"gpuPartitionSize": "1g.5gb"},
                },
                "spot": False,
                "reservations": {"affinity": "Specific", "specific": [{"name": "block"}]},
            },
        ),
    ],
)
def test_a_compute_class_carries_the_chip_and_the_capacity(keys, rule):
    pool, selector = pool_of(on_gke(**keys)), pod_of(on_gke(**keys))["nodeSelector"]
    assert pool["spec"] == {
        "priorities": [rule],
        "nodePoolAutoCreation": {"enabled": True},
        "whenUnsatisfiable": "DoNotScaleUp",
    }
    assert selector[COMPUTE_CLASS] == pool["metadata"]["name"]
    assert not any(word in key for key in selector for word in ("spot", "flex", "reservation"))


def test_a_compute_class_labels_its_nodes_as_the_pods_ask():
    assert pool_of(on_gke(node_selector={"team": "ml"}))["spec"]["nodePoolConfig"] == {
        "nodeLabels": {"team": "ml"}
    }


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (
            on_karpenter({"platform": "aks"}),
            "node_pool: needs platform gke, eks-karpenter or eks-auto, not aks",
        ),
        (on_karpenter({"namespace": None}), "node_pool: is cluster-wide"),
        (on_karpenter(node_pool=True), "node_pool.node_class: is required on eks-karpenter"),
        (on_karpenter(node_pool={"nodeclass": "a"}), "did you mean node_class?"),
        (on_karpenter(node_selector={NODE_POOL: "a"}), "selects another pool"),
        (on_karpenter(node_selector={LAYER_3: "a"}), "is nothing that Karpenter can ask for"),
        (
            on_karpenter(accelerator=H100 | {"topology_key": LAYER_3}, num_of_hosts=2),
            "Karpenter launches no node",
        ),
        (on_karpenter(accelerator=GB200, num_of_hosts=2), "one NVLink domain"),
        (on_karpenter(accelerator=H100 | {"mig": "1g.10gb"}), "for a MIG partition"),
        (on_karpenter(defaults=False, image="i"), "defaults: false leaves out"),
        (
            on_karpenter(node_pool={"node_class": "a", "raw_spec": {"template": None}}),
            "raw_spec.template: must",
        ),
        (on_gke(node_pool={"node_class": "a"}), "GKE has none"),
        (on_gke(accelerator={"kind": "nvidia"}), "which chip to attach"),
    ],
)
def test_a_pool_that_could_not_work_is_refused(data, message):
    assert any(message in each for each in errors(data)), errors(data)


@pytest.mark.parametrize("accelerator", [H100 | {"topology_key": LAYER_3}, GB200])
def test_what_karpenter_cannot_launch_gets_a_warning(accelerator):
    data = one({"platform": "eks-karpenter"}, accelerator=accelerator, num_of_hosts=2)
    assert any("Karpenter launches no node" in each for each in warnings(data))


def test_node_requirements_give_all_that_a_cloud_pool_needs():
    tpu = {"name": "tpu", "accelerator": TPU, "min_replicas": 1, "max_replicas": 3, "capacity": "spot"}
    needs = node_requirements(config(tpu, platform="gke", autoscaler=True, update={"max_surge": 1}))
    assert needs.keys() == {"head", "tpu"}
    assert (needs["head"].accelerator, needs["head"].max_nodes) == (None, 1)
    slices = needs["tpu"]
    assert (slices.machine_types, slices.accelerator, slices.accelerator_count) == (
        ["ct6e-standard-4t"],
        "v6e",
        4,
    )
    assert (slices.topology, slices.hosts_per_slice, slices.min_nodes, slices.max_nodes) == ("4x4", 4, 4, 16)
    assert (slices.capacity, slices.labels["cloud.google.com/gke-spot"]) == ("spot", "true")
    assert slices.taints[0] == {"key": "google.com/tpu", "effect": "NoSchedule"}


@pytest.mark.parametrize(
    ("platform", "accelerator", "first", "chips", "nodes"),
    [
        ("gke", H100 | {"count": 2}, "a3-highgpu-2g", 2, 6),
        ("eks", H100 | {"count": 2}, "p5.48xlarge", 8, 2),
        ("gke", {"kind": "nvidia", "model": "A100", "mig": "1g.5gb"}, "a2-highgpu-1g", 1, 1),
        ("aks", H100, "Standard_ND96isr_H100_v5", 8, 6),
    ],
)
def test_pods_share_a_node_as_far_as_its_chips_go(platform, accelerator, first, chips, nodes):
    needs = node_requirements(one({"platform": platform}, accelerator=accelerator, replicas=6))["g"]
    assert (needs.machine_types[0], needs.accelerator_count, needs.max_nodes) == (first, chips, nodes)
