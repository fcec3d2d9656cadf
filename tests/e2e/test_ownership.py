"""A rename never costs the running cluster, and a RayCluster has one owner."""

import re
import shlex

import pytest

from tests.e2e.harness import PRELUDE, cluster, eventually, group

GUARDED = {"update": {"allow": "none"}}
PARENT = 'parent = pulumi.ComponentResource("test:index:Platform", "platform")\n'


def unnamed(config):
    """The RayCluster then takes the name of the Pulumi resource."""
    return {key: value for key, value in config.items() if key != "name"}


def declare(stack, *lines):
    stack.program(PRELUDE + "\n".join(lines))


def names(stack):
    return sorted(cr["metadata"]["name"] for cr in stack.list("rayclusters"))


def rename_stack(stack, name, project="kuberay"):
    stack.pulumi("stack", "rename", f"organization/{project}/{name}")
    (stack.directory / "Pulumi.yaml").write_text(f"name: {project}\nruntime: python\n")
    stack.name, stack.file = name, stack.directory / f"Pulumi.{name}.yaml"
    stack.pulumi("stack", "select", name)


def assert_refused_for_want_of_an_alias(stack, *flags):
    """Also takes the refusal's advice on the component that a failed update leaves in the state."""
    with stack.untouched():
        output = stack.up(None, *flags, fails=True)
    assert "alias" in output
    if advice := re.search("first run `pulumi (state delete .*?)`", output):
        stack.pulumi(*shlex.split(advice[1]), "--yes")


def assert_still_managed(stack, config):
    """An edit reaches the cluster, and stops no pod."""
    before = stack.uids()
    stack.configure(config | {"worker_groups": [group("g", replicas=2)]})
    stack.up()
    assert before < stack.running()
    assert len(stack.pods("g")) == 2


@pytest.mark.ci
def test_a_stack_rename_under_the_shipped_program_is_refused_until_it_has_an_alias(stack):
    config = cluster(group("g"), adopt=True)
    stack.up(config)
    outputs = stack.outputs()
    rename_stack(stack, "renamed")
    assert_refused_for_want_of_an_alias(stack)
    assert stack.outputs() == outputs

    declare(stack, 'RayCluster(pulumi.get_stack(), config, ResourceOptions(aliases=[Alias("test")]))')
    assert_still_managed(stack, config)


def test_a_stack_rename_does_not_replace_a_cluster_that_is_named_after_the_stack(stack):
    stack.up(unnamed(cluster(group("g"), **GUARDED)))
    rename_stack(stack, "renamed")
    assert_refused_for_want_of_an_alias(stack)


def test_a_resource_with_a_name_of_its_own_outlasts_a_stack_rename_and_a_project_rename(stack):
    config = cluster(group("g"), **GUARDED)
    stack.program(PRELUDE.replace("Config()", 'Config("kuberay")') + 'RayCluster("c", config)')
    stack.up(config)
    uids = stack.uids()
    for project in ("kuberay", "research"):
        rename_stack(stack, f"in-{project}", project)
        stack.up()
        assert stack.running() == uids
    assert_still_managed(stack, config)
    stack.assert_settled()


@pytest.mark.parametrize("has_name", [True, False], ids=["name", "no-name"])
def test_a_resource_is_renamed_or_moved_only_with_an_alias(stack, has_name):
    config = cluster(group("g", slice_dns=True, env={"T": {"config_secret": "t"}}), name="old", **GUARDED)
    config = config if has_name else unnamed(config)
    stack.pulumi("config", "set", "--secret", "t", "hunter2")
    declare(stack, 'RayCluster("old", config)')
    stack.up(config)

    def objects():
        kinds = ("rayclusters", "services", "secrets", "pods")
        return {each["metadata"]["uid"] for plural in kinds for each in stack.list(plural)}

    before = objects()
    declare(stack, PARENT, 'RayCluster("old", config, ResourceOptions(parent=parent))')
    assert_refused_for_want_of_an_alias(stack)
    declare(stack, 'RayCluster("new", config)')
    assert_refused_for_want_of_an_alias(stack)

    declare(stack, 'RayCluster("new", config, ResourceOptions(aliases=[Alias("old")]))')
    stack.up()
    assert (names(stack), objects()) == (["old"], before)

    aliases = '[Alias("old"), Alias(parent=pulumi.ROOT_STACK_RESOURCE)]'
    declare(stack, PARENT, f'RayCluster("new", config, ResourceOptions(parent=parent, aliases={aliases}))')
    assert ("Write name: old" in stack.up()) != has_name
    assert (names(stack), objects()) == (["old"], before)

    declare(stack, PARENT, 'RayCluster("new", config, ResourceOptions(parent=parent))')
    stack.configure(config | {"name": "old"})
    stack.assert_settled()


def test_what_looks_like_a_rename_is_guarded_and_a_second_cluster_is_not(stack):
    config = unnamed(cluster(group("g"), **GUARDED))
    declare(stack, 'RayCluster("a", config)')
    stack.up(config)
    first = stack.uids()

    declare(stack, 'RayCluster("b", config)', 'RayCluster("a", config)')
    stack.up()
    assert names(stack) == ["a", "b"]

    declare(stack, 'RayCluster("c", config)', 'RayCluster("a", config)')
    with stack.untouched():
        assert "update.allow" in stack.up(fails=True)
    stack.up(config | {"update": {"allow": "all"}})
    assert names(stack) == ["a", "c"]
    assert first < stack.running()


def test_two_components_with_one_name_are_refused_at_preview(stack):
    both = 'RayCluster("first", config)', 'RayCluster("second", config)'
    declare(stack, *both)
    output = stack.preview(cluster(group("g"), adopt=True), fails=True)
    assert re.search(r"\((first|second)\):\s+error: \S+::(?!\1)\w+ declares the RayCluster", output)

    declare(stack, both[0])
    stack.up()
    declare(stack, *both)
    with stack.untouched():
        stack.up(fails=True)
        declare(stack, both[0])
        stack.up()


def test_a_cluster_moves_to_another_stack_only_once_the_first_has_let_go(stack, new_stack, quick_env):
    config = cluster(group("g"), namespace=stack.namespace, adopt=True, **GUARDED)
    stack.up(config)
    uids = stack.uids()
    stack.pulumi("stack", "export", "--file", "backup.json")

    heir = new_stack(name="heir", env=quick_env | {"PULUMI_BACKEND_URL": stack.env["PULUMI_BACKEND_URL"]})
    with stack.untouched():
        holder = re.search("pulumi state delete --target-dependents '(.*?)'", heir.up(config, fails=True))[1]

    stack.shell(f"pulumi state delete --yes --target-dependents '{holder}'")
    heir.up()
    assert stack.running() == uids

    stack.pulumi("stack", "import", "--file", "backup.json")
    with stack.untouched():
        assert "heir" in stack.up(
            config | {"worker_groups": [group("h")], "update": {"allow": "all"}}, fails=True
        )
    assert_still_managed(heir, config)


def test_of_two_stacks_that_create_one_cluster_at_once_only_one_has_it(stack, new_stack):
    config = cluster(group("g"), namespace=stack.namespace)
    runs = {each: each.start_up(config) for each in (stack, new_stack(name="rival"))}
    for run in runs.values():
        print(run.communicate()[0])
    [winner], [loser] = (
        [each for each, run in runs.items() if bool(run.returncode) == failed] for failed in (False, True)
    )

    with stack.untouched():
        loser.destroy()
    assert_still_managed(winner, config)


def test_two_clusters_share_a_namespace_that_both_ask_to_create(stack):
    config = unnamed(cluster(namespace=f"{stack.namespace}-new", create_namespace=True))
    declare(stack, 'RayCluster("a", config)', 'RayCluster("b", config)')
    stack.up(config)
    assert names(stack) == ["a", "b"]
    stack.assert_settled()

    kept = {pod.uid for pod in stack.pods() if pod.labels["ray.io/cluster"] == "b"}
    declare(stack, 'RayCluster("b", config)')
    stack.up()
    assert stack.running() == kept
    assert stack.api.get(f"/api/v1/namespaces/{stack.namespace}")["status"]["phase"] == "Active"


def test_a_refusal_deletes_nothing_under_continue_on_error(stack):
    def companions():
        return {each["metadata"]["uid"] for each in stack.list("secrets") + stack.list("services")}

    stack.pulumi("config", "set", "--secret", "t", "first")
    declare(stack, 'RayCluster("old", config)')
    stack.up(cluster(group("g", slice_dns=True, env={"T": {"config_secret": "t"}}), **GUARDED))
    before = companions()

    declare(stack, 'RayCluster("new", config)')
    assert_refused_for_want_of_an_alias(stack, "--continue-on-error")
    assert companions() == before

    declare(stack, 'RayCluster("old", config)')
    stack.pulumi("config", "set", "--secret", "t", "second")
    with stack.untouched():
        assert "update.allow" in stack.up(None, "--continue-on-error", fails=True)
    assert companions() == before


def test_a_failed_dependency_deletes_no_secret_under_continue_on_error(stack):
    dependency = (
        'm = k8s.core.v1.ConfigMap("m", metadata={"namespace": config["namespace"]}, data={%r: ""})',
        'RayCluster("c", config, ResourceOptions(depends_on=[m]))',
    )
    stack.pulumi("config", "set", "--secret", "t", "first")
    declare(stack, dependency[0] % "fine", dependency[1])
    stack.up(cluster(group("g", env={"T": {"config_secret": "t"}})))
    before = {secret["metadata"]["uid"] for secret in stack.list("secrets")}

    stack.pulumi("config", "set", "--secret", "t", "second")
    declare(stack, dependency[0] % "not a key", dependency[1])
    with stack.untouched():
        stack.up(None, "--continue-on-error", fails=True)
    assert {secret["metadata"]["uid"] for secret in stack.list("secrets")} == before


def test_a_new_name_does_not_delete_what_has_taken_the_old_one(stack, new_stack):
    config = cluster(group("g"), update={"allow": "all"})
    stack.up(config)
    stack.delete("rayclusters", "c")
    eventually(lambda: not stack.pods())
    new_stack(name="other").up(cluster(group("h"), namespace=stack.namespace))
    uids = stack.uids()
    assert "has another of that name" in stack.up(config | {"name": "d"}, fails=True)
    assert stack.uids() == uids
