"""Ordinary steps in a row, under the default settings. None of them costs a pod."""

import re

import pytest
import yaml

from tests.e2e.harness import IMAGE, PRELUDE, UNCHECKED, cluster, eventually, group, planned

NONE = {"update": {"allow": "none"}}
RETAINING = 'RayCluster("c", config, ResourceOptions(retain_on_delete=bool(os.getenv("RETAIN"))))'
CHART = f"""
apiVersion: ray.io/v1
kind: RayCluster
metadata: {{name: c}}
spec:
  headGroupSpec:
    rayStartParams: {{}}
    template: {{spec: {{containers: [{{name: ray, image: "{IMAGE}"}}]}}}}
"""
RELEASE = 'k8s.helm.v3.Release("train", name="train", chart="./chart", namespace=config["namespace"])'
PLAIN = f"""
import yaml
manifest = yaml.safe_load({CHART!r})
metadata = {{"name": "c", "namespace": config["namespace"]}}
k8s.apiextensions.CustomResource("plain", "ray.io/v1", "RayCluster", manifest["spec"], metadata)
"""


def follow(stack, refusal):
    """Run the commands of a refusal, and return the key that it says to write."""
    error = refusal.rpartition("error: the RayCluster")[2].partition("Nothing was written.")[0]
    for command in re.findall("`((?:pulumi state|kubectl) delete .+?)`", error):
        stack.shell(command + " --yes" * command.startswith("pulumi"))
    return dict(re.findall(r"(adopt_from): ([\w/-]+)", error)) or {"adopt": True}


@pytest.mark.ci
def test_with_no_update_key_an_idle_group_rolls_and_a_busy_one_does_not(stack):
    def config(value):
        return cluster(group("g", replicas=2, env={"A": value}))

    stack.up(config("1"))
    assert planned(stack.up(config("2")))["restart"] == 2
    stack.mark_busy(stack.pods("g")[0], "actor")
    with stack.untouched():
        output = stack.up(config("3"), fails=True)
    assert all(
        words in output for words in ("actor", "when_busy: wait", "drain_seconds", "when_busy: proceed")
    )
    assert "Traceback" not in output


def test_a_ray_that_cannot_be_read_is_a_refusal_and_a_dead_head_is_repaired(stack):
    stack.up(cluster(group("g")))
    stack.silence_ray()
    with stack.untouched():
        assert "Ray cannot be read" in stack.up(cluster(group("g", env={"A": "1"})), fails=True)

    stuck = {"head": {"image": "never-ready", "memory": "2Gi"}, "update": {"allow": "all"}, "wait": False}
    stack.up(cluster(**stuck), env={"PULUMI_KUBERAY_WHEN_BUSY": "proceed"})
    eventually(lambda: [pod["status"]["phase"] for pod in stack.pods()] == ["Running"])
    stack.silence_ray()
    stack.up(cluster(update={"allow": "all"}))
    stack.assert_converged()


def test_a_rename_and_its_revert_around_retain_on_delete(stack):
    stack.program(PRELUDE + RETAINING)
    for name, env in (("blue", {"RETAIN": "1"}), ("green", {"RETAIN": "1"}), ("green", {})):
        stack.up(cluster(name=name, **NONE), env=env)
    with stack.untouched():
        refusal = stack.up(cluster(name="blue", **NONE), fails=True)
        stack.up(cluster(name="green", **NONE))
    assert "still has" in refusal
    assert len(stack.running()) == 2


def test_a_failed_adoption_under_a_new_name_and_its_revert(stack, new_stack):
    old = cluster(group("g", env={"T": {"config_secret": "t"}}), name="old")
    stack.pulumi("config", "set", "--secret", "t", "hunter2")
    stack.up(old)
    stack.run("kubectl", "apply", "-n", stack.namespace, "-f", "-", text=CHART)
    stack.await_pods("head", 2)

    def secrets():
        return {
            each["metadata"]["uid"] for each in stack.list("secrets") if "-env-" in each["metadata"]["name"]
        }

    before, pods = secrets(), stack.running()
    broken = {"name": "c", "adopt": True, "update": {"allow": "all"}, "image": "no-such-image"}
    stack.up(old | broken, fails=True, env=UNCHECKED)
    assert secrets() == before
    stack.up(old | NONE)
    assert (secrets(), stack.running()) == (before, pods)


@pytest.mark.ci
def test_the_same_stack_in_a_second_backend_takes_nothing_until_it_names_the_owner(stack, new_stack):
    config = cluster(group("g"), namespace=stack.namespace, **NONE)
    stack.up(config)
    twin, pods = new_stack(), stack.running()
    with stack.untouched():
        assert "did not make it" in twin.up(config, fails=True)
        refusal = twin.up(config | {"adopt": True}, fails=True)
        twin.destroy()

    twin.up(config | follow(stack, refusal))
    stack.destroy()
    assert stack.running() == pods
    twin.assert_settled()


def test_a_stack_in_another_backend_has_to_be_named_too(stack, new_stack):
    config = cluster(group("g"), namespace=stack.namespace, **NONE)
    stack.up(config)
    with stack.untouched():
        assert "adopt_from: kuberay/test/" in new_stack(name="b").up(config | {"adopt": True}, fails=True)


@pytest.mark.parametrize("former", [RELEASE, PLAIN], ids=["release", "custom-resource"])
def test_a_move_from_another_resource_of_the_program_costs_no_pod(stack, former):
    (stack.directory / "chart/templates").mkdir(parents=True)
    (stack.directory / "chart/Chart.yaml").write_text("apiVersion: v2\nname: chart\nversion: 1.0.0\n")
    (stack.directory / "chart/templates/cluster.yaml").write_text(CHART)
    stack.program(PRELUDE + former)
    stack.up({"name": "c"})
    stack.await_pods("head", 1)
    pods = stack.running()

    stack.program(PRELUDE + 'RayCluster("c", config)')
    imported = stack.cli("import", "--live", f"{stack.namespace}/c")
    (config,) = yaml.safe_load(imported)["config"].values()
    with stack.untouched():
        refusal = stack.up(config | NONE | {"adopt": True}, fails=True)
    stack.up(config | NONE | follow(stack, refusal))
    assert stack.running() == pods
    stack.assert_settled()


def test_a_replaced_provider_on_the_same_server_changes_nothing(stack):
    config = cluster(group("g", slice_dns=True, env={"T": {"config_secret": "t"}}), **NONE)
    stack.pulumi("config", "set", "--secret", "t", "hunter2")
    stack.pulumi("config", "set", "kubernetes:clusterIdentifier", "one")
    stack.up(config)

    def objects():
        kinds = ("rayclusters", "services", "secrets", "pods")
        return {each["metadata"]["uid"] for plural in kinds for each in stack.list(plural)}

    before = objects()
    stack.pulumi("config", "set", "kubernetes:clusterIdentifier", "two")
    assert "the next one goes through" in stack.up(fails=True)
    stack.up()
    assert objects() == before
    stack.assert_settled()
