"""Hypothesis strategies for `cluster` mappings. Nearly all are valid; a test filters out the rest."""

from hypothesis import strategies as st

from pulumi_kuberay.spec.groups import PodDefaults

LOGS = {"name": "logs", "image": "fluent-bit:3"}
PROBE = {"tcpSocket": {"port": 52365}}
SPREAD = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
IN_ZONE = {"key": "zone", "operator": "In", "values": ["a"]}
AFFINITY = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [IN_ZONE]}]}}}

# Keys whose value renders as it is written: the key, its field, and a sample.
POD_FIELDS = [
    ("init_containers", "initContainers", [LOGS]),
    ("automount_service_account_token", "automountServiceAccountToken", False),
    ("pod_security_context", "securityContext", {"fsGroup": 100}),
    ("priority_class", "priorityClassName", "high"),
    ("runtime_class", "runtimeClassName", "nvidia"),
    ("scheduler_name", "schedulerName", "volcano"),
    ("node_selector", "nodeSelector", {"pool": "ml"}),
    ("tolerations", "tolerations", [{"operator": "Exists"}]),
    ("affinity", "affinity", AFFINITY),
    ("topology_spread_constraints", "topologySpreadConstraints", [SPREAD]),
    ("host_network", "hostNetwork", True),
    ("host_ipc", "hostIPC", True),
    ("host_pid", "hostPID", False),
    ("host_aliases", "hostAliases", [{"ip": "10.0.0.1", "hostnames": ["store"]}]),
    ("share_process_namespace", "shareProcessNamespace", True),
    ("dns_policy", "dnsPolicy", "ClusterFirstWithHostNet"),
    ("dns_config", "dnsConfig", {"searches": ["example.com"]}),
    ("restart_policy", "restartPolicy", "Never"),
    ("termination_grace_period_seconds", "terminationGracePeriodSeconds", 0),
]
CONTAINER_FIELDS = [
    ("image_pull_policy", "imagePullPolicy", "Always"),
    ("command", "command", ["pip", "install"]),
    ("args", "args", ["torch"]),
    ("working_dir", "workingDir", "/app"),
    ("ports", "ports", [{"name": "app", "containerPort": 9000}]),
    ("lifecycle", "lifecycle", {"postStart": {"exec": {"command": ["true"]}}}),
    ("startup_probe", "startupProbe", PROBE),
    ("readiness_probe", "readinessProbe", PROBE),
    ("liveness_probe", "livenessProbe", PROBE),
    ("security_context", "securityContext", {"runAsUser": 1000}),
]

TEXT = st.sampled_from(["etl", "007", "yes", "1.10", "", "two words", "it's $(HOME)", 'a "b"\nc', "Zürich"])
LABELS = st.dictionaries(
    st.sampled_from(["team", "example.com/tier", "zone"]), st.sampled_from(["ml", "1", "on", ""]), max_size=2
)
ANNOTATIONS = st.dictionaries(st.sampled_from(["note", "example.com/owner"]), TEXT, max_size=2)
SECRET = st.fixed_dictionaries({"secret": st.sampled_from(["hf", "redis"]), "key": st.just("token")})
POD_IP = {"value_from": {"fieldRef": {"fieldPath": "status.podIP"}}}
ENV = st.dictionaries(
    st.sampled_from(["A", "MODE", "Z_9", "a.b"]), TEXT | SECRET | st.sampled_from([8080, POD_IP]), max_size=3
)
CPU = st.sampled_from([1, 0.5, "1500m", {"request": "500m", "limit": 2}, {"limit": 4}, {"request": 1}])
MEMORY = st.sampled_from(["4Gi", "8G", "4096Mi", {"request": "2Gi", "limit": "4Gi"}, {"request": "4Gi"}])
TOLERATIONS = st.lists(
    st.sampled_from([{"operator": "Exists"}, {"key": "spot", "value": "true", "effect": "NoSchedule"}]),
    max_size=2,
)
PARAMS = st.fixed_dictionaries(
    {},
    optional={
        "num-cpus": st.sampled_from([0, "2"]),
        "include-dashboard": st.booleans(),
        "temp-dir": st.sampled_from(["/tmp/ray", "/tmp/a b", "it's", "$HOME"]),
        "system-config": st.just({"spill": {"type": "fs", "paths": ["/a b"]}}),
    },
)
POD_TEMPLATE = st.sampled_from(
    [
        {"spec": {"containers": [{"name": "logs", "image": "fluent-bit:3", "args": ["-v"]}]}},
        {"spec": {"initContainers": [{"name": "warm", "image": "busybox:1"}], "hostNetwork": True}},
        {"spec": {"containers": [{"name": "ray", "ports": [{"name": "extra", "containerPort": 9000}]}]}},
        {"metadata": {"finalizers": ["example.com/hold"]}, "spec": {"terminationGracePeriodSeconds": 0}},
    ]
)
STORAGE = st.sampled_from(["data", "scratch"]).map(
    lambda name: {
        "volumes": [{"name": name, "emptyDir": {}}],
        "volume_mounts": [{"name": name, "mountPath": f"/{name}"}],
    }
)
HARDWARE = st.sampled_from(
    [
        {"accelerator": {"kind": "tpu", "model": "v6e", "topology": "4x4"}},
        {"accelerator": {"kind": "tpu", "model": "v5e", "topology": "2x4", "chips_per_host": 4}},
        {"accelerator": {"kind": "tpu", "model": "v4", "topology": "2x2x1"}, "capacity": "spot"},
        {"accelerator": {"kind": "nvidia", "model": "L4"}},
        {
            "accelerator": {"kind": "nvidia", "model": "H100", "count": 8},
            "num_of_hosts": 2,
            "slice_dns": True,
        },
        {"accelerator": {"kind": "nvidia", "model": "GB200", "count": 4}, "num_of_hosts": 18},
        {
            "accelerator": {"kind": "custom", "resource": "example.com/npu", "ray_resource": "NPU"},
            "image": "n:1",
        },
        {"num_of_hosts": 3, "slice_dns": True},
    ]
)
COUNTS = st.sampled_from(
    [
        {"replicas": 0},
        {"replicas": 3},
        {"max_replicas": 4},
        {"min_replicas": 0, "max_replicas": 2},
        {"min_replicas": 1, "replicas": 2, "max_replicas": 5},
    ]
)


def some(**keys):
    """A mapping with some of these keys."""
    return st.fixed_dictionaries({}, optional=keys)


def merged(*parts):
    """The union of mappings, each of which may be left out."""
    drawn = st.tuples(*(st.just({}) | part for part in parts))
    return drawn.map(lambda mappings: {key: value for each in mappings for key, value in each.items()})


def a_few(samples):
    return st.lists(st.sampled_from(samples), max_size=4).map(dict)


SAMPLES = [(key, value) for key, _, value in POD_FIELDS + CONTAINER_FIELDS]
SAMPLES += [
    ("sidecars", [{"name": "proxy", "image": "proxy:1"}]),
    ("shm_size", "1Gi"),
    ("env_order", ["Z_9", "A"]),
    ("resource_claims", [{"name": "nic", "resourceClaimName": "rdma"}]),
    ("ray_start_params_verbatim", {"node-ip-address": "$POD_IP"}),
    ("defaults", False),
    ("accelerator", {"kind": "nvidia", "count": 3}),
]
EVERY_POD = merged(
    STORAGE,
    a_few([sample for sample in SAMPLES if sample[0] in PodDefaults.model_fields]),
    some(
        image=st.sampled_from(["rayproject/ray:2.61.0-py312", "example.com/team/ray:v7"]),
        image_pull_secrets=st.lists(st.sampled_from(["hub", "ecr"]), unique=True),
        env=ENV,
        env_from=st.just([{"configMapRef": {"name": "settings"}}]),
        service_account=st.sampled_from(["ray", "trainer"]),
        restart_token=st.sampled_from(["2026-01-02", 7]),
    ),
)
POD = merged(
    EVERY_POD,
    a_few(SAMPLES),
    some(
        cpu=CPU,
        memory=MEMORY,
        extended_resources=st.just({"ephemeral-storage": "10Gi", "example.com/nic": 1}),
    ),
    some(node_selector=LABELS, tolerations=TOLERATIONS, priority_class=st.just("high")),
    some(pod_labels=LABELS, pod_annotations=ANNOTATIONS),
    some(ray_start_params=PARAMS, ray_resources=st.just({"io": 2, "a b": 1}), ray_labels=LABELS),
    some(pod_template=POD_TEMPLATE) | st.just({"container_name": "main"}),
)
SERVICE = some(
    type=st.sampled_from(["ClusterIP", "LoadBalancer"]),
    annotations=ANNOTATIONS,
    ports=st.just([{"name": "extra", "port": 9000}]),
)
GROUPS = st.dictionaries(
    st.sampled_from(["cpu", "gpu", "workers"]), merged(POD, COUNTS, HARDWARE), max_size=3
).map(
    lambda groups: (
        {"worker_groups": [{"name": name, **group} for name, group in groups.items()]} if groups else {}
    )
)
AUTOSCALER = st.booleans() | some(
    version=st.sampled_from(["v1", "v2"]), idle_timeout_seconds=st.just(0), cpu=CPU, env=ENV
).filter(bool)
FAULT_TOLERANCE = st.fixed_dictionaries(
    {"redis_address": st.just("redis:6379")},
    optional={"redis_username": st.just("ray") | SECRET, "redis_password": SECRET},
)

CLUSTERS = st.builds(
    lambda groups, rest: {"ray_version": "2.61.0", "platform": "gke", **groups, **rest},
    GROUPS,
    merged(
        EVERY_POD,
        some(head=merged(POD, some(service=SERVICE))),
        some(labels=LABELS, annotations=ANNOTATIONS, namespace=st.just("ml")),
        some(autoscaler=AUTOSCALER, fault_tolerance=FAULT_TOLERANCE),
        some(auth=st.sampled_from(["token", "disabled", {"secret_name": "mine"}]), defaults=st.booleans()),
        some(suspend=st.booleans())
        | some(queue=st.sampled_from(["batch", {"name": "batch", "elastic": True, "priority_class": "low"}])),
        st.just({"namespace": "new", "create_namespace": True}),
        st.sampled_from(["1.4.2", "1.5.1", "1.7.0"]).map(
            lambda v: {"kuberay": {"version": v}, "auth": "disabled"}
        ),
        some(raw_spec=st.just({"headGroupSpec": {"enableIngress": True}})),
    ),
)
