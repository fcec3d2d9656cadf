import io
import json
import subprocess
import sys

import pytest
import yaml

from pulumi_kuberay.cli import main
from tests.support.configs import config, one
from tests.support.docs import CHECKOUT

STACKS = sorted(CHECKOUT.glob("stacks/Pulumi.*.yaml"))


@pytest.fixture
def cli(capsys, tmp_path):
    """Runs a command. An argument that is a mapping is saved as a file first."""

    def run(*argv):
        words = []
        for place, argument in enumerate(argv):
            if isinstance(argument, dict):
                (file := tmp_path / f"{place}.yaml").write_text(yaml.safe_dump(argument))
            words.append(str(file if isinstance(argument, dict) else argument))
        return main(words), *capsys.readouterr()

    return run


def test_every_shipped_stack_is_valid(cli):
    status, out, _ = cli("validate", *STACKS)
    assert (status, out.count(": ok\n")) == (0, 16)


def test_validate_reports_every_file_and_every_fault(cli):
    status, out, err = cli("validate", one(cpu="x", memory=8), "missing.yaml", config(head={"memory": "1Gi"}))
    assert (status, out.count(": ok")) == (1, 1)
    assert [line.partition(":")[0] for line in err.splitlines()] == ["error", "error", "error", "warning"]
    assert "1.yaml: worker_groups[g].memory: 8 means 8 bytes" in err


def test_render_reads_standard_input_and_another_key(cli, monkeypatch):
    stack = {"config": {"proj:ray": one(slice_dns=True), "kubernetes:namespace": "ml"}}
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(json.dumps(stack).encode())))
    status, out, err = cli("render", "-", "--key", "ray")
    objects = [(each["kind"], each["metadata"]["namespace"]) for each in yaml.safe_load_all(out)]
    assert (status, objects, err) == (0, [("Service", "ml"), ("RayCluster", "ml")], "")


def test_diff_prints_a_refused_plan_and_fails(cli, monkeypatch):
    status, out, err = cli("diff", one(), one({"head": {"cpu": 3}}), "--json")
    assert (status, [change["action"] for change in json.loads(out)["changes"]]) == (
        1,
        ["restart", "restart"],
    )
    assert "update.allow: all" in err
    monkeypatch.setenv("PULUMI_KUBERAY_ALLOW", "head")
    assert cli("diff", one(), one({"head": {"cpu": 3}}))[0] == 0


def test_diff_prints_a_comment_that_holds_the_plan_and_its_refusal(cli):
    files = one(), one({"head": {"cpu": 3}})
    status, comment, _ = cli("diff", "--markdown", *files)
    assert (status, comment.startswith("### `train`")) == (1, True)
    assert cli("diff", *files)[1] in comment
    assert "update.allow: all" in comment


def test_diff_sees_that_a_config_secret_changed(cli):
    def stack(ciphertext):
        return {
            "config": {"p:cluster": one(env={"T": {"config_secret": "t"}}), "p:t": {"secure": ciphertext}}
        }

    assert cli("diff", stack("v1:a"), stack("v1:a"))[1] == "train: no change\n"
    assert "env.T: changed" in cli("diff", stack("v1:a"), stack("v1:b"))[1]


@pytest.mark.parametrize(("key", "stored"), [("hf:token", "hf:token"), ("p:t", "p:t"), ("p:t", "t")])
def test_a_config_secret_may_name_its_namespace(cli, key, stored):
    def stack(others):
        return {"config": {"p:cluster": one(env={"T": {"config_secret": key}}), **others}}

    old, new = (stack({stored: {"secure": ciphertext}}) for ciphertext in ("v1:a", "v1:b"))
    assert cli("validate", old)[2] == ""
    assert "is not set" in cli("validate", stack({"p:token": "x", "hf:t": "x"}))[2]
    assert "env.T: changed" in cli("diff", old, new)[1]


@pytest.fixture
def unnamed(tmp_path):
    """Saves a stack file whose cluster has no `name`, unless one is given."""

    def save(file, **keys):
        (path := tmp_path / file).write_text(
            json.dumps({"config": {"p:cluster": {"ray_version": "2.61.0"} | keys}})
        )
        return path

    return save


@pytest.mark.parametrize("files", [("old.yaml", "Pulumi.prod.yaml"), ("Pulumi.prod.yaml", "new.yaml")])
def test_writing_out_the_stacks_name_is_no_rename(cli, unnamed, files):
    without, named = unnamed(files[0]), unnamed(files[1], name="prod")
    assert cli("diff", without, named)[1] == cli("diff", named, without)[1] == "prod: no change\n"


def test_a_namespace_that_one_side_leaves_to_the_provider_may_be_the_same(cli):
    assert "may be replaced" in cli("diff", one(), one({"namespace": "default"}))[1]
    assert "may be replaced" in cli("diff", one({"namespace": "ml"}), one())[1]
    assert "is replaced" in cli("diff", one({"namespace": "a"}), one({"namespace": "b"}))[1]


def test_the_providers_namespace_is_not_one_to_create(cli):
    stack = {"config": {"p:cluster": one({"create_namespace": True}), "kubernetes:namespace": "ml"}}
    status, _, err = cli("validate", stack)
    assert (status, "has no namespace to make" in err) == (1, True)


def test_a_guessed_name_is_pointed_out_where_it_matters(cli, unnamed):
    assert "name: is not set, so prod is assumed" in cli("render", unnamed("Pulumi.prod.yaml"))[2]
    assert cli("validate", unnamed("Pulumi.prod.yaml"))[2] == ""
    assert '"prod_eu" is the stack\'s name' in cli("validate", unnamed("Pulumi.prod_eu.yaml"))[2]


def test_an_empty_file_name_is_a_message(cli):
    status, _, err = cli("import", "")
    assert (status, err.startswith('error: "": ')) == (1, True)


def test_what_render_prints_imports_again(cli):
    manifest = yaml.safe_load(cli("render", one(replicas=2))[1])
    imported = yaml.safe_load(cli("import", manifest)[1])
    assert yaml.safe_load(cli("render", imported)[1]) == manifest


@pytest.mark.parametrize(
    "argv", [[], ["render"], ["import"], ["diff", "-", "-"], ["status", "a/b/c"], ["status", "ml/a,b=c"]]
)
def test_wrong_usage(cli, argv):
    with pytest.raises(SystemExit) as end:
        cli(*argv)
    assert end.value.code == 2


def test_a_bad_kubeconfig_is_a_message_that_does_not_quote_it(cli, tmp_path):
    (kubeconfig := tmp_path / "kubeconfig").write_text("token: [hunter2")
    status, _, err = cli("status", "ml/train", "--kubeconfig", kubeconfig)
    assert (status, err) == (1, f"error: the kubeconfig {kubeconfig} is not valid YAML at line 2\n")


def test_the_offline_commands_load_neither_pulumi_nor_the_client(cli, tmp_path):
    stack = str(CHECKOUT / "stacks/Pulumi.prod.yaml")
    (manifest := tmp_path / "manifest.yaml").write_text(cli("render", stack)[1])
    commands = [
        ["render", stack],
        ["validate", stack],
        ["diff", stack, stack],
        ["import", str(manifest)],
        ["schema"],
        ["accelerators"],
    ]
    script = f"""
import sys
from pulumi_kuberay.cli import main
assert [main(argv) for argv in {commands}] == [0] * 6
assert not {{"pulumi", "pulumi_kubernetes", "kubernetes"}} & sys.modules.keys()
"""
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr.count("Error")
        == 0
    )
