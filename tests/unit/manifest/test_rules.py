"""Each row is a mistake, the path that is blamed, and words of the message."""

import pytest

from pulumi_kuberay.manifest import render
from pulumi_kuberay.manifest.raycluster import REPLICA_NAME
from tests.support.configs import GB200, H100, TPU, config, errors, one, warnings

G = "worker_groups[g]"
RAW_G = "raw_spec.workerGroupSpecs[g]"
GKE = {"platform": "gke"}
AUTOSCALED = {"autoscaler": True}
RACKED = {"queue": {"name": "q", "topology": "rack"}}
ELASTIC = AUTOSCALED | {"queue": RACKED["queue"] | {"elastic": True}}
ONE_RACK = {"kueue.x-k8s.io/podset-required-topology": "rack"}
DATABASE = {"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": "db"}}}
OTHER_SLICES = {"topologyKey": "rack", "labelSelector": {}, "mismatchLabelKeys": [REPLICA_NAME]}
REDIS = {"fault_tolerance": {"redis_address": "redis:6379"}}
UNFINISHED = "pulumi-kuberay/unfinished"
SIDECAR = {"name": "log", "image": "i"}
OURS = {UNFINISHED: "x"}


def in_one_rack(topology_key="rack", **affinity):
    """Two slices whose group Kueue keeps in one rack, with these required terms beside their own."""
    terms = {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [t]} for kind, t in affinity.items()}
    return one(
        RACKED | GKE,
        replicas=2,
        num_of_hosts=2,
        accelerator=H100 | {"topology_key": topology_key},
        pod_annotations=ONE_RACK,
        pod_template={"spec": {"affinity": terms}},
    )


def on(version, **keys):
    return {"kuberay": {"version": version}, "auth": "disabled", **keys}


def raw_group(cluster=None, **fields):
    return one({"raw_spec": {"workerGroupSpecs": [{"groupName": "g", **fields}]}, **(cluster or {})})


def pod(**spec):
    return {"pod_template": {"spec": spec}}


def ray(**container):
    return pod(containers=[{"name": "ray", **container}])


MISTAKES = [
    # Keys and values
    (
        one(ray_start_params={"object-store-memory": "2Gi"}),
        f"{G}.ray_start_params.object-store-memory",
        "digits",
    ),
    (
        one(ray_resources={"object_store_memory": 100}),
        f"{G}.ray_resources.object_store_memory",
        "refused by Ray",
    ),
    *((config(ray_version=f"2.61.0-{end}"), "ray_version", 'write "2.61.0"') for end in ("gpu", "py312")),
    (config({"name": "G"}, {"name": "g"}), f"{G}.name", "only in case"),
    *((config({"name": name}), f"worker_groups[{name}].name", "each dot") for name in ("a..b", "a.-b")),
    (one(volume_mounts=[{"name": "shared-mem", "mountPath": "/dev/shm"}]), f"{G}.volume_mounts", "no volume"),
    (
        one(AUTOSCALED, volume_mounts=[{"name": "ray-logs", "mountPath": "/l"}]),
        f"{G}.volume_mounts",
        "no volume",
    ),
    (raw_group(numOfHosts=19), f"{RAW_G}.numOfHosts", "num_of_hosts instead"),
    (
        raw_group(maxReplicas=3) | {"worker_groups": [{"name": "g", "slice_dns": True}]},
        f"{RAW_G}.maxReplicas",
        "max_replicas instead",
    ),
    (one(on("1.8.0", ray_version="2.44.1"), ray_labels={"a": "b"}), f"{G}.ray_labels", "needs Ray 2.45"),
    (
        one(on("1.4.0"), ray_labels={"a": "b"}, ray_start_params={"labels": {"c": "d"}}),
        f"{G}.ray_start_params.labels",
        "use ray_labels",
    ),
    (config(name="My_Cluster", env={"A": {"config_secret": "k"}}), "name", "DNS label"),
    *(
        (config(**{key: None}), key, "is empty")
        for key in ("worker_groups", "workers", "fault_tolerance", "queue")
    ),
    (one(accelerator=None), f"{G}.accelerator", "is empty"),
    (one(replcas=2), f"{G}.replcas", "did you mean replicas?"),
    (one(minReplicas=1, min_replicas=1, max_replicas=2), f"{G}.min_replicas", "two spellings"),
    (config(ray_version=2.61), "ray_version", "2.61 was read as a number"),
    (config(python_version=3.1), "python_version", "quote it"),
    (config(kuberay={"version": 1.5}), "kuberay.version", "quote it"),
    (config(kuberay={"version": "1.3.2"}), "kuberay.version", "1.4.0 to 1.8"),
    ({"name": "c"}, "ray_version", "is required"),
    (config(autoscaler=None), "autoscaler", "is empty"),
    (config(autoscaler={}), "autoscaler", "is empty"),
    (one({"update": {"max_unavailable": 0}}), "update.max_unavailable", "1 or more"),
    (config(update={"allow": "head"}), "update.allow", "[head, gpu]"),
    (config(update={"strategy": "roling"}), "update.strategy", "did you mean rolling?"),
    (one(replicas=True), f"{G}.replicas", "whole number"),
    (one(env={"A": True}), f"{G}.env.A", "quote it"),
    (one(env={"A": 1.1}), f"{G}.env.A", "quote it"),
    (one(node_selector={"a": "b c"}), f"{G}.node_selector.a", "not a label value"),
    (one(ray_start_params={"num_cpus": 1}), f"{G}.ray_start_params.num_cpus", "like num-cpus"),
    (one(ray_resources={"it's": 1}), f"{G}.ray_resources.it's", "without quotes"),
    (one(ray_resources={"CPU": 1}, ray_start_params={"num-cpus": 2}), f"{G}.ray_resources.CPU", "keep one"),
    # Keys from elsewhere
    (config(max_replicas=2), "max_replicas", "it belongs on a worker group"),
    (config(max_unavailable=2), "max_unavailable", "it belongs under update"),
    (config(head={"replicas": 2}), "head.replicas", "it belongs on a worker group"),
    (one(namespace="a"), f"{G}.namespace", "it belongs on the cluster"),
    *((one(**{key: 1}), f"{G}.{key}", "use accelerator, as in") for key in ("gpu", "tpu", "numGpus")),
    (config(gpus=1), "gpus", "use accelerator "),
    (one(labels={}), f"{G}.labels", "did you mean pod_labels?"),
    (one(resources={}), f"{G}.resources", "use cpu and memory"),
    (one(npu=1), f"{G}.npu", ", and docs/reference/configuration.md lists all"),
    (config(notifications=1), "notifications", "the nearest are annotations, "),
    (one(cup=1), f"{G}.cup", "did you mean cpu?"),
    (one(mem=1), f"{G}.mem", "did you mean memory?"),
    # Our own annotations
    (config(annotations=OURS), f"annotations.{UNFINISHED}", "reserved"),
    (one({"defaults": False}, pod_annotations=OURS), f"{G}.pod_annotations.{UNFINISHED}", "reserved"),
    (one(pod_template={"metadata": {"annotations": OURS}}), f"{G}.pod_template.{UNFINISHED}", "reserved"),
    (config(head={"service": {"annotations": OURS}}), f"head.service.annotations.{UNFINISHED}", "reserved"),
    (
        config(raw_spec={"headServiceAnnotations": OURS}),
        f"raw_spec.headServiceAnnotations.{UNFINISHED}",
        "reserved",
    ),
    (config(annotations={"pulumi.com/patchForce": "false"}), "annotations.pulumi.com/patchForce", "remove"),
    # Quantities
    (one(memory="512m"), f"{G}.memory", "write 512Mi"),
    (one(memory=8), f"{G}.memory", "8Gi"),
    (one(memory="8GB"), f"{G}.memory", "16Gi"),
    (one(cpu="4Gi"), f"{G}.cpu", "millicores"),
    (one(cpu=-1), f"{G}.cpu", "not an amount"),
    (one(cpu={"request": 2, "limit": "500m"}), f"{G}.cpu", "above its limit of 500m"),
    (one(extended_resources={"nvidia.com/gpu": 0.5}), f"{G}.extended_resources.nvidia.com/gpu", "whole"),
    (
        one(**ray(resources={"limits": {"memory": "512m"}, "requests": None})),
        f"{G}.pod_template.memory",
        "512Mi",
    ),
    (one(**ray(resources={"requests": {"cpu": 3}})), f"{G}.pod_template.cpu", "above its limit"),
    # Groups and counts
    (config(worker_groups=[]), "worker_groups", "is empty"),
    (one({"workers": {}}), "workers", "beside worker_groups"),
    (config({"name": "g"}, {"name": "g"}), f"{G}.name", "duplicate"),
    (config({"name": "headgroup"}), "worker_groups[headgroup].name", "reserved"),
    (config(*({"name": f"g{n}"} for n in range(501))), "worker_groups", "at most 500"),
    (one(min_replicas=1), f"{G}.min_replicas", "needs max_replicas"),
    (one(min_replicas=3, max_replicas=2), f"{G}.min_replicas", "above max_replicas (2)"),
    (one(replicas=5, min_replicas=1, max_replicas=2), f"{G}.replicas", "(1..2)"),
    (one(num_of_hosts=0), f"{G}.num_of_hosts", "1 or more"),
    (raw_group(minReplicas=3), f"{RAW_G}.minReplicas", "above maxReplicas"),
    (raw_group(replicas=3), f"{RAW_G}.replicas", "clamps"),
    (raw_group(numOfHosts=0), f"{RAW_G}.numOfHosts", "no pods"),
    (one(env={"BIG": "x" * 1_600_000}), G, "above the API server's limit"),
    # Names
    (config(name="1st"), "name", "start it with a letter"),
    (config(name="a.b"), "name", "DNS label"),
    (config(name="a" * 54), "name", "at most 53"),
    (config(name="a" * 51), "name", "gets cut"),
    (config({"name": "a_b"}), "worker_groups[a_b].name", "DNS label"),
    (one({"name": "a" * 49}), f"{G}.name", "by 1 characters"),
    (config(service_account="a" * 51, **AUTOSCALED), "service_account", "gets cut"),
    (one(GKE | {"name": "a" * 42}, accelerator=TPU), "name", "at most 41"),
    (config({"name": "G", "accelerator": TPU}, **GKE), "worker_groups[G].name", "TPU host names"),
    (config({"name": "a.b", "slice_dns": True}), "worker_groups[a.b].name", "host name"),
    # The operator's own rules
    (
        one(**pod(containers=[{"name": "ray", "$patch": "delete"}])),
        f"{G}.pod_template.containers",
        "no container",
    ),
    (config(annotations={"ray.io/ft-enabled": "true"}, **REDIS), "annotations.ray.io/ft-enabled", "refused"),
    (config(head={"env": {"RAY_REDIS_ADDRESS": "r"}}), "head.env.RAY_REDIS_ADDRESS", "redis_address"),
    (config(env={"REDIS_PASSWORD": "p"}, **REDIS), "env.REDIS_PASSWORD", "redis_password"),
    (
        config(head={"ray_start_params": {"redis-password": "p"}}, **REDIS),
        "head.ray_start_params.redis-password",
        "use",
    ),
    (config(head={"env": {"REDIS_USERNAME": "u"}}), "head.env.REDIS_USERNAME", "redis_username"),
    (raw_group(AUTOSCALED, suspend=True), f"{RAW_G}.suspend", "autoscaler"),
    (raw_group(on("1.5.1"), suspend=True), f"{RAW_G}.suspend", "RayJobDeletionPolicy"),
    (config(env={"RAY_enable_autoscaler_v2": 1}, **AUTOSCALED), "env.RAY_enable_autoscaler_v2", "version"),
    (config(env={"RAY_enable_autoscaler_v2": 1}), "env.RAY_enable_autoscaler_v2", "without the autoscaler"),
    (
        one(on("1.7.0", **AUTOSCALED), **pod(restartPolicy="Always")),
        f"{G}.pod_template.restartPolicy",
        "Never",
    ),
    (
        raw_group(resources={"a": "1"}, rayStartParams={"num-cpus": "1"}),
        f"{RAW_G}.resources",
        "beside the start param",
    ),
    (one(ray_start_params={"labels": "a=b"}), f"{G}.ray_start_params.labels", "ray_labels"),
    (raw_group(labels={"a": "b c"}), f"{RAW_G}.a", "label value"),
    (config(ray_version="2.51.1"), "auth", "auth: disabled"),
    ({"name": "c", "image": "example.com/trainer:7"}, "auth", "set ray_version"),
    (
        config(raw_spec={"authOptions": {"enableK8sTokenAuth": True, "secretName": "s"}}),
        "raw_spec.authOptions.enableK8sTokenAuth",
        "no Secret",
    ),
    (one(idle_timeout_seconds=5), f"{G}.idle_timeout_seconds", "v2"),
    (raw_group(priority=1), f"{RAW_G}.priority", "v2"),
    (
        config(autoscaler={"env": {"KUBERAY_GEN_AUTOSCALER_START_CMD": "x"}}),
        "autoscaler.env.KUBERAY_GEN_AUTOSCALER_START_CMD",
        "operator",
    ),
    (
        config(
            labels={"ray.io/originated-from-crd": "RayJob"}, raw_spec={"upgradeStrategy": {"type": "None"}}
        ),
        "raw_spec.upgradeStrategy.type",
        "RayJob",
    ),
    (config(raw_spec={"managedBy": "me"}), "raw_spec.managedBy", "kuberay-operator"),
    (
        config(raw_spec={"idleTerminationOptions": {"timeoutSeconds": 60}}),
        "raw_spec.idleTerminationOptions",
        "v2",
    ),
    (
        config(raw_spec={"networkPolicy": {"workerGroups": [{"groupName": "x"}]}}),
        "raw_spec.networkPolicy.workerGroups[x]",
        "no group",
    ),
    (
        config(env={"RAY_USE_TLS": 1}, raw_spec={"tlsOptions": {"enabled": True}}),
        "env.RAY_USE_TLS",
        "managed",
    ),
    (
        config(**REDIS, raw_spec={"gcsFaultToleranceOptions": {"backend": "rocksdb"}}),
        "raw_spec.gcsFaultToleranceOptions.redisAddress",
        "redis backend",
    ),
    (
        config(raw_spec={"historyServerOptions": {}}),
        "raw_spec.historyServerOptions.collectorOptions.env",
        "STORAGE_BACKEND",
    ),
    # What the declared operator lacks
    (config(kuberay={"version": "1.5.0"}), "auth", "auth: disabled"),
    (config(kuberay={"version": "1.5.1"}, auth={"secret_name": "s"}), "auth.secret_name", "1.6.0"),
    (raw_group(on("1.4.2"), labels={"a": "b"}), f"{RAW_G}.labels", "1.5.0 or later"),
    (
        config(**on("1.5.1"), raw_spec={"upgradeStrategy": {"type": "Recreate"}}),
        "raw_spec.upgradeStrategy",
        "1.6.0",
    ),
    (config(**on("1.7.0"), raw_spec={"idleSuspend": True}), "raw_spec.idleSuspend", "1.8.0"),
    (
        one(on("1.4.0"), **ray(restartPolicyRules=[])),
        f"{G}.pod_template.spec.containers[ray].restartPolicyRules",
        "lacks",
    ),
    (
        config(kuberay={"version": "1.4.2", "multi_host_indexing": True}, auth="disabled"),
        "kuberay.multi_host_indexing",
        "lacks",
    ),
    # Kubernetes-shaped values
    (one(tolerations=[{"key": "k", "effect": "NoShedule"}]), f"{G}.tolerations", "did you mean NoSchedule?"),
    (config(volumes=[{"name": "v", "emptydir": {}}]), "volumes[v].emptydir", "did you mean emptyDir?"),
    (one(volume_mounts=[{"name": "data", "mountPath": "/d"}]), f"{G}.volume_mounts", "no volume"),
    (one(**pod(containers=[{"name": "ray-worker"}])), f"{G}.pod_template.ray-worker", "call it ray"),
    (one(**pod(containers=[{"image": "x"}])), f"{G}.pod_template.spec.containers[0]", "add name"),
    (one(**pod(containers="x")), f"{G}.pod_template.spec.containers", "not a list"),
    (one(pod_labels={"ray.io/group": "x"}), f"{G}.pod_labels.ray.io/group", "KubeRay sets"),
    (
        config(head={"service": {"ports": [{"name": "dashboard", "port": 80}]}}),
        "head.service.ports[dashboard]",
        "already",
    ),
    # The cluster's keys for every pod, and containers beside Ray's
    (one({"tolerations": [{"effect": "NoSchedule"}]}, tolerations=[{"key": "k"}]), "tolerations", "no key"),
    (one({"pod_labels": {"ray.io/group": "x"}}, pod_labels={"a": "b"}), "pod_labels.ray.io/group", "sets"),
    (one({"env": {"RAY_AUTH_MODE": "disabled"}}, env={"A": "b"}), "env.RAY_AUTH_MODE", "contradicts"),
    (one(on("1.7.0", restart_policy="Always", **AUTOSCALED)), "restart_policy", "Never"),
    (one({"sidecars": [{"name": "log"}]}), "sidecars[log].image", "required"),
    (one(sidecars=[SIDECAR | {"name": "Log"}]), f"{G}.sidecars[Log]", "DNS label"),
    (
        one(sidecars=[SIDECAR | {"resources": {"limits": {"memory": "64m"}}}]),
        f"{G}.sidecars[log].resources.memory",
        "64Mi",
    ),
    (
        one(init_containers=[SIDECAR | {"volumeMounts": [{"name": "v", "mountPath": "/v"}]}]),
        f"{G}.init_containers[log].volumeMounts",
        "no volume",
    ),
    (one(ray_start_params_verbatim={"num-cpus": "x"}), f"{G}.ray_start_params_verbatim.num-cpus", "digits"),
    (one({"defaults": False}, defaults=True, accelerator=H100), "platform", "is required"),
    (one(GKE, defaults=False, capacity="spot"), f"{G}.capacity", "defaults: true"),
    (one({"defaults": False}, defaults=True, tolerations=[{}]), f"{G}.tolerations", "no key"),
    # Accelerators and slices
    (one(accelerator=TPU), "platform", "is required"),
    (one(GKE, accelerator=TPU, num_of_hosts=2), f"{G}.num_of_hosts", "4"),
    (one(GKE, accelerator=GB200, num_of_hosts=19), f"{G}.num_of_hosts", "18"),
    (
        one(GKE, accelerator=H100, extended_resources={"nvidia.com/gpu": 1}),
        f"{G}.extended_resources.nvidia.com/gpu",
        "contradicts",
    ),
    (
        one({"platform": "aks"}, accelerator={"kind": "amd", "model": "MI300X"}),
        f"{G}.image",
        "publishes none",
    ),
    (
        one(GKE, accelerator=TPU, ray_resources={"TPU-v6e-16-head": 1}),
        f"{G}.ray_resources.TPU-v6e-16-head",
        "host 0",
    ),
    (
        one(GKE | AUTOSCALED, accelerator=TPU | {"multislice": True}, max_replicas=2),
        f"{G}.accelerator.multislice",
        "fixed",
    ),
    (one({"autoscaler": {"version": "v1"}}, num_of_hosts=2), f"{G}.num_of_hosts", "v2"),
    (
        one(AUTOSCALED | {"ray_version": "2.40.0", "auth": "disabled"}, num_of_hosts=2),
        f"{G}.num_of_hosts",
        "2.51.0",
    ),
    (one(AUTOSCALED, ray_resources={"half": 0.5}), f"{G}.ray_resources.half", "whole number"),
    (one(replicas=200, num_of_hosts=4, slice_dns=True), f"{G}.slice_dns", "800 Services"),
    (one(on("1.5.1"), slice_dns=True), f"{G}.slice_dns", "RayMultiHostIndexing"),
    # Kueue
    (config(queue="q", **AUTOSCALED), "autoscaler", "elastic: true"),
    (config(queue="q", suspend=False), "suspend", "belongs to Kueue"),
    (one(RACKED, replicas=0, num_of_hosts=2), f"{G}.replicas", "topology"),
    (one(RACKED, replicas=1, max_replicas=4, num_of_hosts=2), f"{G}.min_replicas", "topology"),
]


@pytest.mark.parametrize(("data", "path", "words"), MISTAKES, ids=[row[1] for row in MISTAKES])
def test_a_mistake_is_refused_once_with_its_path_and_fix(data, path, words):
    (fault,) = errors(data)
    assert fault.startswith(f"{path}: ")
    assert words in fault


DOUBTS = [
    (config(auth="disabled", head={"enable_ingress": True}), "head.enable_ingress", "without auth"),
    (config(**GKE, head={"accelerator": H100, "image": "rayproject/ray:2.61.0"}), "head.image", "no CUDA"),
    (one(defaults=False, tolerations=[{}]), f"{G}.tolerations", "no key"),
    (
        config(autoscaler={"volume_mounts": [{"name": "v", "mountPath": "/v"}]}),
        "autoscaler.volume_mounts",
        "no volume",
    ),
    (config(*({"name": f"g{n}"} for n in range(8)), queue="q"), "worker_groups", "0.18 admits 9"),
    (config(annotations={"pulumi.com/patchForce": "true"}), "annotations.pulumi.com/patchForce", "no effect"),
    (one(ray_resources={"gpu": 1}), f"{G}.ray_resources.gpu", "write GPU"),
    (
        one(GKE, accelerator=H100, image="rayproject/ray:2.61.0"),
        f"{G}.image",
        "give the group rayproject/ray:2.61.0-cu128",
    ),
    (
        one(GKE, accelerator=GB200, image="rayproject/ray:2.61.0-gpu"),
        f"{G}.image",
        "12.1, and GB200 needs 12.8",
    ),
    (one(GKE, accelerator=GB200, image="rayproject/ray:2.61.0-cu128"), f"{G}.image", "arm64"),
    (
        one(
            {"platform": "aks", "image": "rayproject/ray:2.61.0"},
            accelerator={"kind": "amd", "model": "MI300X"},
        ),
        "image",
        "no runtime",
    ),
    (one(GKE, accelerator=TPU, env={"TPU_WORKER_ID": 0}), f"{G}.env.TPU_WORKER_ID", "each host"),
    (
        one(GKE, accelerator=GB200, num_of_hosts=2, env={"RAY_OVERRIDE_LABELS": "{}"}),
        f"{G}.env.RAY_OVERRIDE_LABELS",
        "ray.io/gpu-domain",
    ),
    (config(head={"memory": "1Gi"}), "head.memory", "too small"),
    (one(image="rayproject/ray:2.60.1"), f"{G}.image", "Ray 2.60.1"),
    (one(image="rayproject/ray:2.61.0-py312"), f"{G}.image", "Python"),
    (
        config(auth="disabled", head={"service": {"type": "LoadBalancer"}}),
        "head.service.type",
        "without auth",
    ),
    (one(on("1.5.1"), num_of_hosts=2), f"{G}.num_of_hosts", "atomic"),
    (one(RACKED, replicas=2, num_of_hosts=2), f"{G}.replicas", "more than one rack"),
    (one(ELASTIC, replicas=2, num_of_hosts=2), f"{G}.replicas", "more than one rack"),
    (one(ELASTIC, min_replicas=1, max_replicas=2, num_of_hosts=2), f"{G}.max_replicas", "more than one rack"),
    (
        one(RACKED | GKE, replicas=2, accelerator=TPU, pod_annotations=ONE_RACK),
        f"{G}.replicas",
        "stay pending",
    ),
    (in_one_rack("block"), f"{G}.replicas", "stay pending"),
    (in_one_rack(podAntiAffinity=OTHER_SLICES), f"{G}.replicas", "stay pending"),
    (
        one(RACKED | GKE, replicas=2, num_of_hosts=2, accelerator=H100 | {"topology_key": "rack"}),
        f"{G}.replicas",
        "stay pending",
    ),
    (
        raw_group(RACKED, groupName="r", numOfHosts=2, template=ray(image="i")["pod_template"]),
        "raw_spec.workerGroupSpecs[r].numOfHosts",
        "does not apply",
    ),
    (one(max_replicas=4), f"{G}.max_replicas", "without the autoscaler"),
    (one({"update": {"allow": ["gg"]}}), "update.allow", "did you mean g?"),
    (raw_group({"defaults": False}, replicas=3), f"{RAW_G}.replicas", "clamps"),
    (
        one({"platform": "eks"}, accelerator={"kind": "nvidia", "model": "GB300"}),
        f"{G}.accelerator.model",
        "label",
    ),
]


@pytest.mark.parametrize(("data", "path", "words"), DOUBTS, ids=[row[1] for row in DOUBTS])
def test_a_doubt_is_a_warning(data, path, words):
    (warning,) = warnings(data)
    assert warning.startswith(f"{path}: ")
    assert words in warning


@pytest.mark.parametrize(
    "data",
    [
        config(head={"service": {"type": "LoadBalancer"}}),
        one(AUTOSCALED, **pod(restartPolicy="Always")),
        one(GKE, accelerator=H100, image="rayproject/ray:2.61.0-cu118"),
        one(GKE, accelerator=GB200, num_of_hosts=2),
        one(volume_mounts=[{"name": "shared-mem", "mountPath": "/shm"}]),
        config(**AUTOSCALED, head={"volume_mounts": [{"name": "ray-logs", "mountPath": "/l"}]}),
        raw_group(maxReplicas=3),
        one(RACKED, replicas=1, num_of_hosts=2),
        one(RACKED, replicas=2),
        one(RACKED, replicas=2, num_of_hosts=2, pod_annotations=ONE_RACK),
        in_one_rack(),
        in_one_rack(podAffinity=DATABASE, podAntiAffinity=DATABASE),
        one(on("1.4.0"), ray_start_params={"labels": "a=b"}),
        one({"platform": "eks"}, accelerator={"kind": "nvidia", "model": "GB300"}, node_selector={"a": "b"}),
    ],
)
def test_what_only_looks_like_a_mistake_passes(data):
    assert render(data, "ray").warnings == []


def mount(name):
    return {"volume_mounts": [{"name": name, "mountPath": "/data"}]}


@pytest.mark.parametrize(
    ("data", "paths"),
    [
        (one(cpu="x", **mount("cpu-cache")), [f"{G}.cpu", f"{G}.volume_mounts"]),
        (one({"platform": "x"}, **mount("platform")), ["platform", f"{G}.volume_mounts"]),
        (one({"queue": ""}, **mount("queue")), ["queue", f"{G}.volume_mounts"]),
        (
            config({"name": "g", "volumes": "x"}, {"name": "h", **mount("v")}),
            [f"{G}.volumes", "worker_groups[h].volume_mounts"],
        ),
        # In the rest, the second fault would only follow from the first.
        (one({"volumes": "x"}, **mount("v")), ["volumes"]),
        (one({"platform": "x"}, accelerator=H100), ["platform"]),
        (config(namespace="A", create_namespace=True), ["namespace"]),
        ({"name": "c", "head": {"image": "a b"}}, ["head.image"]),
        (one(update={"max_surge": "x", "max_unavailable": 0}), [f"{G}.update.max_surge"]),
    ],
)
def test_a_bad_key_hides_only_the_faults_that_follow_from_it(data, paths):
    assert [fault.partition(":")[0] for fault in errors(data)] == paths
