"""Rendering an import gives the source back."""

import copy
import json
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, assume, given, settings

from pulumi_kuberay.faults import SpecError
from pulumi_kuberay.files import dump, dump_all, read_documents, read_stack, read_stacks
from pulumi_kuberay.importer import import_cluster
from pulumi_kuberay.kinds.importer import import_any
from pulumi_kuberay.kinds.registry import BY_KEY
from pulumi_kuberay.manifest import kueue, render
from pulumi_kuberay.spec.groups import PodDefaults
from tests.support.strategies import CLUSTERS, CONTAINER_FIELDS, POD_FIELDS

ROOT = Path(__file__).parents[3]
SAMPLES = sorted(ROOT.parent.glob("shared/data/kuberay-samples/*.yaml"))
ABSENT = pytest.param(None, marks=pytest.mark.skip(reason="KubeRay's samples are not beside the checkout"))
IMAGE = "rayproject/ray:2.61.0"
GROUP_DEFAULTS = {"replicas": 0, "minReplicas": 0, "maxReplicas": 2**31 - 1, "numOfHosts": 1, "priority": 0}


def facts(value, path=()):
    """Every scalar by its path. Stricter than the product's normaliser, and independent of it."""
    if isinstance(value, dict) and "groupName" in value:
        value = GROUP_DEFAULTS | value
    if value is None or (path and str(path[-1]).startswith("pulumi-kuberay/revision")):
        return {}
    if not isinstance(value, dict | list):
        return {path: str(value) if {"limits", "requests"} & set(path) else value}
    children = value.items() if isinstance(value, dict) else enumerate(value)
    found = {at: fact for key, child in children for at, fact in facts(child, (*path, key)).items()}
    return found or (
        {path: {}}
        if str(path[-1]).endswith(("Dir", "Service", "Selector")) and path[-1] != "nodeSelector"
        else {}
    )


@pytest.fixture
def round_trip(tmp_path):
    """Import a source, save the stack file, read and render it, and compare with what is expected."""

    def round_trip(source, expected=None, others=(), **options):
        untouched = copy.deepcopy(source)
        imported = import_cluster([source, *others], **options)
        path = tmp_path / "Pulumi.dev.yaml"
        path.write_text(dump({"config": {"kuberay:cluster": imported.config}}), encoding="utf-8")
        cr = render(read_stack(str(path)).cluster, "dev").cr
        assert facts(cr) == facts(expected or source)
        assert cr == render(imported.spec, "dev").cr
        assert source == untouched
        return imported

    return round_trip


def template(pod=None, metadata=None, **container):
    spec = {"containers": [{"name": "ray", "image": IMAGE, **container}], **(pod or {})}
    return {"metadata": metadata, "spec": spec}


def group(name="cpu", **fields):
    return {
        "groupName": name,
        "replicas": 1,
        "minReplicas": 1,
        "maxReplicas": 1,
        "template": template(),
    } | fields


def cluster(*groups, head=None, metadata=None, **spec):
    sections = {
        "headGroupSpec": {"template": template()} | (head or {}),
        "workerGroupSpecs": list(groups) or None,
    }
    metadata = {"name": "train"} | (metadata or {})
    return {"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": metadata, "spec": sections | spec}


def env(*pairs):
    return [{"name": name, "value": value} for name, value in pairs]


def is_patched(config):
    return "raw_spec" in config or "pod_template" in dump(config)


def said(imported):
    assert all(note.warning for note in imported.notes)
    return "\n".join(map(str, imported.notes))


@pytest.mark.parametrize("path", SAMPLES or [ABSENT], ids=lambda path: path and path.name)
def test_kuberays_samples(round_trip, path):
    (source,) = (
        each for each in yaml.safe_load_all(path.read_text()) if each and each["kind"] == "RayCluster"
    )
    documents = read_documents(str(path))
    imported = round_trip(source, others=[each for each in documents if each != source])
    assert imported.config == import_cluster(documents).config
    assert said(imported).count("is not imported") == len(documents) - 1
    assert "template:" not in dump(imported.config.get("raw_spec"))
    assert "overrides" not in said(imported)


@given(CLUSTERS)
@settings(
    derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
def test_importing_what_a_spec_renders_gives_the_same_objects(tmp_path_factory, config):
    try:
        objects = render(config, "train").objects
    except SpecError:
        assume(False)
    path = tmp_path_factory.getbasetemp() / "rendered.yaml"
    path.write_text(dump_all(objects), encoding="utf-8")
    imported = import_cluster(read_documents(str(path)))
    assert render(imported.config, "other").objects == objects
    assert "not imported" not in said(imported)


def test_typed_keys_are_recovered_and_what_pods_share_is_hoisted(round_trip):
    token = {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "hf", "key": "token"}}}
    sizes = {"requests": {"cpu": "500m", "nvidia.com/gpu": 2}, "limits": {"cpu": "4", "nvidia.com/gpu": "2"}}
    account, selector = {"serviceAccountName": "ray"}, {"cloud.google.com/gke-accelerator": "nvidia-l4"}
    gpu = template(account | {"nodeSelector": selector}, env=[*env(("MODE", "007")), token], resources=sizes)
    params = {"num-cpus": "0", "temp-dir": "'/tmp/a b'", "resources": "'{\"io\":2}'"}
    source = cluster(
        group("gpu", replicas=0, minReplicas=0, maxReplicas=4, template=gpu),
        head={
            "template": template(account, env=[token]),
            "rayStartParams": params,
            "serviceType": "ClusterIP",
        },
        rayVersion="2.61.0",
        enableInTreeAutoscaling=True,
        authOptions={"mode": "token"},
    )
    imported = round_trip(source)
    assert said(imported) == ""
    assert imported.config == {
        "name": "train",
        "defaults": False,
        "platform": "gke",
        "ray_version": "2.61.0",
        "image": IMAGE,
        "auth": "token",
        "autoscaler": True,
        "env": {"TOKEN": {"secret": "hf", "key": "token"}},
        "service_account": "ray",
        "head": {
            "ray_start_params": {"num-cpus": 0, "temp-dir": "/tmp/a b"},
            "ray_resources": {"io": 2},
            "service": {"type": "ClusterIP"},
        },
        "worker_groups": [
            {
                "name": "gpu",
                "min_replicas": 0,
                "max_replicas": 4,
                "accelerator": {"kind": "nvidia", "model": "L4", "count": 2},
                "cpu": {"request": "500m", "limit": 4},
                "env": {"MODE": "007"},
                "node_selector": selector,
            }
        ],
    }


def test_an_accelerator_with_only_a_limit_gains_no_request(round_trip):
    pod = {"nodeSelector": {"cloud.google.com/gke-accelerator": "nvidia-l4"}}
    source = cluster(group(template=template(pod, resources={"limits": {"nvidia.com/gpu": 1}})))
    imported = round_trip(source)
    assert imported.spec.groups[0].accelerator.model == "L4"
    assert not is_patched(imported.config)


@pytest.mark.parametrize("kind", ["nvidia", "amd"])
def test_a_gpu_of_no_known_model_is_any_gpu_also_on_the_head(round_trip, kind):
    gpus = template(resources={side: {f"{kind}.com/gpu": 3} for side in ("requests", "limits")})
    imported = round_trip(cluster(group(template=gpus), head={"template": gpus}))
    assert imported.config["head"] == {"accelerator": {"kind": kind, "count": 3}}
    assert imported.config["worker_groups"][0]["accelerator"] == {"kind": kind, "count": 3}
    assert "platform" not in imported.config


@pytest.mark.parametrize(("key", "field", "value"), POD_FIELDS + CONTAINER_FIELDS)
def test_each_field_comes_back_as_its_key(round_trip, key, field, value):
    own = template({field: value}) if (key, field, value) in POD_FIELDS else template(**{field: value})
    assert round_trip(cluster(group(template=own))).config["worker_groups"][0][key] == value
    everywhere = round_trip(cluster(group(template=own), head={"template": own})).config
    assert everywhere.get(key) == (value if key in PodDefaults.model_fields else None)


def test_only_what_every_pod_has_is_hoisted(round_trip):
    spot, gpu = ({"key": key, "operator": "Exists"} for key in ("spot", "gpu"))
    shm = {"name": "shared-mem", "emptyDir": {"medium": "Memory", "sizeLimit": "2Gi"}}

    def pod(pool, tolerations, *more):
        fields = {"nodeSelector": {"zone": "a", "pool": pool}, "tolerations": tolerations, "volumes": [shm]}
        mounts = [{"name": "shared-mem", "mountPath": "/dev/shm"}]
        return template(fields, env=env(("Z", "1"), *more, ("A", "2")), volumeMounts=mounts)

    source = cluster(
        group(template=pod("gpu", [spot, gpu], ("M", "3"))), head={"template": pod("cpu", [spot])}
    )
    assert round_trip(source).config == {
        "name": "train",
        "defaults": False,
        "image": IMAGE,
        "env": {"Z": "1", "A": "2"},
        "env_order": ["Z"],
        "node_selector": {"zone": "a"},
        "tolerations": [spot],
        "shm_size": "2Gi",
        "head": {"node_selector": {"pool": "cpu"}},
        "worker_groups": [
            {
                "name": "cpu",
                "replicas": 1,
                "env": {"M": "3"},
                "env_order": ["M"],
                "node_selector": {"pool": "gpu"},
                "tolerations": [gpu],
            }
        ],
    }


def test_a_mount_stays_with_its_volume_so_that_a_new_group_needs_neither(round_trip):
    mounts = {"volumeMounts": [{"name": "data", "mountPath": "/data"}]}
    pods = [
        template(
            {
                "volumes": [{"name": "data", "configMap": {"name": name}}],
                "initContainers": [SIDECAR | mounts],
            },
            **mounts,
        )
        for name in "ab"
    ]
    config = round_trip(cluster(group(template=pods[0]), head={"template": pods[1]})).config
    assert not config.keys() & {"volume_mounts", "init_containers"}


def test_hoisting_leaves_no_key_named_secure_alone(round_trip):
    pods = [template({"nodeSelector": {"secure": "true", "pool": pool}}) for pool in "ab"]
    config = round_trip(cluster(group(template=pods[0]), head={"template": pods[1]})).config
    assert "node_selector" not in config


SIDECAR = {"name": "a-logs", "image": "fluent-bit:3"}
DNS_PORTS = [{"containerPort": 53, "protocol": protocol} for protocol in ("TCP", "UDP")]
ODD_GROUPS = {
    "env order": group(template=template(env=env(("Z", "1"), ("A", "$(Z)"), ("M", "")))),
    "env that refers forwards": group(template=template(env=env(("A", "$(B)"), ("B", "1")))),
    "env twice": group(template=template(env=env(("A", "1"), ("B", "$(A)"), ("A", "2")))),
    "env without value or usual name": group(template=template(env=[{"name": "A"}, *env(("1 x", "y"))])),
    "optional secret": group(
        template=template(
            env=[{"name": "A", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k", "optional": True}}}]
        )
    ),
    "sidecars": group(template={"spec": {"containers": [{"name": "z", "image": IMAGE}, SIDECAR]}}),
    "one port twice": group(template=template(ports=DNS_PORTS)),
    "pull secret twice": group(template=template({"imagePullSecrets": [{"name": n} for n in "bab"]})),
    "spellings": group(template=template(resources={"requests": {"cpu": "1000m"}, "limits": {"cpu": "1.0"}})),
    "odd sizes": group(template=template(resources={"limits": {"memory": "512m", "cpu": "0.0001"}})),
    "empty mappings that speak": group(
        template=template(
            {
                "volumes": [{"name": "v", "emptyDir": {}}],
                "topologySpreadConstraints": [
                    {
                        "maxSkew": 1,
                        "topologyKey": "z",
                        "whenUnsatisfiable": "DoNotSchedule",
                        "labelSelector": {},
                    }
                ],
            }
        )
    ),
    "shell in params": group(rayStartParams={"node-ip-address": "$POD_IP", "block": "", "a_b": "'open"}),
    "resources as the samples write them": group(rayStartParams={"resources": '"{\\"b\\": 1, \\"a\\": 2}"'}),
    "a lone selector named secure": group(template=template({"nodeSelector": {"secure": "true"}})),
    "a lone variable named secure": group(template=template(env=env(("secure", "yes")))),
    "a lone volume attribute named secure": group(
        template=template(
            {"volumes": [{"name": "v", "csi": {"driver": "d", "volumeAttributes": {"secure": "yes"}}}]}
        )
    ),
    "pull secrets without a name": group(
        template=template({"imagePullSecrets": [{}, {"name": None}, {"name": "a"}]})
    ),
    "no counts": {"groupName": "cpu", "template": template()},
    "replicas out of bounds": group(replicas=9),
    "capitals": group("CPU.Group"),
    "operator's fields": group(suspend=False, resources={"GPU": "1"}, labels={"zone": "a"}),
    "named template": group(template=template(metadata={"name": "t", "labels": {"on": "no"}})),
}


@pytest.mark.parametrize("odd", ODD_GROUPS.values(), ids=ODD_GROUPS)
def test_nothing_is_lost_added_reordered_or_respelt(round_trip, odd):
    imported = round_trip(cluster(group("z"), odd, group("a")))
    assert len(imported.spec.groups) == 3
    assert "overrides" not in said(imported)


@pytest.mark.parametrize(
    "name",
    [
        *("env order", "env that refers forwards", "optional secret", "sidecars", "one port twice"),
        *("spellings", "empty mappings that speak", "resources as the samples write them", "no counts"),
    ],
)
def test_a_typed_key_keeps_the_spelling(name):
    assert not is_patched(import_cluster([cluster(ODD_GROUPS[name])]).config)


def test_a_flag_that_needs_the_shell_is_verbatim(round_trip):
    params = {"node-ip-address": "$POD_IP", "block": ""}
    config = round_trip(cluster(group(rayStartParams=params))).config
    assert config["worker_groups"][0]["ray_start_params_verbatim"] == params


def test_whole_floats_are_whole_numbers():
    ports = [{"containerPort": 80}]
    source = cluster(group(replicas=2, maxReplicas=3, template=template(ports=ports)))
    imported = import_cluster([json.loads(json.dumps(source), parse_int=float)])
    assert (imported.config, said(imported)) == (import_cluster([source]).config, "")


HELM = """
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: demo-kuberay
  labels: {helm.sh/chart: ray-cluster-1.4.2, app.kubernetes.io/managed-by: Helm}
spec:
  enableInTreeAutoscaling: false
  headGroupSpec:
    rayStartParams: {}
    template:
      metadata: {annotations: {}, labels: {app.kubernetes.io/instance: demo}}
      spec: &pod
        imagePullSecrets: []
        affinity: {}
        nodeSelector: {}
        tolerations: []
        volumes: [{name: log-volume, emptyDir: {}}]
        containers:
          - name: ray-head
            image: rayproject/ray:2.46.0
            env: []
            securityContext: {}
            resources: {limits: {cpu: "1", memory: 2G}, requests: {cpu: "1", memory: 2G}}
            volumeMounts: [{mountPath: /tmp/ray, name: log-volume}]
  workerGroupSpecs:
    - {groupName: workergroup, replicas: 1, minReplicas: 1, maxReplicas: 3, template: {spec: *pod}}
"""


def test_helms_empty_values_leave_no_trace(round_trip):
    config = round_trip(yaml.safe_load(HELM)).config
    assert not is_patched(config)
    assert config["autoscaler"] == {"enabled": False}


def test_server_side_fields_are_dropped(round_trip):
    clean = cluster(group(), metadata={"namespace": "ml", "annotations": {"team": "a"}})
    live = copy.deepcopy(clean) | {"status": {"state": "ready"}}
    live["metadata"] |= {
        "uid": "1",
        "generation": 3,
        "resourceVersion": "9",
        "managedFields": [{"manager": "m"}],
    }
    live["metadata"] |= {
        "creationTimestamp": "2026-01-02T03:04:05Z",
        "finalizers": ["ray.io/gcs-ft-redis-cleanup"],
    }
    live["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"] = "{}"
    live["spec"]["workerGroupSpecs"][0] |= {"priority": 0, "scaleStrategy": {"workersToDelete": []}}
    live["spec"]["headGroupSpec"]["template"]["metadata"] = {"creationTimestamp": None}
    imported = round_trip({"apiVersion": "v1", "kind": "List", "items": [live]}, clean)
    assert (imported.config, said(imported)) == (import_cluster([clean]).config, "")


class TestKueue:
    OWN = template({"nodeSelector": {"disk": "ssd"}})
    DECLARED = cluster(group("gpu", template=OWN), metadata={"labels": {kueue.QUEUE_NAME: "batch"}})

    def admitted(self, cr):
        cr = copy.deepcopy(cr)
        cr["metadata"]["uid"], cr["spec"]["suspend"] = "1", False
        admitted = cr["spec"]["workerGroupSpecs"][0]["template"]
        admitted["metadata"] = (admitted["metadata"] or {}) | {"labels": {"kueue.x-k8s.io/podset": "gpu"}}
        admitted["metadata"].setdefault("annotations", {})["kueue.x-k8s.io/podset-unconstrained-topology"] = (
            "true"
        )
        admitted["spec"]["schedulingGates"] = [{"name": "kueue.x-k8s.io/topology"}]
        admitted["spec"]["nodeSelector"]["flavor"] = "spot"
        admitted["spec"]["tolerations"] = [{"key": "spot", "operator": "Exists"}]
        return cr

    def test_the_workload_shows_what_was_declared(self, round_trip):
        pod_sets = [{"name": "head", "template": template()}, {"name": "gpu", "template": self.OWN}]
        imported = round_trip(
            self.admitted(self.DECLARED), self.DECLARED, workload={"spec": {"podSets": pod_sets}}
        )
        assert (imported.config["queue"], said(imported)) == ("batch", "")

    def test_so_does_our_own_record(self, round_trip):
        ours = kueue.with_injected(render(import_cluster([self.DECLARED]).spec, "train").cr, None)
        assert said(round_trip(self.admitted(ours), self.DECLARED)) == ""

    def test_a_manifest_that_kueue_never_saw_keeps_the_heads_placement(self, round_trip):
        placement = {"nodeSelector": {"role": "control"}, "tolerations": [{"key": "c", "operator": "Exists"}]}
        source = copy.deepcopy(self.DECLARED)
        source["spec"]["headGroupSpec"]["template"] = template(placement)
        imported = round_trip(source)
        assert list(imported.config["head"].values()) == list(placement.values())
        assert said(imported) == ""

    def test_without_either_there_is_a_note(self):
        imported = import_cluster([self.admitted(self.DECLARED)])
        assert "worker_groups[gpu]: may hold node selectors and tolerations that Kueue added" in said(
            imported
        )
        assert "podset" not in dump(imported.config)


def test_codeflares_appwrapper(round_trip):
    stop = {"preStop": {"exec": {"command": ["/bin/sh", "-c", "ray stop"]}}}
    inner = cluster(
        group("small-group-train", template=template(name="machine-learning", lifecycle=stop)),
        head={
            "enableIngress": False,
            "rayStartParams": {"block": "true", "num-gpus": "0", "resources": '"{}"'},
        },
        enableInTreeAutoscaling=False,
        autoscalerOptions={"idleTimeoutSeconds": 60, "upscalingMode": "Default"},
    )
    wrapper = {
        "kind": "AppWrapper",
        "metadata": {"name": "train"},
        "spec": {"components": [{"template": inner}]},
    }
    imported = round_trip(wrapper, inner)
    assert "AppWrapper train is left out" in said(imported)
    assert not is_patched(imported.config)


def test_one_of_several_is_picked_by_name():
    documents = [cluster(metadata={"name": name, "namespace": space}) for space, name in ("ax", "ay", "by")]
    assert import_cluster(documents, name="x").spec.name == "x"
    assert import_cluster(documents, name="b/y").spec.namespace == "b"
    with pytest.raises(SpecError, match=r"3 RayClusters \(a/x, a/y, b/y\); pick one with --name"):
        import_cluster(documents)
    with pytest.raises(SpecError, match='"z" is no RayCluster of this input'):
        import_cluster(documents, name="z")


@pytest.mark.parametrize(
    ("documents", "expected"),
    [
        ([{"image": {"tag": "2.61.0"}, "worker": {"replicas": 2}}], "helm get manifest RELEASE"),
        ([{"config": {"kuberay:cluster": {}}}], "a stack file already"),
        (
            [{"kind": "RayJob"}, {"kind": "Secret"}],
            "only RayJob, Secret; `pulumi-kuberay import` takes",
        ),
        (["text", 1, None, [], {"kind": "List"}], "there is no RayCluster"),
        ([{"kind": "RayCluster", "spec": []}], "spec.headGroupSpec: is missing"),
    ],
)
def test_what_is_no_raycluster_is_refused(documents, expected):
    with pytest.raises(SpecError, match=expected):
        import_cluster(documents)


NOTED = {
    'apiVersion: "ray.io/v1alpha1" becomes ray.io/v1': cluster() | {"apiVersion": "ray.io/v1alpha1"},
    "spec.rayVerson: unknown field, and is left out; did you mean rayVersion?": cluster(rayVerson="2.61.0"),
    "workerGroupSpecs: is no field of a RayCluster": cluster() | {"workerGroupSpecs": []},
    "env[A].value: true was read as a boolean": cluster(group(template=template(env=env(("A", True))))),
    "RayJob etl owns this cluster": cluster(
        metadata={"ownerReferences": [{"kind": "RayJob", "name": "etl"}]}
    ),
    '"example.com/hold" is left out': cluster(metadata={"finalizers": ["example.com/hold"]}),
    "metadata.labels.a: is not valid, and could not be carried": cluster(
        metadata={"labels": {"a": "b c", "d": "e"}}
    ),
    '"my.cluster" cannot name a RayCluster': cluster(metadata={"name": "my.cluster"}),
    'workersToDelete: ["pod"] is left out': cluster(group(scaleStrategy={"workersToDelete": ["pod"]})),
    "spec.suspend: is left out": cluster(metadata={"labels": {kueue.QUEUE_NAME: "q"}}, suspend=True),
    "delete raw_spec.upgradeStrategy from the imported file": cluster(upgradeStrategy={"type": "Recreate"}),
    '"1.5.1" is assumed, since 1.8.0 would reject': cluster(group(minReplicas=2)),
    "metadata.labels.secure: is left out, since Pulumi takes": cluster(
        metadata={"labels": {"secure": "true"}}
    ),
    "is reserved for the head, so the cluster is rejected": cluster(group("headgroup"), group()),
    "is a duplicate, so the cluster is rejected": cluster(group(), group("other"), group()),
    "has no container, so the cluster is rejected": cluster(head={"template": {"spec": {"containers": []}}}),
}


@pytest.mark.parametrize(("expected", "source"), NOTED.items(), ids=NOTED)
def test_notes(expected, source):
    assert expected in said(import_cluster([source]))


@pytest.mark.parametrize(
    "source",
    [
        cluster(
            gcsFaultToleranceOptions={"redisAddress": "redis:6379", "redisPassword": {"value": "hunter2"}}
        ),
        cluster(gcsFaultToleranceOptions={"redisAddress": "redis://:hunter2@redis:6379"}),
        cluster(head={"rayStartParams": {"redis-password": "hunter2"}}),
        cluster(head={"template": template(env=env(("REDIS_PASSWORD", "hunter2")))}),
        cluster(group(template=template(env=env(("AWS_SECRET_ACCESS_KEY", "hunter2"))))),
        cluster(
            group(template=template({"initContainers": [SIDECAR | {"env": env(("DB_PASSWORD", "hunter2"))}]}))
        ),
    ],
)
def test_a_literal_password_is_carried_and_never_printed(round_trip, source):
    imported = round_trip(source)
    assert "is a password in plain text" in said(imported)
    assert "hunter2" not in said(imported)
    assert "hunter2" in json.dumps(imported.config)


def test_a_reference_to_a_password_is_no_password(round_trip):
    assert said(round_trip(cluster(head={"rayStartParams": {"redis-password": "$REDIS_PASSWORD"}}))) == ""
    harmless = env(("TOKEN_FILE", "/token"), ("USE_TOKEN", "true"), ("DB_PASSWORD", "$(OTHER)"))
    assert said(round_trip(cluster(group(template=template(env=harmless))))) == ""


def test_the_version_is_the_newest_that_accepts_the_source(round_trip):
    assert "kuberay" not in round_trip(cluster()).config
    imported = round_trip(cluster(group(rayStartParams={"labels": "zone=a"})))
    assert imported.spec.kuberay.version == "1.4.2"
    assert 'kuberay.version: "1.4.2" is assumed' in said(imported)


@pytest.mark.parametrize(
    ("live", "version", "noted"),
    [
        ("v1.5.1", "1.5.1", False),
        ("1.3.0", "1.4.2", True),
        ("1.9.0", "1.8.0", True),
        ("nightly", "1.8.0", True),
    ],
)
def test_the_live_operators_version(round_trip, live, version, noted):
    imported = round_trip(cluster(), kuberay=live)
    assert (imported.spec.kuberay.version, bool(imported.notes)) == (version, noted)


def test_companions_come_back_and_foreign_objects_do_not():
    rack = {"accelerator": {"kind": "nvidia", "model": "GB200"}, "num_of_hosts": 2, "slice_dns": True}
    config = {
        "image": IMAGE,
        "platform": "gke",
        "namespace": "ml",
        "create_namespace": True,
        "restart_token": 1,
    }
    objects = render(config | {"workers": rack}, "train").objects
    imported = import_cluster([*objects, {"kind": "Service", "metadata": {"name": "mine"}}])
    assert {each["kind"] for each in objects} == {"Namespace", "ComputeDomain", "Service", "RayCluster"}
    assert render(imported.spec, "other").objects == objects
    assert imported.spec.restart_token == "1"
    assert [note.problem for note in imported.notes] == ["Service mine is not imported"]


@pytest.mark.parametrize("path", sorted(ROOT.glob("stacks/Pulumi.*.yaml")), ids=lambda path: path.name)
def test_shipped_stacks_come_back(path):
    [stack] = read_stacks(str(path))
    kind = BY_KEY[stack.kind]
    # A pool is left behind, with a note, and the imported pods go on selecting it.
    objects = [
        each for each in kind.render(stack.cluster, "train", None).objects if each["kind"] != "NodePool"
    ]
    assert kind.render(import_any(objects, None, None).config, "other", None).objects == objects


def test_the_autoscalers_empty_resources_are_kept():
    source = render({"ray_version": "2.61.0", "autoscaler": True}, "ray").cr
    source["spec"]["autoscalerOptions"]["resources"] = {}
    assert render(import_cluster([source]).config, "ray").cr["spec"]["autoscalerOptions"]["resources"] == {}
