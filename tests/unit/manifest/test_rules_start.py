"""Ray starts, or we said why not. Each row is a config, the path that is blamed, and words of the message."""

import json

import pytest
import yaml

from pulumi_kuberay.cli import main
from pulumi_kuberay.manifest import render
from tests.support.configs import config, errors, one, warnings
from tests.support.docs import CHECKOUT, blocks

G = "worker_groups[g]"
FLAG, HEAD_FLAG = f"{G}.ray_start_params", "head.ray_start_params"
AUTOSCALED = {"autoscaler": True}
REDIS = {"fault_tolerance": {"redis_address": "redis:6379"}}
GPU = {"accelerator": {"kind": "nvidia", "model": "L4", "count": 4}}
GENERIC = {"platform": "generic"}
TLS = {"RAY_USE_TLS": "1", "RAY_TLS_SERVER_CERT": "/c", "RAY_TLS_SERVER_KEY": "/k", "RAY_TLS_CA_CERT": "/a"}
RECONNECT = "RAY_gcs_rpc_server_reconnect_timeout_s"
OVERWRITE = {"annotations": {"ray.io/overwrite-container-cmd": "true"}}
PROBE = {"httpGet": {"path": "/api/healthz", "port": 52365}}
TYPO = {"num-cpu": 2}


def flags(params, cluster=None, **keys):
    return one(cluster, ray_start_params=params, **keys)


def head_flags(params, **cluster):
    return config(head={"ray_start_params": params}, **cluster)


def on(kuberay="1.8.0", ray="2.61.0"):
    return {"kuberay": {"version": kuberay}, "ray_version": ray, "auth": "disabled"}


def patched(cluster=None, **container):
    return one(cluster, pod_template={"spec": {"containers": [{"name": "ray", **container}]}})


def raw_flags(params):
    return one({"raw_spec": {"workerGroupSpecs": [{"groupName": "g", "rayStartParams": params}]}})


CANNOT_START = [
    (flags(TYPO), f"{FLAG}.num-cpu", "did you mean num-cpus?"),
    (flags({"frobnicate": True}), f"{FLAG}.frobnicate", "ray start --help"),
    (raw_flags({"num-cpu": "2"}), "raw_spec.workerGroupSpecs[g].rayStartParams.num-cpu", "num-cpus"),
    (flags({"storage": "/s"}), f"{FLAG}.storage", "dropped after 2.47"),
    (head_flags({"proxy-server-url": "u"}, ray_version="2.54.1"), f"{HEAD_FLAG}.proxy-server-url", "2.55"),
    *(
        (flags({flag: value}), f"{FLAG}.{flag}", "only for the head")
        for flag, value in (("include-dashboard", False), ("port", 6380), ("system-config", {"a": 1}))
    ),
    (flags({"disable-usage-stats": 1}), f"{FLAG}.disable-usage-stats", "true or false"),
    (flags({"node-manager-port": "x"}), f"{FLAG}.node-manager-port", "a whole number"),
    (head_flags({"system-config": "{a"}), f"{HEAD_FLAG}.system-config", "a mapping"),
    (flags({"include-log-monitor": True}, on("1.6.0")), f"{FLAG}.include-log-monitor", "write 1"),
    (head_flags({"temp-dir": "ray"}), f"{HEAD_FLAG}.temp-dir", "relative"),
    (flags({"system-reserved-cpu": 1}), f"{FLAG}.system-reserved-cpu", "enable-resource-isolation"),
    # The object store
    (flags({"object-store-memory": 5 * 10**9}, memory="4Gi"), f"{FLAG}.object-store-memory", "limit of 4Gi"),
    (flags({"object-store-memory": 2000}), f"{FLAG}.object-store-memory", "minimum"),
    (
        flags({"object-store-memory": 2 * 10**10}, memory="64Gi", shm_size="8Gi"),
        f"{FLAG}.object-store-memory",
        "/dev/shm",
    ),
    # Ports
    (head_flags({"dashboard-port": 8080}), f"{HEAD_FLAG}.dashboard-port", "metrics-export-port too"),
    (flags({"node-manager-port": 12345}), f"{FLAG}.node-manager-port", "10002 to 19999"),
    (flags({"max-worker-port": 60000}), f"{FLAG}.max-worker-port", "52365"),
    (flags({"min-worker-port": 20000}), f"{FLAG}.min-worker-port", "no range"),
    (flags({"worker-port-list": "9000,8080"}), f"{FLAG}.worker-port-list", "8080"),
    (flags({"worker-port-list": "9000-9100"}), f"{FLAG}.worker-port-list", "commas"),
    (flags({"runtime-env-agent-port": 80}), f"{FLAG}.runtime-env-agent-port", "1024"),
    # The pod
    (one(command=["echo hello\n"]), f"{G}.command", "syntax error"),
    (one(GENERIC, env={"CUDA_VISIBLE_DEVICES": "0,1"}, **GPU), f"{G}.env.CUDA_VISIBLE_DEVICES", "fewer"),
    (config(sidecars=[{"name": "autoscaler", "image": "i"}], **AUTOSCALED), "sidecars[autoscaler]", "adds"),
]


@pytest.mark.parametrize(("data", "path", "words"), CANNOT_START, ids=[row[1] for row in CANNOT_START])
def test_what_cannot_start_is_refused(data, path, words):
    (fault,) = errors(data)
    assert fault.startswith(f"{path}: ")
    assert words in fault


@pytest.mark.parametrize(
    "data",
    [
        flags(TYPO, image="example.com/ray:2.61.0"),
        flags(TYPO, {"ray_version": "2.99.0"}),
        flags(TYPO, on(ray="2.9.3")),
        flags(TYPO, {"defaults": False}),
        flags(TYPO, defaults=False),
        flags(TYPO, replicas=0),
        flags(TYPO, {"suspend": True}),
        flags(TYPO, command=["pip install -U ray"]),
        flags({"num-cpu": False}),
    ],
)
def test_a_stack_that_may_run_is_only_warned(data):
    (warning,) = warnings(data)
    assert warning.startswith(f"{FLAG}.num-cpu: is not a flag")


MISBEHAVES = [
    # Flags that do nothing, or not what they seem to
    (flags({"dashboard-host": "0.0.0.0"}), f"{FLAG}.dashboard-host", "no effect on a worker"),
    (flags({"temp-dir": "t"}, {"ray_version": "2.54.1"}), f"{FLAG}.temp-dir", "no effect on a worker"),
    (flags({"block": 1}), f"{FLAG}.block", "KubeRay sets it"),
    (one(command=["/start.sh\n"]), f"{G}.command", "syntax error"),
    (flags({"block": False}), f"{FLAG}.block", "KubeRay sets it"),
    (flags({"include-log-monitor": False}, on("1.6.0")), f"{FLAG}.include-log-monitor", "write 0"),
    (flags({"address": "other:6379"}), f"{FLAG}.address", "joining"),
    (head_flags({"address": "redis:6379"}), f"{HEAD_FLAG}.address", "fault_tolerance"),
    (flags({"node-ip-address": "$POD_IP"}), f"{FLAG}.node-ip-address", "ray_start_params_verbatim"),
    (flags({"object-store-memory": 10**9}, shm_size="512Mi"), f"{FLAG}.object-store-memory", "on disk"),
    (one(ray_resources={"memory": 10**11}), f"{G}.ray_resources.memory", "cannot fit"),
    # Ports and probes
    (head_flags({"metrics-export-port": 9400}), f"{HEAD_FLAG}.metrics-export-port", "name: metrics"),
    (one(ports=[{"name": "metrics", "containerPort": 9400}]), f"{G}.ports[metrics]", "8080"),
    (head_flags({"dashboard-port": 80}, defaults=False), f"{HEAD_FLAG}.dashboard-port", "name: dashboard"),
    (
        config(
            defaults=False,
            head={"ports": [{"containerPort": 80}], "service": {"type": "NodePort"}},
            auth="token",
        ),
        "head.ports",
        "gcs-server",
    ),
    (head_flags({"dashboard-host": "127.0.0.1"}), f"{HEAD_FLAG}.dashboard-host", "head Service"),
    (head_flags({"include-dashboard": False}), f"{HEAD_FLAG}.include-dashboard", "Jobs API"),
    (head_flags({"include-dashboard": False}, **on("1.5.1")), f"{HEAD_FLAG}.include-dashboard", "never"),
    (flags({"dashboard-agent-listen-port": 9000}, on("1.5.1")), f"{FLAG}.dashboard-agent-listen-port", "1.6"),
    (flags({"dashboard-agent-listen-port": 0}), f"{FLAG}.dashboard-agent-listen-port", "fixed port"),
    (flags({"dashboard-agent-listen-port": 9000}, liveness_probe=PROBE), f"{G}.liveness_probe", "probe 9000"),
    (one(readiness_probe={"tcpSocket": {"port": "agent"}}), f"{G}.readiness_probe", "no port"),
    (one({"ray_version": "2.52.1", "image": "example.com/slim:1"}), "image", "wget"),
    # The pod
    (one(command=["sleep", "infinity"]), f"{G}.command", "before `ray start`"),
    (patched(command=["tail", "-f", "/dev/null"]), f"{G}.pod_template.command", "before `ray start`"),
    (one(command=["bash", "-c"], args=["pip install x"]), f"{G}.command", "quoting"),
    (one(command=["bash", "-c", "ray start --address=h:6379"]), f"{G}.command", "--block"),
    (
        flags({"num-cpus": 1}, command=["sh", "-c", "ray start --block"]),
        f"{FLAG}.num-cpus",
        "own `ray start`",
    ),
    (config(**OVERWRITE), "head.command", "adds no `ray start`"),
    (one({"host_network": True}), "host_network", "dns_policy: ClusterFirstWithHostNet"),
    (one(pod_template={"spec": {"hostNetwork": True}}), f"{G}.pod_template.hostNetwork", "DNS"),
    (one(dns_policy="Default"), f"{G}.dns_policy", "DNS"),
    (
        one(security_context={"readOnlyRootFilesystem": True}),
        f"{G}.security_context.readOnlyRootFilesystem",
        "/tmp",
    ),
    (config(automount_service_account_token=False, **AUTOSCALED), "automount_service_account_token", "API"),
    (
        one(init_containers=[{"name": "wait-gcs-ready", "image": "i"}]),
        f"{G}.init_containers[wait-gcs-ready]",
        "adds",
    ),
    # Variables
    (one({"env": TLS} | AUTOSCALED, env={"A": "b"}), "env.RAY_USE_TLS", "autoscaler.env"),
    (one({"head": {"env": TLS}}), "head.env.RAY_USE_TLS", "does not reach g"),
    (one({"env": {"RAY_USE_TLS": "1"}}), "env.RAY_USE_TLS", "RAY_TLS_CA_CERT"),
    (
        config(env={"RAY_AUTH_TOKEN": {"secret": "s", "key": "k"}}, **AUTOSCALED),
        "env.RAY_AUTH_TOKEN",
        "auth.secret_name",
    ),
    (one(env={"RAY_NODE_TYPE_NAME": "x"}), f"{G}.env.RAY_NODE_TYPE_NAME", "no effect"),
    (one(env={"PATH": "/opt/bin:$(PATH)"}), f"{G}.env.PATH", "whole PATH"),
    (one({"env": {"HTTP_PROXY": "http://proxy"}}), "env.HTTP_PROXY", "no_proxy"),
    (one(env={"RAY_ADDRESS": "ray://head:10001"}), f"{G}.env.RAY_ADDRESS", "GCS address"),
    (
        one(GENERIC | {"env": {"NVIDIA_VISIBLE_DEVICES": "all"}}, **GPU),
        "env.NVIDIA_VISIBLE_DEVICES",
        "plugin",
    ),
    # Fault tolerance
    (one(REDIS | {"env": {RECONNECT: 300}}), f"env.{RECONNECT}", "larger"),
    (config(fault_tolerance={"redis_address": "localhost:6380"}), "fault_tolerance.redis_address", "stops"),
    (
        config(
            fault_tolerance={"redis_address": "r:6379", "external_storage_namespace": "a"},
            env={"RAY_external_storage_namespace": "b"},
        ),
        "env.RAY_external_storage_namespace",
        "overrides",
    ),
    # What Ray is told
    (one(AUTOSCALED, cpu="1500m"), f"{G}.cpu", "Ray is told 2"),
    (one(AUTOSCALED, defaults=False), f"{G}.cpu", "autoscaler exits"),
    (one(memory={"request": "8Gi"}), f"{G}.memory", "whole node"),
    (one(GENERIC | {"image": "rayproject/ray:2.61.0-gpu"}, **GPU), f"{HEAD_FLAG}.num-gpus", "num-gpus: 0"),
    (one(GENERIC | {"image": "example.com/trainer:1"}, **GPU), f"{HEAD_FLAG}.num-gpus", "num-gpus: 0"),
    (
        one(AUTOSCALED, extended_resources={"habana.ai/gaudi": 8}),
        f"{G}.extended_resources.habana.ai/gaudi",
        "use accelerator",
    ),
    (one({"defaults": False}, **GPU), f"{G}.accelerator.model", f"defaults: true on {G}"),
    # Versions
    (one({"python_version": "3.9"}), "python_version", "after 2.51"),
    ({"image": "rayproject/ray:2.54.1-py314"}, "image", "before 2.55"),
    (one(on(ray="2.30.0")), "ray_version", "2.38"),
]


@pytest.mark.parametrize(("data", "path", "words"), MISBEHAVES, ids=[row[1] for row in MISBEHAVES])
def test_what_misbehaves_is_warned_of_once(data, path, words):
    (warning,) = warnings(data)
    assert warning.startswith(f"{path}: ")
    assert words in warning


@pytest.mark.parametrize(
    "data",
    [
        head_flags({"port": 6380, "dashboard-port": 8266, "system-config": {"a": 1}, "log-color": False}),
        flags({"storage": "/s"}, on(ray="2.47.1")),
        flags({"disable-usage-stats": False, "include-log-monitor": False, "temp-dir": "/t"}),
        flags({"object-store-memory": 10**11, "plasma-directory": "/data"}),
        flags({"min-worker-port": 0, "max-worker-port": 0, "node-manager-port": 12345}),
        flags({"metrics-export-port": 9400}, ports=[{"name": "metrics", "containerPort": 9400}]),
        flags({"dashboard-agent-listen-port": 9000}),
        raw_flags({"node-manager-port": "$PORT", "node-ip-address": "$(POD_IP)"}),
        one(ray_start_params_verbatim={"node-ip-address": "$POD_IP"}),
        one(command=["source /env.sh && pip install x"]),
        one(
            OVERWRITE | {"head": {"args": ["$KUBERAY_GEN_RAY_START_CMD"]}},
            args=["$KUBERAY_GEN_RAY_START_CMD"],
        ),
        one(host_network=True, dns_policy="ClusterFirstWithHostNet"),
        one({"env": TLS, "autoscaler": {"env": TLS}}),
        one(REDIS, env={RECONNECT: 900}),
        one(cpu="500m"),
        one(AUTOSCALED, cpu="500m", ray_resources={"CPU": 1}),
        one(GENERIC | {"image": "rayproject/ray:2.61.0-gpu", "head": {"ray_resources": {"GPU": 0}}}, **GPU),
        one(GENERIC | {"defaults": False}, defaults=True, **GPU),
        one({"defaults": False}, node_selector={"pool": "l4"}, **GPU),
        one(on("1.5.1"), image="example.com/slim:1", readiness_probe=PROBE, liveness_probe=PROBE),
        one(on(ray="2.51.2") | {"python_version": "3.9"}),
    ],
)
def test_what_starts_draws_no_warning(data):
    assert warnings(data) == []


def test_a_secret_flag_is_not_repeated():
    assert "hunter2" not in str(warnings(flags({"redis-password": "hunter2"}, command=["ray start --block"])))


def test_the_shipped_stacks_draw_no_warning(capsys):
    assert main(["validate", *map(str, CHECKOUT.glob("stacks/Pulumi.*.yaml"))]) == 0
    assert capsys.readouterr().err == ""


def test_the_network_recipes_draw_no_warning():
    efa, infiniband, gke = (
        render(yaml.safe_load(text), "c") for text in blocks("docs/reference/networks.md", "yaml")
    )
    assert [*efa.warnings, *infiniband.warnings, *gke.warnings] == []
    annotations = gke.cr["spec"]["workerGroupSpecs"][0]["template"]["metadata"]["annotations"]
    assert len(json.loads(annotations["networking.gke.io/interfaces"])) == 9


def test_the_manual_states_the_releases_in_the_table_of_flags():
    table = json.loads((CHECKOUT / "components/pulumi_kuberay/manifest/rules/ray_flags.json").read_text())
    assert (
        "Ray {first} to {last}".format(**table["head"]) in (CHECKOUT / "docs/reference/checks.md").read_text()
    )


def raw_group(**fields):
    return {"raw_spec": {"workerGroupSpecs": [{"groupName": "g", **fields}]}}


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (flags(TYPO, raw_group(suspend=True)), "num-cpus"),
        (
            flags({"object-store-memory": 9 * 10**9}, memory="8Gi", security_context={"privileged": True}),
            "memory limit",
        ),
        (
            one(
                raw_group(resources={"GPU": "1"}),
                extended_resources={"nvidia.com/gpu": 2},
                env={"CUDA_VISIBLE_DEVICES": "0"},
            ),
            "CUDA_VISIBLE_DEVICES",
        ),
    ],
)
def test_a_group_that_may_run_today_is_only_warned(data, words):
    assert any(words in warning for warning in warnings(data))


@pytest.mark.parametrize(("name", "paths"), [("shm", ["/dev/shm/"]), ("shared-mem", [])])
def test_a_store_may_be_as_large_as_the_pods_own_shared_memory(name, paths):
    data = flags(
        {"object-store-memory": 30 * 10**9},
        memory={"request": "8Gi"},
        volumes=[{"name": name, "emptyDir": {"medium": "Memory"}}],
        volume_mounts=[{"name": name, "mountPath": path} for path in paths],
    )
    assert warnings(data) == []
