"""The offline commands on jobs and services."""

import base64
import json

import jsonschema
import pytest
import yaml

from pulumi_kuberay.cli import main
from pulumi_kuberay.kinds.schema import stack_schema
from pulumi_kuberay.kinds.service.matching import can_become
from pulumi_kuberay.kinds.workload.render import cluster_of
from pulumi_kuberay.manifest.normalise import normalise
from tests.support.docs import CHECKOUT
from tests.support.workloads import APP, CLUSTER

SAMPLES = sorted(CHECKOUT.parent.glob("shared/data/kuberay-job-and-service-samples/*.yaml"))
JOB = {"name": "etl", "entrypoint": "python etl.py", "cluster": CLUSTER}
SERVICE = {"name": "llm", "serve_config": {"applications": [APP]}, "cluster": CLUSTER}
POD = {"spec": {"containers": [{"name": "ray", "image": "rayproject/ray:2.61.0"}]}}


@pytest.fixture
def cli(tmp_path, capsys, monkeypatch):
    """Runs a command. A mapping among its arguments is saved, and stands for its file."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        argv = []
        for place, word in enumerate(words):
            if isinstance(word, dict):
                (tmp_path / f"{place}.yaml").write_text(yaml.safe_dump(word, sort_keys=False))
            argv.append(f"{place}.yaml" if isinstance(word, dict) else str(word))
        return main(argv), *capsys.readouterr()

    return run


def stack(**keys):
    return {"config": {f"ml:{key}": value for key, value in keys.items()}}


def kinds_in(text):
    return [each["kind"] for each in yaml.safe_load_all(text)]


def test_each_key_that_is_set_is_read(cli):
    every = stack(cluster=CLUSTER | {"name": "train"}, job=JOB, service=SERVICE)
    assert kinds_in(cli("render", every)[1]) == ["RayCluster", "RayJob", "RayService"]
    assert kinds_in(cli("render", stack(nightly=JOB), "--key", "nightly")[1]) == ["RayJob"]
    assert kinds_in(cli("render", SERVICE)[1]) == ["RayService"]
    status, _, err = cli(
        "validate", stack(job=JOB | {"backoff_limit": -1}, service=SERVICE | {"upgrade": "x"})
    )
    assert (status, len(err.splitlines())) == (1, 2)


@pytest.mark.parametrize("other", ["web", {"port": 80}, {"image": "nginx"}])
def test_a_program_may_use_the_key_service_for_something_else(cli, other):
    document = stack(cluster=CLUSTER, service=other)
    assert kinds_in(cli("render", document)[1]) == ["RayCluster"]
    jsonschema.validate(document, stack_schema())


def test_a_job_and_its_cluster_each_have_layers(cli):
    nightly = JOB | {"runtime_env": {"env_vars": {"A": "1"}}, "cluster": {"extends": "base"}}
    own = {"extends": "nightly", "runtime_env": {"env_vars": {"B": "2"}}}
    document = stack(
        base=CLUSTER, nightly=nightly, job=own | {"cluster": {"worker_groups": {"gpu": {"replicas": 5}}}}
    )
    jsonschema.validate(document, stack_schema())
    spec = yaml.safe_load(cli("render", document)[1])["spec"]
    assert json.loads(spec["runtimeEnvYAML"]) == {"env_vars": {"A": "1", "B": "2"}}
    [group] = spec["rayClusterSpec"]["workerGroupSpecs"]
    assert (group["replicas"], "nvidia.com/gpu" in str(group)) == (5, True)

    document["config"]["ml:base"] = CLUSTER | {"head": {"cpu": "lots"}}
    err = cli("validate", document)[2]
    assert "cluster.head.cpu" in err
    assert "base" in err


@pytest.mark.parametrize("document", [stack(job=JOB | {"entrypoints": "x"}), SERVICE | {"upgrade": "x"}])
def test_the_schema_finds_a_mistake(document):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(document, stack_schema())


def test_diff_plans_each_kind_and_applies_the_guard(cli):
    old, edited = stack(job=JOB, service=SERVICE), SERVICE | {"cluster": CLUSTER | {"env": {"A": "1"}}}
    status, out, _ = cli("diff", old, stack(job=JOB | {"rerun_token": "2"}, service=edited))
    assert status == 0
    assert "etl: the job runs again" in out
    assert "llm: a second cluster, with an extra 3 pods and 16 H100 chips" in out

    status, out, err = cli("diff", old, stack(job=JOB, service=edited | {"upgrade": "recreate"}), "--json")
    assert (status, json.loads(out)["job"]["cluster"]) == (1, "same")
    assert json.loads(out)["service"]["summary"].startswith("an outage")
    assert "update.allow" in err


def assert_same(source, again):
    def meaning(cr):
        spec = {key: value for key, value in cr["spec"].items() if value and not key.startswith("rayCluster")}
        texts = spec.keys() & {"runtimeEnvYAML", "serveConfigV2"}
        return {key: yaml.safe_load(spec.pop(key)) for key in texts}, normalise(spec)

    assert meaning(again) == meaning(source)
    if cluster_of(source):
        assert can_become(cluster_of(source), cluster_of(again))


def round_trip(cli, source):
    status, out, warnings = cli("import", source)
    assert status == 0, warnings
    status, out, err = cli("render", yaml.safe_load(out))
    assert status == 0, err
    return [*yaml.safe_load_all(out)][-1], warnings


@pytest.mark.parametrize(
    ("spec", "warned"),
    [
        ({"entrypoint": "python a.py", "entrypointNumGpus": 0.5, "runtimeEnvYAML": "pip: [a]"}, ""),
        ({"entrypoint": "a; b", "submissionMode": "HTTPMode", "backoffLimit": 2}, ""),
        ({"entrypoint": "a; b $HOME"}, "entrypoint_verbatim"),
        ({"entrypoint": "a", "runtimeEnvYAML": "env_vars: {PATH: '${PATH}:/x'}"}, ""),
        ({"entrypoint": "a", "runtimeEnvYAML": "plugin: {secure: a}"}, "raw_spec.runtimeEnvYAML"),
    ],
)
def test_a_job_comes_back_as_it_was(cli, spec, warned):
    spec = spec | {"rayClusterSpec": {"rayVersion": "2.61.0", "headGroupSpec": {"template": POD}}}
    source = {"apiVersion": "ray.io/v1", "kind": "RayJob", "metadata": {"name": "etl"}, "spec": spec}
    again, warnings = round_trip(cli, source)
    assert_same(source, again)
    assert warned in warnings


def test_a_value_goes_only_with_a_warning(cli):
    spec = {"entrypoint": "a", "clusterSelector": {"ray.io/cluster": "c", "team": "a"}, "retries": 3}
    source = {"apiVersion": "ray.io/v1", "kind": "RayJob", "metadata": {"name": "etl"}, "spec": spec}
    again, warnings = round_trip(cli, source)
    assert again["spec"] == {"entrypoint": "a", "clusterSelector": {"ray.io/cluster": "c"}}
    assert [line.split(": ")[2] for line in warnings.splitlines()] == [
        "spec.retries",
        "spec.clusterSelector.team",
    ]


def job_on_a_cluster(**fields):
    spec = {"entrypoint": "a", "clusterSelector": {"ray.io/cluster": "c"}} | fields
    return {"apiVersion": "ray.io/v1alpha1", "kind": "RayJob", "metadata": {"name": "etl"}, "spec": spec}


def test_a_runtime_env_in_base64_is_carried_over(cli):
    env = {"pip": ["pandas"], "env_vars": {"DAY": "monday"}}
    encoded = base64.b64encode(json.dumps(env).encode()).decode()
    again, warnings = round_trip(cli, job_on_a_cluster(runtimeEnv=encoded))
    assert json.loads(again["spec"]["runtimeEnvYAML"]) == env
    assert "spec.runtimeEnv: is decoded" in warnings


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (job_on_a_cluster(runtimeEnv={"pip": ["a"]}), "spec.runtimeEnv: unknown field, and is left out"),
        (job_on_a_cluster(clusterSelector={"matchLabels": {"a": "b"}}), "lacks the key ray.io/cluster"),
        (job_on_a_cluster(runtimeEnvYAML="pip: [a]\npip: [b]"), 'at its line 2: duplicate key "pip"'),
        (job_on_a_cluster(ttlSecondsAfterFinished=9), "as it stands; remove it\n"),
        (job_on_a_cluster() | {"kind": "Rayjob"}, "no RayCluster or RayJob or RayService, only Rayjob"),
        (job_on_a_cluster() | {"metadata": {"annotations": ["a"]}}, "metadata.annotations: is not a mapping"),
        (
            job_on_a_cluster()
            | {
                "kind": "RayService",
                "spec": {"serveConfig": {}, "rayClusterConfig": {"headGroupSpec": {"template": POD}}},
            },
            "`serve build`",
        ),
    ],
)
def test_import_names_what_is_wrong_with_a_manifest(cli, source, words):
    assert words in cli("import", source)[2]


@pytest.mark.skipif(not SAMPLES, reason="KubeRay's samples are not beside the checkout")
@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.name)
def test_kuberays_samples_come_back(cli, path):
    [source] = (
        each for each in yaml.safe_load_all(path.read_text()) if each and each["kind"].startswith("Ray")
    )
    assert_same(source, round_trip(cli, path)[0])


@pytest.mark.parametrize("kind", ["RayCluster", "RayJob"])
def test_import_looks_inside_an_appwrapper(cli, kind):
    cluster = {"rayVersion": "2.61.0", "headGroupSpec": {"template": POD}}
    spec = cluster if kind == "RayCluster" else {"entrypoint": "a", "rayClusterSpec": cluster}
    inner = {"apiVersion": "ray.io/v1", "kind": kind, "metadata": {"name": "lab"}, "spec": spec}
    wrapper = {
        "kind": "AppWrapper",
        "metadata": {"name": "lab"},
        "spec": {"components": [{"template": inner}]},
    }
    again, warnings = round_trip(cli, wrapper)
    assert (again["kind"], len(warnings.splitlines())) == (kind, 1)
    assert "AppWrapper lab is left out" in warnings
