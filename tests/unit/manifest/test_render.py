import json
import re
import subprocess

import jsonschema
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from pulumi_kuberay.manifest import render
from pulumi_kuberay.testing import rendered
from tests.support.configs import GB200, H100, TPU, config, env_of, group_of, one, pod_of
from tests.support.docs import CHECKOUT

GKE = {"platform": "gke"}
CRDS = CHECKOUT.parent / "shared/data/crds"


def label(name):
    return {"fieldRef": {"fieldPath": f"metadata.labels['ray.io/{name}']"}}


def test_a_group_overrides_the_clusters_defaults():
    shared = {
        "env": {"A": "cluster", "B": "cluster"},
        "volumes": [{"name": "v", "emptyDir": {}}],
        "volume_mounts": [{"name": "v", "mountPath": "/v"}],
        "service_account": "cluster",
        "image_pull_secrets": ["one"],
    }
    own = {
        "env": {"B": "own"},
        "volumes": [{"name": "v", "configMap": {"name": "m"}}],
        "image_pull_secrets": ["two"],
    }
    data = one(shared, **own, service_account="own", image="own:1")
    pod = pod_of(data)
    assert env_of(data) == {"A": "cluster", "B": "own"}
    assert env_of(data, "head") == {"A": "cluster", "B": "cluster"}
    assert (pod["volumes"], pod["serviceAccountName"]) == (own["volumes"], "own")
    assert pod["imagePullSecrets"] == [{"name": "one"}, {"name": "two"}]
    assert pod["containers"][0]["volumeMounts"] == shared["volume_mounts"]
    assert (pod["containers"][0]["image"], rendered(data).container("head")["image"]) == (
        "own:1",
        "rayproject/ray:2.61.0",
    )


def test_a_variable_follows_those_that_it_refers_to_whatever_the_order_of_keys():
    env = {"A": "$(Z)/x", "M": "m", "Z": "$(M)"}
    assert list(env_of(one(env=env))) == list(env_of(one(env=dict(reversed(env.items()))))) == ["M", "Z", "A"]


def test_the_escape_hatches_merge_by_name_and_raw_spec_last():
    containers = [
        {"name": "logs", "image": "logs:1"},
        {"name": "ray", "image": "template:1", "env": [{"name": "B", "valueFrom": label("group")}]},
    ]
    last = {
        "template": {
            "spec": {"containers": [{"name": "ray", "image": "raw:1"}], "nodeSelector": {"gone": None}}
        }
    }
    data = config(
        {"name": "other"},
        {
            "name": "g",
            "env": {"A": "a", "B": "b"},
            "node_selector": {"gone": "x", "kept": "y"},
            "pod_template": {"spec": {"containers": containers}},
        },
        raw_spec={"workerGroupSpecs": [{"groupName": "g", **last}]},
    )
    pod = pod_of(data)
    assert [(each["name"], each["image"]) for each in pod["containers"]] == [
        ("ray", "raw:1"),
        ("logs", "logs:1"),
    ]
    assert pod["containers"][0]["env"] == [
        {"name": "A", "value": "a"},
        {"name": "B", "valueFrom": label("group")},
    ]
    assert pod["nodeSelector"] == {"kept": "y"}
    assert list(rendered(data).groups) == ["other", "g"]


def test_options_of_the_cluster():
    data = config(
        autoscaler={"idle_timeout_seconds": 0, "memory": "1Gi"},
        fault_tolerance={"redis_address": "r:1", "redis_password": {"secret": "s", "key": "k"}},
        auth={"secret_name": "mine"},
        head={"service": {"type": "NodePort", "annotations": {"a": "b"}}, "ray_start_params": {"port": 7000}},
    )
    spec = rendered(data).manifest["spec"]
    sidecar = {"cpu": "500m", "memory": "1Gi"}
    assert spec["autoscalerOptions"] == {
        "version": "v2",
        "idleTimeoutSeconds": 0,
        "resources": {"requests": sidecar, "limits": sidecar},
    }
    assert spec["gcsFaultToleranceOptions"]["redisPassword"] == {
        "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}
    }
    assert spec["authOptions"] == {"mode": "token", "secretName": "mine"}
    assert (spec["headGroupSpec"]["serviceType"], spec["headServiceAnnotations"]) == ("NodePort", {"a": "b"})
    assert (spec["workerGroupSpecs"], spec["suspend"]) == ([], False)
    assert {"name": "gcs-server", "containerPort": 7000} in rendered(data).container("head")["ports"]


def test_old_operators_get_what_they_understand():
    old = {"kuberay": {"version": "1.4.2"}, "auth": "disabled", "autoscaler": {"version": "v1"}}
    data = one(old, ray_labels={"b": "2", "a": "1"})
    spec = rendered(data).manifest["spec"]
    assert "authOptions" not in spec
    assert spec["autoscalerOptions"] == {"env": [{"name": "RAY_AUTH_MODE", "value": "disabled"}]}
    assert env_of(data, "head") == {"RAY_AUTH_MODE": "disabled", "RAY_enable_autoscaler_v2": "0"}
    assert group_of(data)["rayStartParams"] == {"labels": "a=1,b=2"}


def test_defaults_false_adds_nothing_but_stamps():
    cluster = rendered(config({"name": "g", "accelerator": TPU}, image="i", ray_version=None, defaults=False))
    assert cluster.manifest["spec"].keys() == {"headGroupSpec", "workerGroupSpecs"}
    assert cluster.head["template"]["spec"] == {"containers": [{"name": "ray", "image": "i"}]}
    chips = {"google.com/tpu": "4"}
    assert cluster.groups["g"]["template"]["spec"] == {
        "containers": [{"name": "ray", "image": "i", "resources": {"requests": chips, "limits": chips}}]
    }


def through_kubelet_and_bash(params):
    """The arguments that `ray start` gets: the operator pastes, the kubelet expands, and bash splits."""
    line = " ".join(f"--{flag}={value}" for flag, value in params.items())
    line = re.sub(r"\$\$|\$\((\w+)\)", lambda match: "expanded" if match[1] else "$", line)
    output = subprocess.run(["bash", "-c", f"printf '%s\\0' {line}"], capture_output=True, check=True).stdout
    return dict(word.decode().removeprefix("--").split("=", 1) for word in output.split(b"\0")[:-1])


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"'\"\\$()` \n;*~!#{}é", "$(HOME)", "$HOME", "a"])).map("".join))
def test_any_text_reaches_ray_start_as_it_was_written(text):
    nested = {"spill": json.dumps({"path": text}), "n": [1, True]}
    seen = through_kubelet_and_bash(
        group_of(one(replicas=0, ray_start_params={"temp-dir": text, "system-config": nested}))[
            "rayStartParams"
        ]
    )
    assert seen["temp-dir"] == text
    assert json.loads(seen["system-config"]) == nested


def test_shell_operator_and_autoscaler_read_the_same_resources():
    data = one(
        ray_resources={"CPU": 0, "my $lot; `x`": 2.0},
        ray_start_params={"resources": {"b": "1"}, "block": True},
    )
    params, expected = group_of(data)["rayStartParams"], {"my $lot; `x`": 2, "b": 1}
    assert (params["num-cpus"], params["block"]) == ("0", "true")
    assert json.loads(through_kubelet_and_bash(params)["resources"]) == expected
    assert json.loads(params["resources"].strip("'\"` ")) == expected
    by_autoscaler = json.loads(params["resources"][1:-1].replace("\\", ""))
    assert by_autoscaler == expected
    assert {type(amount) for amount in by_autoscaler.values()} == {int}


def test_a_tpu_host_learns_who_it_is():
    data = one(
        GKE,
        accelerator=TPU | {"topology": "2x4", "chips_per_host": 4, "multislice": True},
        replicas=3,
        slice_dns=True,
    )
    hosts = "train-g-$(SLICE_INDEX)-0,train-g-$(SLICE_INDEX)-1"
    assert env_of(data) == {
        "SLICE_NAME": label("worker-group-replica-name"),
        "SLICE_INDEX": label("worker-group-replica-index"),
        "SLICE_HOST_INDEX": label("replica-host-index"),
        "SLICE_HOST_COUNT": "2",
        "SLICE_HOSTNAMES": hosts,
        "TPU_WORKER_ID": label("replica-host-index"),
        "TPU_NAME": "g-$(SLICE_INDEX)",
        "TPU_WORKER_HOSTNAMES": hosts,
        "TPU_ACCELERATOR_TYPE": "v6e-8",
        "TPU_TOPOLOGY": "2x4",
        "MEGASCALE_NUM_SLICES": "3",
        "MEGASCALE_SLICE_ID": label("worker-group-replica-index"),
        "MEGASCALE_PORT": "8081",
        "MEGASCALE_COORDINATOR_ADDRESS": "train-g-0-0",
    }
    names = list(env_of(data))
    assert names.index("SLICE_INDEX") < min(names.index("TPU_NAME"), names.index("SLICE_HOSTNAMES"))
    assert [each["metadata"]["name"] for each in render(data, "c").companions] == [
        f"train-g-{i}-{h}" for i in range(3) for h in range(2)
    ]


def test_an_nvlink_slice_has_its_domain_and_claim():
    data = one(GKE | {"python_version": "3.12"}, accelerator=GB200, num_of_hosts=18)
    pod, (domain,) = pod_of(data), render(data, "c").companions
    (claim,) = pod["resourceClaims"]
    assert domain["spec"]["channel"]["resourceClaimTemplate"]["name"] == claim["resourceClaimTemplateName"]
    assert pod["containers"][0]["resources"]["claims"] == [{"name": claim["name"]}]
    assert pod["containers"][0]["image"] == "rayproject/ray:2.61.0-py312-cu128-aarch64"
    assert json.loads(env_of(data)["RAY_OVERRIDE_LABELS"]) == {"ray.io/gpu-domain": "$(SLICE_NAME)"}
    (term,) = pod["affinity"]["podAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    assert (term["topologyKey"], term["matchLabelKeys"]) == (
        "nvidia.com/gpu.clique",
        ["ray.io/worker-group-replica-name"],
    )


@pytest.mark.parametrize("version", ["1.4.2", "1.5.1"])
def test_without_indexing_nothing_depends_on_its_labels(version):
    old = GKE | {"kuberay": {"version": version}, "auth": "disabled"}
    data = config(
        {"name": "t", "accelerator": TPU}, {"name": "g", "accelerator": GB200, "num_of_hosts": 2}, **old
    )
    assert not re.search("replica-(name|index|host)|SLICE_", json.dumps(render(data, "c").objects))


def test_a_template_depends_on_no_other_group_and_on_no_count():
    before = rendered(config({"name": "g", "accelerator": TPU, "slice_dns": True}, **GKE))
    others = (
        {"name": "h", "accelerator": H100},
        {"name": "g", "accelerator": TPU, "slice_dns": True, "replicas": 5},
    )
    after = rendered(config(*others, **GKE))
    assert (after.head, after.groups["g"]["template"]) == (before.head, before.groups["g"]["template"])


def closed(schema):
    if isinstance(schema, dict) and "properties" in schema:
        return schema | {
            "additionalProperties": False,
            "properties": {k: closed(v) for k, v in schema["properties"].items()},
        }
    return schema | {"items": closed(schema["items"])} if "items" in schema else schema


@pytest.mark.skipif(not CRDS.exists(), reason="KubeRay's published CRDs are not beside the checkout")
@pytest.mark.parametrize("version", ["1.4.2", "1.5.0", "1.6.2", "1.7.0"])
def test_the_published_crd_accepts_what_is_rendered_for_it(version):
    crd = yaml.load((CRDS / f"raycluster-v{version}.yaml").read_text(), yaml.CSafeLoader)
    schema = next(v for v in crd["spec"]["versions"] if v["name"] == "v1")["schema"]["openAPIV3Schema"]
    groups = (
        {"name": "t", "accelerator": TPU, "idle_timeout_seconds": 5},
        {"name": "g", "accelerator": GB200, "num_of_hosts": 2},
    )
    options = {"autoscaler": True, "auth": "disabled", "fault_tolerance": {"redis_address": "r:1"}}
    spec = rendered(config(*groups, kuberay={"version": version}, **GKE, **options)).manifest["spec"]
    validator = jsonschema.Draft4Validator(closed(schema["properties"]["spec"]))
    assert [error.message for error in validator.iter_errors(spec)] == []
    assert not validator.is_valid(spec | {"idleSuspend": True})


@pytest.mark.parametrize(("ray", "labelled"), [("2.44.1", False), ("2.45.0", True)])
def test_only_a_ray_that_reads_label_pairs_gets_them(ray, labelled):
    group = group_of(one(GKE | {"ray_version": ray, "auth": "disabled"}, accelerator=H100))
    assert ("labels" in group) == labelled


def test_on_kuberay_1_4_the_labels_flag_joins_the_other_labels():
    old = GKE | {"kuberay": {"version": "1.4.2"}, "auth": "disabled"}
    group = group_of(one(old, accelerator=H100, ray_labels={"a": "b"}, ray_start_params={"labels": "c=d"}))
    assert group["rayStartParams"]["labels"] == "a=b,ray.io/accelerator-type=H100,c=d"
