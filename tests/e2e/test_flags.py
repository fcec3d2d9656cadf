"""Pulumi's own flags and options, on a cluster, a job and a service in one program."""

import pytest

from sandbox import Sandbox
from tests.e2e.harness import IMAGE, SMALL, eventually, group
from tests.e2e.real_ray import require_namespaces
from tests.e2e.workloads import OwnerStack

pytestmark = pytest.mark.xdist_group("workloads")

PROGRAM = """
import os
import pulumi, pulumi_kubernetes as k8s
from pulumi_kuberay import RayCluster, RayJob, RayService

namespace = pulumi.Config().require_object("job")["namespace"]
other = k8s.core.v1.ConfigMap("other", metadata={"namespace": namespace}, data={"v": os.getenv("V", "1")})
# A new value replaces the ConfigMap, so its id is unknown at preview.
env = {"env": {"LATE": other.id}} if os.getenv("LATE") else {}
opts = pulumi.ResourceOptions(protect=bool(os.getenv("PROTECT")))
if change := os.getenv("TRANSFORM"):
    def transform(args):
        if args.type_.startswith("kubernetes:ray.io"):
            args.props["spec"] = eval(repr(args.props["spec"]).replace("2.61.0", change))
            return pulumi.ResourceTransformResult(args.props, args.opts)
    pulumi.runtime.register_resource_transform(transform)
components = [
    RayCluster.from_config("c", opts=opts, overrides=env),
    RayJob.from_config("j", opts=opts, overrides={"cluster": env}),
    RayService.from_config("s", opts=opts, overrides={"cluster": env}),
]
last = pulumi.ResourceOptions(depends_on=components)
k8s.core.v1.ConfigMap("after", metadata={"namespace": namespace}, opts=last)
pulumi.export("groups", components[0].groups)
pulumi.export("serve", components[2].serve_address)
"""
ALL = {"PULUMI_KUBERAY_ALLOW": "all"}
SECRET = {"T": {"config_secret": "t"}}


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    require_namespaces()
    with Sandbox(tmp_path_factory.mktemp("workloads"), jobs_and_services=True) as box:
        yield box


@pytest.fixture
def stack(box, tmp_path_factory, quick_env):
    stack = OwnerStack(box, tmp_path_factory.mktemp("stack"), env=quick_env | {"PULUMI_EXPERIMENTAL": "true"})
    stack.program(PROGRAM)
    stack.pulumi("config", "set", "--secret", "t", "hunter2")
    yield stack
    stack.clean_up()


def config(replicas=1, port=8000, token="1", names="cjs", **keys):
    """Simulated pods run no job and serve nothing, so nothing waits for that."""
    pods = {"ray_version": "2.61.0", "image": IMAGE, "head": SMALL | {"memory": "2Gi"}}
    pods["worker_groups"] = [group("g", replicas=replicas, **keys)]
    serve = {"applications": [{"import_path": "app:app"}], "http_options": {"port": port}}
    return {
        "cluster": pods | {"name": names[0]},
        "job": {"name": names[1], "entrypoint": "true", "rerun_token": token, "cluster": pods, "wait": False},
        "service": {"name": names[2], "serve_config": serve, "cluster": pods, "wait": False},
    }


def deployed(stack, keys=None, env=None):
    stack.up(keys or config(), env=env)
    eventually(lambda: sum(pod.ready for pod in stack.pods()) == 6)
    return stack


def up_by_plan(stack, keys, env=None):
    stack.preview(keys, "--save-plan", "plan.json", env=env)
    stack.up(None, "--plan", "plan.json", env=env)


def uid(stack, plural, name):
    return stack.get(plural, name)["metadata"]["uid"]


def urn(kind, name):
    return f"urn:pulumi:test::kuberay::{kind}::{name}"


@pytest.mark.ci
def test_a_saved_plan_holds_for_a_first_deploy_with_a_secret_and_for_a_rerun(stack):
    up_by_plan(stack, config(env=SECRET))
    first = uid(stack, "rayjobs", "j")
    up_by_plan(stack, config(replicas=2, token="2", env=SECRET), ALL)
    assert uid(stack, "rayjobs", "j") != first
    assert stack.get("rayclusters", "c")["spec"]["workerGroupSpecs"][0]["replicas"] == 2
    stack.assert_settled("--refresh")


def test_a_saved_plan_holds_for_a_first_secret_and_for_an_input_that_is_unknown_at_preview(stack):
    deployed(stack)
    up_by_plan(stack, config(env=SECRET), ALL)
    up_by_plan(stack, None, ALL | {"LATE": "1", "V": "2"})
    assert all("LATE" in pod.env for pod in stack.pods() if pod.labels["ray.io/cluster"] == "c")


@pytest.mark.ci
def test_an_edit_that_is_not_targeted_is_not_deployed_and_not_in_the_outputs(stack):
    outputs = deployed(stack).outputs()
    other = urn("kubernetes:core/v1:ConfigMap", "other")
    with stack.untouched():
        edit = config(replicas=2, port=9000, env=SECRET)
        stack.up(
            edit, "--target", other, "--target", urn("pulumi:pulumi:Stack", "kuberay-test"), env={"V": "2"}
        )
        assert stack.outputs() == outputs
        job = urn("kuberay:index:RayJob$kubernetes:ray.io/v1:RayJob", "j")
        assert "no plan and no guard" in stack.up(config(token="2"), "--target", job, fails=True)
        stack.pulumi("refresh", "--yes", "--run-program")

    stack.up(config(replicas=2), "--target", urn("kuberay:index:RayCluster", "c"), "--target-dependents")
    assert stack.get("rayclusters", "c")["spec"]["workerGroupSpecs"][0]["replicas"] == 2
    assert stack.get("rayservices", "s")["spec"]["rayClusterConfig"]["workerGroupSpecs"][0]["replicas"] == 1

    stack.configure(config(env=SECRET))
    stack.destroy("--run-program")
    assert not [each for plural in ("rayclusters", "rayjobs", "rayservices") for each in stack.list(plural)]


def test_protect_stops_a_destroy_a_replacement_and_a_rerun_but_a_job_may_go(stack):
    protect = ALL | {"PROTECT": "1"}
    deployed(stack, env=protect)
    with stack.untouched():
        assert "protect" in stack.destroy("--continue-on-error", fails=True)
        output = stack.up(config(token="2", names="djt"), "--continue-on-error", fails=True, env=protect)
    assert output.count("error: protect forbids replacing") >= 3

    stack.delete("rayjobs", "j")
    eventually(lambda: not stack.list("rayjobs"))
    for flags in ((), ("--refresh", "--expect-no-changes")):
        stack.up(config(), *flags, env=protect)
    assert not stack.list("rayjobs")


def test_a_transform_of_pods_is_refused_before_a_replacement_deletes_anything(stack, tmp_path):
    deployed(stack)
    env = ALL | {"TRANSFORM": "2.60.0", "PULUMI_KUBERAY_PLAN_DIR": str(tmp_path)}
    with stack.untouched():
        stack.up(config(token="2", names="djt"), "--continue-on-error", fails=True, env=env)
    plans = [each.read_text() for each in tmp_path.glob("*.json")]
    assert ["a Pulumi transform changes" in each for each in plans] == [True] * 3


def test_nothing_is_replaced_while_the_operator_is_down(stack, box):
    deployed(stack)
    box.stop("operator")
    try:
        with stack.untouched():
            output = stack.up(config(token="2", names="djt"), "--continue-on-error", fails=True, env=ALL)
    finally:
        box.start("operator")
    assert output.count("no operator has answered") >= 3


def test_two_kinds_cannot_share_a_name(stack):
    assert "needs the Service c-head-svc too" in stack.preview(config(names="cjc"), fails=True)


def test_a_job_stays_on_its_server_when_the_context_changes(stack, other_sandbox):
    stack.program(PROGRAM.split("namespace =")[0] + 'RayJob.from_config("j")')
    stack.env["KUBECONFIG"] = stack.kubeconfig_with(other_sandbox)
    stack.up(config())
    first = uid(stack, "rayjobs", "j")
    stack.pulumi("config", "set", "kubernetes:context", "other")
    assert "was last seen at" in stack.up(fails=True, env=ALL)
    stack.pulumi("config", "rm", "kubernetes:context")
    stack.up()
    assert uid(stack, "rayjobs", "j") == first
