"""The typed keys for a pod's Kubernetes fields."""

import pulumi
import pytest

from pulumi_kuberay import ClusterSpec
from pulumi_kuberay.manifest import keys, render
from pulumi_kuberay.manifest.fields import type_at
from pulumi_kuberay.spec import Autoscaler, Head, WorkerGroup
from pulumi_kuberay.spec.deferred import find_deferred
from pulumi_kuberay.spec.groups import PodDefaults
from tests.support.configs import H100, TPU, config, env_of, errors, group_of, one, pod_of, warnings
from tests.support.strategies import AFFINITY, CONTAINER_FIELDS, LOGS, POD_FIELDS, PROBE, REQUIRED

GKE = {"platform": "gke"}


def head_of(data):
    return render(data, "ray").cr["spec"]["headGroupSpec"]


def ray_of(data):
    return pod_of(data)["containers"][0]


@pytest.mark.parametrize(("key", "field", "value"), POD_FIELDS + CONTAINER_FIELDS)
def test_a_key_renders_as_its_field_would_through_pod_template(key, field, value):
    fields = {field: value}
    if (key, field, value) in CONTAINER_FIELDS:
        fields = {"containers": [{"name": "ray", **fields}]}
    expected = group_of(one(pod_template={"spec": fields}))
    assert group_of(one(**{key: value})) == expected
    if key in PodDefaults.model_fields:
        assert group_of(one({key: value})) == expected


@pytest.mark.parametrize(
    ("table", "model", "holder"),
    [
        (keys.AUTOSCALER, Autoscaler, ["autoscalerOptions"]),
        (keys.GROUP, WorkerGroup, ["workerGroupSpecs"]),
        (keys.POD, Head, ["headGroupSpec", "template", "spec"]),
        (keys.CONTAINER, Head, ["headGroupSpec", "template", "spec", "containers"]),
    ],
)
def test_the_tables_name_real_keys_and_real_fields(table, model, holder):
    assert table.keys() - {"resources"} <= model.model_fields.keys()
    assert all(type_at(*holder, field) for field in table.values())


@pytest.mark.parametrize(
    ("path", "key"),
    [
        ("template.spec.containers.#0.livenessProbe.periodSeconds", "liveness_probe.periodSeconds"),
        ("template.spec.containers.#0.resources.limits.nvidia.com/gpu", "nvidia.com/gpu limit"),
        ("template.spec.containers.#0.stdin", "stdin"),
        ("template.spec.containers.logs.image", "sidecars.logs.image"),
        ("template.spec.securityContext.fsGroup", "pod_security_context.fsGroup"),
        ("template.metadata.annotations.pulumi-kuberay/restart-token", "restart_token"),
        ("autoscalerOptions.upscalingMode", "autoscaler.upscaling_mode"),
        ("labelRefs", "labelRefs"),
    ],
)
def test_a_field_is_named_by_its_key(path, key):
    assert keys.config_key(path) == key


def test_a_pod_adds_to_the_clusters_mappings_and_lists():
    shared = {
        "node_selector": {"pool": "ml", "zone": "a"},
        "tolerations": [{"key": "a", "operator": "Exists"}],
        "security_context": {"runAsNonRoot": True},
        "sidecars": [LOGS, {"name": "proxy", "image": "proxy:1"}],
        "host_network": True,
    }
    own = {
        "node_selector": {"zone": "b"},
        "tolerations": [{"key": "b", "operator": "Exists"}],
        "security_context": {"runAsUser": 1},
        "sidecars": [LOGS | {"image": "vector:1"}],
        "host_network": False,
    }
    pod = pod_of(one(shared, **own))
    assert pod["nodeSelector"] == {"pool": "ml", "zone": "b"}
    assert [each["key"] for each in pod["tolerations"]] == ["a", "b"]
    assert pod["containers"][0]["securityContext"] == {"runAsNonRoot": True, "runAsUser": 1}
    assert [each["image"] for each in pod["containers"][1:]] == ["proxy:1", "vector:1"]
    assert pod["hostNetwork"] is False


def test_affinity_keeps_what_the_accelerator_needs():
    pod = pod_of(one({"platform": "generic"}, accelerator=H100, affinity=AFFINITY))
    (term,) = pod["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"]
    assert [each["key"] for each in term["matchExpressions"]] == ["nvidia.com/gpu.product", "zone"]


def test_the_heads_ports_add_to_rays_own_and_replace_by_name_or_number():
    ports = [{"name": "serve", "containerPort": 9000}, {"name": "ui", "containerPort": 8265}]
    (ray,) = head_of(config(head={"ports": ports}))["template"]["spec"]["containers"]
    assert [port["name"] for port in ray["ports"]] == ["gcs-server", "client", "serve", "ui"]


def test_the_ray_container_gets_each_claim():
    claim = {"name": "nic", "resourceClaimTemplateName": "rdma"}
    assert pod_of(one(resource_claims=[claim]))["resourceClaims"] == [claim]
    assert ray_of(one(resource_claims=[claim]))["resources"]["claims"] == [{"name": "nic"}]


def test_shm_size_mounts_one_memory_volume():
    pod = pod_of(one({"shm_size": "1Gi"}, shm_size="4Gi"))
    assert pod["volumes"] == [{"name": "shared-mem", "emptyDir": {"medium": "Memory", "sizeLimit": "4Gi"}}]
    assert pod["containers"][0]["volumeMounts"] == [{"name": "shared-mem", "mountPath": "/dev/shm"}]


def test_env_order_comes_first_and_keeps_references_working():
    env = {"A": "1", "B": "2", "Y": "$(Z)", "Z": "3"}
    assert list(env_of(one(env=env, env_order=["Y", "B"]))) == ["Z", "Y", "B", "A"]
    assert "worker_groups[g].env_order" in warnings(one(env=env, env_order=["C"]))[0]


def test_a_variable_can_come_from_any_source():
    source = {"fieldRef": {"fieldPath": "status.podIP"}}
    assert env_of(one(env={"IP": {"valueFrom": source}})) == {"IP": source}


def test_only_the_verbatim_flags_reach_the_shell_unquoted():
    data = one(ray_start_params={"temp-dir": "/$A"}, ray_start_params_verbatim={"node-ip-address": "$IP"})
    assert group_of(data)["rayStartParams"] == {"node-ip-address": "$IP", "temp-dir": "'/$A'"}


def test_a_disabled_autoscaler_keeps_its_options_and_derives_nothing():
    spec = render(one({"autoscaler": {"enabled": False, "idle_timeout_seconds": 5}}), "ray").cr["spec"]
    assert (spec["enableInTreeAutoscaling"], spec["autoscalerOptions"]) == (False, {"idleTimeoutSeconds": 5})


def test_a_secret_output_in_a_sidecar_is_not_taken_for_a_variable_of_rays():
    secret = object.__new__(pulumi.Output)
    spec = ClusterSpec.model_validate(config(sidecars=[LOGS | {"env": [secret]}], env={"A": secret}))
    assert {each.location[0]: each.takes_secret for each in find_deferred(spec)} == {
        "env": True,
        "sidecars": False,
    }


@pytest.mark.parametrize(("kind", "image"), [("nvidia", None), ("amd", "rocm:1")])
def test_any_gpu_needs_no_platform_and_selects_no_node(kind, image):
    group = group_of(one(accelerator={"kind": kind, "count": 3}, image=image))
    pod = group["template"]["spec"]
    assert not pod.keys() & {"nodeSelector", "affinity"}
    assert (group["rayStartParams"], group.get("labels")) == ({"num-gpus": "3"}, None)
    assert pod["containers"][0]["resources"]["limits"][f"{kind}.com/gpu"] == "3"
    assert pod["containers"][0]["image"] == (image or "rayproject/ray:2.61.0-cu128")


@pytest.mark.parametrize(("kind", "lack"), [("nvidia", "CUDA for NVIDIA"), ("amd", "runtime for AMD")])
def test_any_gpu_warns_of_an_image_that_cannot_drive_it(kind, lack):
    assert any(
        lack in each for each in warnings(one(accelerator={"kind": kind}, image="rayproject/ray:2.61.0"))
    )


def test_the_head_gets_what_a_group_gets_from_an_accelerator():
    head, group = head_of(config(head={"accelerator": H100}, **GKE)), group_of(one(GKE, accelerator=H100))
    del head["template"]["spec"]["containers"][0]["ports"]
    assert head["template"]["spec"] == group["template"]["spec"]
    assert head["rayStartParams"] == group["rayStartParams"]


def test_an_imported_cluster_gains_a_typed_group_and_no_other_template_changes():
    imported = {"defaults": False, "image": "rayproject/ray:2.61.0-cu128", **GKE}
    before = render(config({"name": "old"}, **imported), "ray").cr["spec"]
    new = {"name": "new", "defaults": True, "accelerator": H100}
    after = render(config({"name": "old"}, new, **imported), "ray").cr["spec"]
    added = after["workerGroupSpecs"].pop()
    assert after == before
    assert added["template"]["spec"]["nodeSelector"] == pod_of(one(GKE, accelerator=H100))["nodeSelector"]


def test_one_pod_can_do_without_defaults():
    data = one({"head": {"defaults": False}}, defaults=False)
    assert (
        ray_of(data).keys() == head_of(data)["template"]["spec"]["containers"][0].keys() == {"name", "image"}
    )


GROUP = "worker_groups[g]"
SHM = {"volumes": [{"name": "v", "emptyDir": {}}], "volume_mounts": [{"name": "v", "mountPath": "/dev/shm"}]}
REFUSED = {
    f"{GROUP}.liveness_probe.period: unknown field": one(liveness_probe=PROBE | {"period": 1}),
    "security_context.runAsUser": one({"security_context": {"runAsUser": "root"}}),
    f"{GROUP}.ports[app].containerPort: is required": one(ports=[{"name": "app"}]),
    f"{GROUP}.command": one(command="pip install torch"),
    f'{GROUP}.image_pull_policy: "always"': one(image_pull_policy="always"),
    f"{GROUP}.shm_size: 64 means 64 bytes": one(shm_size=64),
    f'{GROUP}.shm_size: "1Gi" is given beside': one(shm_size="1Gi", **SHM),
    f"{GROUP}.env.A.value_from.fieldref": one(env={"A": {"value_from": {"fieldref": {}}}}),
    f"{GROUP}.extended_resources.example.com/nic.limit": one(
        extended_resources={"example.com/nic": {"limit": 0.5}}
    ),
    f"{GROUP}.ray_start_params_verbatim.num-cpus": one(
        ray_start_params={"num-cpus": 1}, ray_start_params_verbatim={"num-cpus": "$N"}
    ),
    f"{GROUP}.ray_start_params_verbatim.resources": one(
        GKE, accelerator=H100, ray_start_params_verbatim={"resources": "'{}'"}
    ),
    f"{GROUP}.accelerator.mig": one(accelerator={"kind": "nvidia", "mig": "1g.10gb"}),
    f"{GROUP}.accelerator.model: is empty": one(accelerator={"kind": "nvidia", "model": None}),
    'head.accelerator.topology: "4x4" is a slice of 4 hosts': config(head={"accelerator": TPU}, **GKE),
    "platform: is required to find nodes for the head": config(head={"accelerator": H100}),
    "termination_grace_period_seconds: 60 would kill": one(
        {"termination_grace_period_seconds": 60}, update={"drain_seconds": 600}
    ),
}


@pytest.mark.parametrize(("start", "data"), REFUSED.items(), ids=REFUSED)
def test_a_mistake_is_refused_at_its_key(start, data):
    assert errors(data)[0].startswith(start)
