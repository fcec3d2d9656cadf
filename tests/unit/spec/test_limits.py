"""Bad input of any size gets a short answer, in which its keys stay text."""

import json

import pytest

from pulumi_kuberay import ClusterSpec, JobSpec, SpecError, WorkerGroup
from pulumi_kuberay.cli import main
from pulumi_kuberay.manifest import render
from pulumi_kuberay.testing import plan
from tests.support.configs import config, errors, one
from tests.support.workloads import job


@pytest.fixture
def validate(tmp_path, capsys):
    def run(document):
        (file := tmp_path / "a.json").write_text(json.dumps(document))
        return main(["validate", str(file)]), capsys.readouterr().err.splitlines()

    return run


def numbered(count, value=1):
    return {f"key{number}": value for number in range(count)}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: config(tolerations=[1] * 1_900_000), "the file has more than 400000 keys and values"),
        (lambda: config(**numbered(30_000)), "there are 30002 keys, and the limit is 1000"),
        (lambda: one(args=["a"] * 1001), "worker_groups[g].args: has 1001 items, and the limit is 1000"),
        (lambda: config(raw_spec=numbered(51, [1] * 1000)), "there are more than 50000 values"),
        (
            lambda: {"config": numbered(102, {}) | {"cluster": config(extends=list(numbered(102)))}},
            "makes more than 100 layers",
        ),
    ],
    ids=["file", "keys", "items", "values", "layers"],
)
def test_input_past_a_limit_is_one_fault(validate, make, message):
    status, (line,) = validate(make())
    assert status == 1
    assert message in line


def test_input_at_a_limit_is_taken():
    assert render(one(args=["a"] * 1000, env=numbered(1000)), "ray")


@pytest.mark.parametrize(
    "document",
    [
        config(**numbered(900)),
        config(*({"name": f"g{number}", "cpu": "x"} for number in range(400))),
        config(tolerations=[numbered(5)] * 900),
    ],
    ids=["keys", "groups", "fields"],
)
def test_only_the_first_faults_are_shown(validate, document):
    status, lines = validate(document)
    assert (status, len(lines)) == (1, 51)
    assert "only the first 50 faults are shown" in lines[-1]
    assert max(map(len, lines)) < 300


def test_only_the_first_warnings_are_shown(validate):
    status, lines = validate(config(*({"name": f"g{number}", "max_replicas": 2} for number in range(60))))
    assert (status, len(lines)) == (0, 51)
    assert "only the first 50 warnings are shown" in lines[-1]


def test_what_every_group_inherits_is_refused_before_it_is_copied_to_each():
    groups = [{"name": f"g{number}"} for number in range(500)]
    (error,) = errors(config(*groups, env=numbered(1000)))
    assert error.startswith("env: is copied to 500 groups")


def test_the_rules_stop_at_a_flood_of_warnings():
    flags = {f"flag{number}": 1 for number in range(1000)}
    groups = [{"name": f"g{number}", "ray_start_params": flags} for number in range(6)]
    (error,) = errors(config(*groups, image="example.com/own:1"))
    assert error.startswith("there are more than 5000 faults and warnings")


def nested(depth):
    value = {}
    for _ in range(depth):
        value = {"a": value}
    return value


def holding_itself():
    value = {}
    value["a"] = [value]
    return value


@pytest.mark.parametrize("make", [lambda: nested(3000), holding_itself])
@pytest.mark.parametrize(
    "use",
    [
        lambda deep: render(config(raw_spec=deep), "ray"),
        lambda deep: ClusterSpec(**config(raw_spec=deep)),
        lambda deep: ClusterSpec(**config(raw_spec={"a": {}})).merged({"raw_spec": deep}),
        lambda deep: ClusterSpec.from_manifest({"kind": "RayCluster", "spec": deep}),
        lambda deep: WorkerGroup(pod_template=deep),
        lambda deep: JobSpec(entrypoint="true", on_cluster="train", runtime_env=deep),
        lambda deep: job(raw_spec=deep),
    ],
    ids=["render", "cluster", "merged", "manifest", "group", "job spec", "job"],
)
def test_a_python_mapping_has_the_depth_of_a_file(use, make):
    with pytest.raises(SpecError, match="is nested more than 64 levels deep"):
        use(make())


@pytest.mark.parametrize("text", ["\x1b[2J", "\x9b2J", "\nerror: x", "\u202e", "<{%fg 1%}>"])
def test_keys_stay_text(validate, text):
    key = f"a{text}b"
    documents = [
        config(**{key: 1}),
        config(env={key: []}, labels={key: key}, raw_spec={key: 1}),
        config({"name": key, "cpu": "x"}),
        {"config": {"cluster": {"extends": "absent"}, key: {"a": 1}}},
        {f"{key}:cluster": {}},
    ]
    for document in documents:
        status, lines = validate(document)
        assert status == 1
        assert all(line.startswith("error: /") and text not in line for line in lines)
    old, new = (JobSpec(entrypoint="true", on_cluster="c", runtime_env={key: each}) for each in "12")
    note = plan(old, new).notes[0]
    assert (note.startswith("runtime_env"), text in note) == (True, False)


def test_a_long_key_is_cut_short(validate):
    _, (line,) = validate(config(**{"a." * 500_000: 1}))
    assert len(line) < 1300
