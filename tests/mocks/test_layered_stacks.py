"""`extends`, as the commands, a program and `pulumi_kuberay.testing` read it from files."""

import json
from importlib.metadata import version

import pulumi
import pytest
import yaml

from pulumi_kuberay import RayCluster, SpecError
from pulumi_kuberay.cli import main
from pulumi_kuberay.testing import plan, rendered
from tests.support.configs import one
from tests.support.docs import CHECKOUT, block, blocks

PROJECT = """\
name: ml
runtime: python
stackConfigDir: stacks
config:
  base:
    value:
      ray_version: "2.61.0"
      platform: gke
      queue: batch
      worker_groups:
        - {name: cpu, replicas: 2}
        - name: gpu
          memory: 64Gi
  h100:
    value:
      extends: base
      workerGroups:
        gpu:
          accelerator: {kind: nvidia, model: H100, count: 8}
"""
STACK = """\
config:
  ml:cluster:
    extends: [base, h100]
    name: prod
    queue: null
    worker_groups:
      gpu: {replicas: 4}
"""


@pytest.fixture
def checkout(tmp_path):
    """Saves the project and its stack, after replacing pieces of their text."""

    def save(edits=(), folder="new"):
        stack = tmp_path / folder / "stacks/Pulumi.prod.yaml"
        stack.parent.mkdir(parents=True, exist_ok=True)
        for path, text in {stack: STACK, stack.parents[1] / "Pulumi.yaml": PROJECT}.items():
            for old, new in dict(edits).items():
                text = text.replace(old, new)
            path.write_text(text)
        return stack

    return save


@pytest.fixture
def cli(capsys):
    return lambda *argv: (main(list(map(str, argv))), *capsys.readouterr())


def program():
    RayCluster.from_config(pulumi.get_stack())


def test_every_reader_gives_the_same_cluster(checkout, cli, kuberay):
    stack = checkout()
    accelerator = {"kind": "nvidia", "model": "H100", "count": 8}
    gpu = {"name": "gpu", "memory": "64Gi", "accelerator": accelerator, "replicas": 4}
    whole = {"name": "prod", "ray_version": "2.61.0", "platform": "gke"}
    whole["worker_groups"] = [{"name": "cpu", "replicas": 2}, gpu]
    assert yaml.safe_load(cli("render", "--resolved", stack)[1]) == whole

    kuberay.run(program, stack_file=stack)
    printed = yaml.safe_load(cli("render", stack)[1])
    assert printed == kuberay.cluster().manifest == rendered(stack).manifest == rendered(whole).manifest


@pytest.mark.parametrize("name", ["dev", "prod"])
def test_the_root_program_reads_the_shipped_layers(name, kuberay):
    stack = CHECKOUT / f"stacks/Pulumi.{name}.yaml"
    kuberay.run(CHECKOUT / "__main__.py", stack_file=stack)
    assert kuberay.cluster().manifest == rendered(stack).manifest


def test_diff_sees_an_edit_to_a_shared_layer(checkout, cli):
    old, new = checkout(folder="old"), checkout({"replicas: 2": "replicas: 3"})
    changes = json.loads(cli("diff", old, new, "--json")[1])["changes"]
    assert [(each["group"], each["action"]) for each in changes] == [("cpu", "scale")]
    assert plan(old, new).to_json()["changes"] == changes


def test_a_layer_that_is_reached_twice_does_not_undo_a_later_one(checkout):
    edits = {"[base, h100]": "[big, ml:base, h100]", "  h100:": "  big: {value: %s}\n  h100:"}
    edits["%s"] = "{extends: base, worker_groups: {cpu: {replicas: 9}}}"
    assert rendered(checkout(edits)).groups["cpu"]["replicas"] == 9


@pytest.mark.parametrize(
    ("own", "dropped"),
    [
        # As `pulumi config set --path` writes them.
        ("ml:h100: {worker_groups: {gpu: {replicas: 8}}}", "extends, workerGroups.gpu.accelerator"),
        ("ml:base: {ray_version: 2.60.0}", "platform, queue, worker_groups"),
        (
            "ml:base: {ray_version: 2.60.0, platform: gke, queue: q, worker_groups: [{name: gpu}]}",
            "worker_groups.cpu, worker_groups.gpu.memory",
        ),
    ],
)
def test_a_stacks_key_that_would_drop_part_of_the_projects_is_refused(checkout, cli, kuberay, own, dropped):
    stack = checkout({"  ml:cluster:": f"  {own}\n  ml:cluster:"})
    status, _, err = cli("validate", stack)
    assert status == 1
    assert f"Pulumi.yaml, and would drop {dropped}; run `pulumi config rm" in err
    with pytest.raises(SpecError, match=f"would drop {dropped}"):
        kuberay.run(program, stack_file=stack)


def test_a_stacks_cluster_does_not_drop_the_projects(checkout, cli):
    shared = "  cluster: {value: {extends: h100}}\n  h100:"
    stack = checkout({STACK: "config: {ml:cluster: {ray_version: 2.60.0}}", "  h100:": shared})
    assert "would drop extends; give the project's cluster another name" in cli("validate", stack)[2]


def test_a_stacks_key_that_sets_all_that_the_projects_does_replaces_it(checkout):
    own = "ml:h100: {extends: base, worker_groups: [{name: gpu, accelerator: null}]}"
    assert "nvidia" not in str(rendered(checkout({"  ml:cluster:": f"  {own}\n  ml:cluster:"})).manifest)


def test_a_misspelt_group_is_refused_with_its_line(checkout, cli, kuberay):
    stack = checkout({"gpu: {replicas: 4}": "gup: {replicas: 4}"})
    assert "worker_groups[gup]: would be a new group beside gpu" in cli("validate", stack)[2]
    with pytest.raises(SpecError, match=r"beside gpu.*Pulumi.prod.yaml line 7, layer cluster"):
        kuberay.run(program, stack_file=stack)
    assert kuberay.resources == []


def test_the_project_can_give_the_cluster_and_the_namespace(checkout):
    shared = "  kubernetes:namespace: ml\n  cluster: {value: {extends: h100}}\n  h100:"
    stack = checkout({STACK: "encryptionsalt: abc", "  h100:": shared})
    metadata = rendered(stack).manifest["metadata"]
    assert (metadata["name"], metadata["namespace"]) == ("prod", "ml")


def test_a_bare_mapping_extends_its_projects_layers(checkout):
    stack = checkout({STACK: "extends: h100"})
    assert list(rendered(stack).groups) == ["cpu", "gpu"]


@pytest.mark.parametrize(
    ("edits", "path", "words", "place"),
    [
        ({"64Gi": "64"}, "worker_groups[gpu].memory", "means 64 bytes", ("Pulumi.yaml", 13, "base")),
        (
            {"count: 8": "count: 0"},
            "worker_groups[gpu].accelerator.count",
            "small",
            ("Pulumi.yaml", 19, "h100"),
        ),
        (
            {"replicas: 4": "memory: 1"},
            "worker_groups[gpu].memory",
            "1 byte",
            ("Pulumi.prod.yaml", 7, "cluster"),
        ),
        ({"queue: batch": "queu: batch"}, "queu", "unknown key", ("Pulumi.yaml", 9, "base")),
        ({"queue: null": "queue: {elastic: 3}"}, "queue.elastic", "true", ("Pulumi.prod.yaml", 5, "cluster")),
        (
            {"64Gi": "64Gi\n          env: {a.b: 007}"},
            "worker_groups[gpu].env.a.b",
            "007",
            ("Pulumi.yaml", 14, "base"),
        ),
        ({"gpu: {replicas: 4}": "gpus:"}, "worker_groups[gpus]", "gpu?", ("Pulumi.prod.yaml", 7, "cluster")),
        ({"base, h100]": "base, h10]"}, "extends", "did you mean h100?", ("Pulumi.prod.yaml", 3, "cluster")),
        ({"[base, h100]": "{base: 1}"}, "extends", "not a config key", ("Pulumi.prod.yaml", 3, "cluster")),
        ({"queue: batch": "extends: h100"}, "extends", "base -> h100 -> base", ("Pulumi.yaml", 16, "h100")),
        ({"queue: batch": "name: 2026-01-02"}, "", "unquoted date", ("Pulumi.yaml", 9, None)),
    ],
)
def test_a_fault_names_its_file_line_and_layer(checkout, cli, kuberay, edits, path, words, place):
    stack = checkout(edits)
    status, out, err = cli("validate", "--json", stack)
    (fault,) = json.loads(out)["faults"]
    assert (status, err, fault["source"], fault["path"]) == (1, "", str(stack), path)
    assert (fault["file"].rpartition("/")[2], fault["line"], fault["layer"]) == place
    assert words in fault["message"]

    assert f"line {place[1]}" in cli("validate", stack)[2]
    with pytest.raises(SpecError) as refusal:
        kuberay.run(program, stack_file=stack)
    assert fault["message"] in str(refusal.value)
    assert f"{place[0]} line {place[1]}" in str(refusal.value)


def test_an_item_of_a_list_that_adds_up_is_found_in_its_own_layer(checkout, cli):
    edits = {"queue: batch": "env_from: [{prefix: A}]", "queue: null": "env_from: [{prefx: B}]"}
    assert (
        "env_from[1].prefx: unknown field; did you mean prefix? (line 5,"
        in cli("validate", checkout(edits))[2]
    )


def test_validate_gives_warnings_as_json(checkout, cli):
    status, out, _ = cli("validate", "--json", checkout({"replicas: 2": "max_replicas: 2"}))
    found = json.loads(out)
    assert (status, found["faults"]) == (0, [])
    assert [(each["path"], each["line"]) for each in found["warnings"]] == [
        ("worker_groups[cpu].max_replicas", 11)
    ]


def test_a_chain_of_layers_has_a_limit(kuberay):
    chain = {f"k{number}": {"extends": f"k{number + 1}"} for number in range(2000)}
    with pytest.raises(SpecError, match="more than 32 layers deep"):
        kuberay.run(program, config=chain | {"cluster": {"extends": "k0"}})


def test_an_encrypted_layer_is_refused_and_an_encrypted_key_is_a_secret(checkout, kuberay):
    with pytest.raises(SpecError, match="project:base: holds an encrypted value"):
        kuberay.run(program, config={"cluster": {"extends": "base"}}, secrets={"base": json.dumps(one())})
    edits = {
        "config:\n  ml:": "config:\n  ml:t: {secure: abc}\n  ml:",
        "queue: batch": "env: {T: {config_secret: t}}",
    }
    kuberay.run(program, stack_file=checkout(edits))
    assert "secretKeyRef" in kuberay.cluster().container("cpu")["env"][0]["valueFrom"]


def test_overrides_are_a_last_layer_that_may_hold_outputs(checkout, kuberay):
    def with_overrides(**keys):
        image = pulumi.Output.from_input("trainer:1")
        RayCluster.from_config("main", overrides={"worker_groups": {"gpu": {"image": image, **keys}}})

    kuberay.run(with_overrides, stack_file=checkout())
    cluster = kuberay.cluster()
    assert (cluster.container("gpu")["image"], cluster.groups["gpu"]["replicas"]) == ("trainer:1", 4)
    with pytest.raises(SpecError, match=r"replicas: -1 .* \(layer overrides\)"):
        kuberay.run(lambda: with_overrides(replicas=-1), stack_file=checkout())


def test_import_writes_the_key_of_the_project_that_it_runs_in(checkout, cli, monkeypatch, tmp_path):
    stack = checkout()
    (manifest := tmp_path / "manifest.yaml").write_text(cli("render", stack)[1])
    for folder, key in {stack.parent: "ml:cluster", tmp_path: "kuberay:cluster"}.items():
        monkeypatch.chdir(folder)
        assert list(yaml.safe_load(cli("import", manifest)[1])["config"]) == [key]


def test_a_cluster_under_another_projects_name_is_pointed_out(checkout, cli, kuberay):
    stack = checkout({"ml:cluster": "old:cluster"})
    assert "line 2: old:cluster is not a key of the project ml" in cli("validate", stack)[2]
    assert cli("validate", "--key", "old:cluster", stack)[2] == ""
    with pytest.raises(SpecError, match="is not set, but old:cluster is; rename that key to ml:cluster"):
        kuberay.run(program, stack_file=stack)
    with pytest.raises(SpecError, match="but kuberay:cluster is"):
        kuberay.run(program, config={"kuberay:cluster": one()})


def test_version(capsys):
    with pytest.raises(SystemExit) as end:
        main(["--version"])
    assert (end.value.code, capsys.readouterr().out) == (0, f"pulumi-kuberay {version('pulumi-kuberay')}\n")


def test_the_manuals_layers(tmp_path, cli, kuberay, monkeypatch):
    monkeypatch.chdir(tmp_path)
    project, stack, _ = blocks("docs/concepts/layers.md", "yml")
    (tmp_path / "Pulumi.yaml").write_text(project)
    (tmp_path / "Pulumi.prod.yaml").write_text(stack)
    kuberay.run(
        lambda: exec(block("docs/concepts/layers.md", "python", "merged"), {}), stack_file="Pulumi.prod.yaml"
    )
    assert kuberay.cluster("train").groups["gpu"]["replicas"] == 4
    assert kuberay.cluster("large").groups["cpu"]["replicas"] == 20

    (tmp_path / "Pulumi.yaml").write_text(project.replace("count: 8", "count: 0"))
    assert cli("validate", "Pulumi.prod.yaml")[2] == block("docs/concepts/layers.md", "text", "error")
