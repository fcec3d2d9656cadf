"""Two control planes with a RayCluster of one name. Only the one that the provider manages is touched."""

import json
import os
import subprocess
import sys

import pytest
import yaml

from tests.e2e.harness import IMAGE, PRELUDE, cluster, elastic, planned

pytestmark = pytest.mark.xdist_group("identity")

INLINE = """
import os
import sys

from pulumi import automation
from pulumi_kuberay import RayCluster

def program():
    RayCluster.from_config("c")

options = automation.LocalWorkspaceOptions(work_dir=os.getcwd(), env_vars={"KUBECONFIG": sys.argv[1]})
stack = automation.select_stack("test", project_name="kuberay", program=program, opts=options)
try:
    print(stack.up(color="never").stdout)
except automation.CommandError as error:
    sys.exit(str(error))
"""


def autoscaled(name, **keys):
    return cluster(elastic(name, min_replicas=2), autoscaler=True, **keys)


def run_twin(elsewhere, spec=None, annotations=None):
    """Runs a RayCluster `c` with two workers in the group `old`, which an update here would empty."""
    template = {"spec": {"containers": [{"name": "ray", "image": IMAGE}]}}
    counts = {"replicas": 2, "minReplicas": 0, "maxReplicas": 5}
    spec = spec or {
        "enableInTreeAutoscaling": True,
        "headGroupSpec": {"template": template},
        "workerGroupSpecs": [{"groupName": "old", "template": template, **counts}],
    }
    metadata = {"name": "c", "namespace": elsewhere.namespace, "annotations": annotations or {}}
    elsewhere.api.apply({"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": metadata, "spec": spec})
    elsewhere.await_pods("head", 1)
    elsewhere.await_pods("old", 2)


def kubeconfig_of(stack, name="sandbox"):
    """The kubeconfig of a stack's control plane, with `name` for its cluster, user and context."""
    config = yaml.safe_load(stack.sandbox.kubeconfig.read_text())
    for kind in ("clusters", "users", "contexts"):
        config[kind][0]["name"] = name
    config["contexts"][0]["context"] = {"cluster": name, "user": name}
    return config | {"current-context": name}


def server_of(stack):
    return kubeconfig_of(stack)["clusters"][0]["cluster"]["server"].removeprefix("https://")


def assert_only_group(stack, name):
    assert sorted(pod.group for pod in stack.pods()) == sorted(["head", name, name])
    stack.assert_converged()


@pytest.mark.ci
def test_a_kubeconfig_given_as_a_mapping_outranks_the_ambient_one(stack, elsewhere):
    run_twin(elsewhere)
    stack.program(
        PRELUDE
        + f"""
provider = k8s.Provider("k8s", kubeconfig={kubeconfig_of(stack)!r})
RayCluster("c", config, ResourceOptions(provider=provider))
"""
    )
    stack.env["KUBECONFIG"] = str(elsewhere.sandbox.kubeconfig)
    with elsewhere.untouched():
        stack.up(autoscaled("first", adopt=True, update={"allow": "all"}))
        assert planned(stack.up(autoscaled("second"))) == {"restart": 0, "stop": 2, "start": 2}
    assert_only_group(stack, "second")


def test_the_first_file_of_a_kubeconfig_list_wins_and_an_empty_one_is_passed_over(stack, elsewhere):
    def listed(*names):
        return {"KUBECONFIG": os.pathsep.join(str(stack.directory / name) for name in names)}

    run_twin(elsewhere)
    (stack.directory / "empty").touch()
    for name, view in (("ours", stack), ("theirs", elsewhere)):
        (stack.directory / name).write_text(json.dumps(kubeconfig_of(view, name)))

    with elsewhere.untouched():
        stack.up(autoscaled("first", adopt=True, update={"allow": "all"}), env=listed("ours", "theirs"))
        stack.up(autoscaled("second"), env=listed("empty", "ours", "missing", "theirs"))
    assert_only_group(stack, "second")


def inline_up(stack, config, *, process_sees, fails=False):
    """An inline program whose `env_vars`, which it cannot read, send the provider to the stack's sandbox."""
    stack.configure(config)
    process = subprocess.Popen(
        [sys.executable, "-c", INLINE, str(stack.sandbox.kubeconfig)],
        cwd=stack.directory,
        env=stack.env | {"KUBECONFIG": str(process_sees.sandbox.kubeconfig)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    stack.processes.append(process)
    return stack.finish(process, fails)


def assert_advises_a_kubeconfig(output):
    assert "kubernetes:kubeconfig" in output
    assert "adopt: true" not in output


def test_an_inline_program_adopts_nothing_that_the_provider_cannot_see(stack, elsewhere):
    run_twin(elsewhere)
    with elsewhere.untouched(), stack.untouched():
        for adopt in (True, False):
            config = autoscaled("new", adopt=adopt, update={"allow": "all"})
            output = inline_up(stack, config, process_sees=elsewhere, fails=True)
            assert_advises_a_kubeconfig(output)
            assert server_of(elsewhere) in output


def test_an_inline_program_goes_on_only_where_it_sees_the_providers_cluster(stack, elsewhere):
    def assert_refused():
        with elsewhere.untouched(), stack.untouched():
            output = inline_up(stack, autoscaled("new"), process_sees=elsewhere, fails=True)
        assert_advises_a_kubeconfig(output)
        assert server_of(elsewhere) in output
        assert server_of(stack) in output

    inline_up(stack, autoscaled("old"), process_sees=stack)
    assert_refused()
    # A copy with our annotations, as a restored backup has. Only its uid tells it from ours.
    run_twin(elsewhere, stack.cr()["spec"], stack.cr()["metadata"]["annotations"])
    assert_refused()

    with stack.untouched():
        output = inline_up(stack, autoscaled("new", update={"allow": "none"}), process_sees=stack, fails=True)
    assert planned(output) == {"restart": 0, "stop": 2, "start": 2}
    assert "update.allow" in output

    head = stack.uids("head")
    stack.pulumi("config", "set", "kubernetes:kubeconfig", str(stack.sandbox.kubeconfig))
    with elsewhere.untouched():
        inline_up(stack, autoscaled("new"), process_sees=elsewhere)
    assert stack.uids("head") == head
    assert_only_group(stack, "new")
