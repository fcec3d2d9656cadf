"""`diff` between two checkouts."""

import json
import shlex
from pathlib import Path

import pytest
import yaml

from pulumi_kuberay.cli import checkouts, main
from tests.support.configs import one
from tests.support.docs import block

PLAIN = {"ml:cluster": one()}
LAYERED = {"ml:cluster": {"extends": "base"}}


@pytest.fixture
def diff(tmp_path, monkeypatch, capsys):
    """Runs in a checkout, with the old one in its folder `base`."""
    monkeypatch.chdir(tmp_path)

    def run(*argv):
        return main(["diff", *argv]), *capsys.readouterr()

    return run


def save(folder, base=None, **stacks):
    Path(folder, "stacks").mkdir(parents=True, exist_ok=True)
    project = {"name": "ml", "runtime": "python", "config": {"base": {"value": base or one()}}}
    Path(folder, "Pulumi.yaml").write_text(yaml.safe_dump(project))
    for name, config in stacks.items():
        Path(folder, f"stacks/Pulumi.{name}.yaml").write_text(yaml.safe_dump({"config": config}))


def statuses(out):
    return {each["file"].split(".")[1]: each["status"] for each in json.loads(out)["stacks"]}


def test_the_manuals_command_reports_every_stack_in_one_comment(diff):
    save("base", prod=LAYERED, same=PLAIN, old=PLAIN, network={"ml:cluster": "eks-prod"})
    save(".", one(replicas=3), prod=LAYERED, same=PLAIN, new=PLAIN, network={"ml:cluster": "eks-2"})
    workflow = yaml.safe_load(block("docs/guides/check-pull-requests.md", "yml", "pulumi-kuberay diff"))
    (line,) = (step["run"] for step in workflow["jobs"]["check"]["steps"] if " diff " in step.get("run", ""))
    status, comment, _ = diff(*shlex.split(line.partition(">")[0])[2:])
    assert status == 0
    assert [line for line in comment.splitlines() if line.startswith("#")] == [
        "## 4 stacks: 1 changed, 1 added, 1 removed, 1 unchanged",
        "### `stacks/Pulumi.new.yaml`: added",
        "### `stacks/Pulumi.old.yaml`: removed",
        "### `stacks/Pulumi.prod.yaml`: changed",
    ]
    assert "cannot see a program's `overrides`" in comment
    assert diff("base", ".")[1].startswith(block("docs/guides/check-pull-requests.md", "text", "4 stacks"))
    expected = {"new": "added", "old": "removed", "prod": "changed", "same": "unchanged"}
    assert statuses(diff("base", ".", "--json")[1]) == expected


def test_a_stack_that_fails_comes_first_and_hides_no_other(diff):
    job = {"ml:job": {"entrypoint": "true", "on_cluster": "train"}}
    save("base", a=PLAIN, head=PLAIN, bad=PLAIN, typo=PLAIN | job)
    edited = {"a": one(replicas=2), "head": one({"head": {"cpu": 3}}), "bad": one(cpu="x")}
    save(
        ".", typo={"ml:clusters": one()} | job, **{key: {"ml:cluster": each} for key, each in edited.items()}
    )
    status, out, err = diff("base", ".")
    assert status == 1
    assert [line for line in out.splitlines() if line.startswith("stacks/")] == [
        "stacks/Pulumi.bad.yaml: invalid",
        "stacks/Pulumi.head.yaml: refused",
        "stacks/Pulumi.typo.yaml: invalid",
        "stacks/Pulumi.a.yaml: changed",
    ]
    assert err.count("error: stacks/") == 3


def test_a_key_that_leaves_its_stack_is_destroyed(diff):
    save("base", prod=PLAIN)
    save(".", prod={})
    assert "the RayCluster leaves the stack, and is destroyed" in diff("base", ".")[1]


def test_faults_of_the_old_checkout_are_no_failure(diff):
    broken = {"ml:cluster": one(cpu="x")}
    save("base", mended=broken, broken=broken)
    save(".", mended=PLAIN, broken=broken)
    status, out, _ = diff("base", ".")
    assert status == 0
    assert "There is no plan, since the old version has a fault" in out
    assert "Not compared, since both sides have the same faults: `stacks/Pulumi.broken.yaml`" in out


def test_a_comment_fits_its_limit_and_names_what_it_leaves_out(diff, monkeypatch):
    monkeypatch.setattr(checkouts, "_LONGEST_COMMENT", 200)
    save("base")
    save(".", **{"a": PLAIN, "b`@team": PLAIN})
    assert (
        "Too long for a comment: `stacks/Pulumi.b??team.yaml` (added)" in diff("base", ".", "--markdown")[1]
    )


def test_one_stack_file_may_be_new(diff):
    save("base")
    save(".", new=PLAIN)
    status, out, err = diff("base/stacks/Pulumi.new.yaml", "stacks/Pulumi.new.yaml")
    assert (status, out.splitlines()[0]) == (0, "train: 2 pods start")
    assert "taken to be new" in err
    assert "`overrides`" in err
    assert diff("bsae/stacks/Pulumi.new.yaml", "stacks/Pulumi.new.yaml")[0] == 1


def test_a_wrong_folder_is_refused(diff):
    save("base")
    assert "no Pulumi.STACK.yaml in base or ." in diff("base", ".")[2]
    assert "give two checkouts, or two stack files" in diff("bsae", ".")[2]
