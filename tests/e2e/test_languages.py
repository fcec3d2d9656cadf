"""The Pulumi package: YAML on its real host, and TypeScript and Go on their generated SDKs."""

import base64
import json

import pytest

from tests.e2e import test_sequences
from tests.e2e.harness import IMAGE, NEW_IMAGE, cluster, group, planned
from tests.e2e.languages import Example, declare, in_camel_case, resource
from tests.e2e.real_ray import ONE_AT_A_TIME, WAIT, real_sandbox
from tests.e2e.test_real_services import answer, service
from tests.e2e.workloads import HEAD_ONLY, owner_stack

# For each example: a new variable for the TPU group, and more memory for the head.
EDITS = {
    "yaml": [("EPOCHS: 3", "EPOCHS: 4"), ("8Gi", "9Gi")],
    "typescript": [("EPOCHS: 3", "EPOCHS: 4"), ("8Gi", "9Gi")],
    "go": [("pulumi.Int(3)", "pulumi.Int(4)"), ("8Gi", "9Gi")],
}


@pytest.mark.ci
@pytest.mark.parametrize("language", EDITS)
def test_an_example_creates_rolls_is_refused_and_destroys(stack, language):
    example, (new_variable, new_head) = Example(stack, language), EDITS[language]
    stack.up()
    stack.assert_converged()
    assert stack.slice_sizes("tpu") == [4]
    dashboard = f"http://train-head-svc.{stack.namespace}.svc.cluster.local:8265"
    assert stack.outputs() == {"dashboard": dashboard, "tpuHosts": 4}

    others, stale = stack.uids("head", "cpu"), stack.uids("tpu")
    example.edit(*new_variable)
    assert planned(stack.up()) == {"restart": 4, "stop": 0, "start": 0}
    assert stack.uids("head", "cpu") == others
    assert not stack.uids("tpu") & stale
    assert [pod.env["EPOCHS"] for pod in stack.pods("tpu")] == ["4"] * 4

    example.edit(*new_head)
    with stack.untouched():
        output = stack.up(fails=True)
    assert "update.allow" in output
    assert "Traceback" not in output

    stack.destroy()
    assert (stack.list("rayclusters"), stack.pods()) == ([], [])


def ray_cluster(stack, *groups, options=None, **keys):
    inputs = in_camel_case(cluster(*groups, **{"namespace": stack.namespace} | keys))
    return resource("RayCluster", inputs, **options or {})


def as_python(stack, program):
    (stack.directory / "Pulumi.yaml").write_text("name: kuberay\nruntime: python\n")
    stack.program(program)


@pytest.mark.ci
def test_a_stack_moves_to_the_package_and_back_with_no_restart(stack):
    groups = [group("g", num_of_hosts=2, slice_dns=True, env={"TOKEN": {"config_secret": "token"}})]
    python = (stack.directory / "__main__.py").read_text()
    stack.pulumi("config", "set", "--secret", "token", "value")
    stack.up(cluster(*groups))
    with stack.untouched():
        declare(stack, {stack.name: ray_cluster(stack, *groups)})
        assert " updated" not in stack.up()
        stack.assert_settled()
        as_python(stack, python)
        assert " updated" not in stack.up()


def test_secrets_unknowns_layers_and_aliases(stack):
    resources = {"later": {"type": "pulumi:index:Stash", "properties": {"input": "known"}}}
    env = {"TOKEN": "${token}", "PLAIN": "text", "LATER": "${later.output}"}
    inputs = {"extends": ["base"], "namespace": stack.namespace, "workerGroups": [{"name": "g", "env": env}]}
    base = cluster(group("g", replicas=2, env={"KEPT": "1"}))
    config = {"token": {"type": "string", "secret": True}, "base": {"value": base}}
    declare(stack, resources | {"old": resource("RayCluster", inputs)}, config=config)
    stack.pulumi("config", "set", "--secret", "token", "hunter2")

    assert planned(stack.preview())["start"] == 3
    stack.up()
    stack.assert_converged()
    env = stack.pods("g")[0].env
    assert (env["PLAIN"], env["LATER"], env["KEPT"]) == ("text", "known", "1")
    (secret,) = (each for each in stack.list("secrets") if "-env-" in each["metadata"]["name"])
    assert env["TOKEN"]["secretKeyRef"]["name"] == secret["metadata"]["name"]
    assert base64.b64decode(secret["data"]["value"]) == b"hunter2"
    assert "hunter2" not in json.dumps(stack.cr()) + stack.pulumi("stack", "export")

    running, renamed = stack.running(), resource("RayCluster", inputs, aliases=[{"name": "old"}])
    declare(stack, resources | {"new": renamed}, config=config)
    stack.up()
    assert stack.running() == running


WITH_OPTIONS = """
import pulumi, pulumi_kubernetes as k8s

def set_image(args):
    if args.type_ == "kubernetes:ray.io/v1:RayCluster":
        args.props["spec"]["headGroupSpec"]["template"]["spec"]["containers"][0]["image"] = "other"
        return pulumi.ResourceTransformResult(args.props, args.opts)

provider = k8s.Provider("k8s", kubeconfig={kubeconfig!r})
opts = pulumi.ResourceOptions(providers=[provider], transforms={transforms})
pulumi.ComponentResource("kuberay:index:RayCluster", "c", {inputs}, opts, remote=True)
"""


def test_the_callers_provider_is_used_and_its_transforms_are_checked(stack):
    """The sandbox's Kubernetes provider has too little schema for YAML, so Python calls the package here."""
    declare(stack, {}, runtime="python")
    kubeconfig, stack.env["KUBECONFIG"] = stack.env["KUBECONFIG"], str(stack.directory / "absent")

    def up(image, transforms="[]", **keys):
        inputs = ray_cluster(stack, group("g", image=image))["properties"]
        stack.program(WITH_OPTIONS.format(kubeconfig=kubeconfig, transforms=transforms, inputs=inputs))
        return stack.up(**keys)

    up(IMAGE)
    assert planned(up(NEW_IMAGE))["restart"] == 1
    stack.assert_converged()
    with stack.untouched():
        assert "transform" in up(NEW_IMAGE, "[set_image]", fails=True).partition("Diagnostics:")[2]


def test_a_fault_has_the_packages_spelling_and_no_traceback(stack):
    declare(stack, {"c": ray_cluster(stack, group("g", min_replicas=2))})
    output = stack.preview(fails=True)
    assert "workerGroups[g].minReplicas: 2 needs maxReplicas" in output

    # This one is found only once the secret has been read.
    declare(stack, {"c": ray_cluster(stack, service_account={"fn::secret": "hunter2"})})
    output += stack.preview(fails=True)
    assert "serviceAccount: is a secret, which would be stored in the RayCluster" in output
    assert "Traceback" not in output
    assert "hunter2" not in output


def test_a_refusal_deletes_nothing_under_continue_on_error(stack):
    declare(stack, {"c": ray_cluster(stack, group("g"))})
    stack.up()
    with stack.untouched():
        declare(stack, {"c": ray_cluster(stack, group("g"), name="another")})
        assert "Traceback" not in stack.up(None, "--continue-on-error", fails=True)


def test_a_cluster_is_not_claimed_twice(stack):
    declare(stack, {"a": ray_cluster(stack), "b": ray_cluster(stack)})
    assert f"declares the RayCluster {stack.namespace}/c too" in stack.preview(fails=True)


LATE = """
import time, pulumi

def cluster(name, **options):
    inputs = {inputs} | {{"name": name}}
    opts = pulumi.ResourceOptions(**options)
    return pulumi.ComponentResource("kuberay:index:RayCluster", name, inputs, opts, remote=True)

def slow():
    hook = pulumi.ResourceHook("slow", lambda _: time.sleep(10))
    hooks = pulumi.ResourceHookBinding(before_create=[hook])
    return pulumi.Stash("slow", input=1, opts=pulumi.ResourceOptions(hooks=hooks))
"""


@pytest.mark.ci
def test_a_cluster_that_joins_late_is_told_from_one_that_was_renamed(stack):
    declare(stack, {}, runtime="python")

    def up(program, seconds=60, **keys):
        inputs = ray_cluster(stack, wait={"timeout_seconds": seconds})["properties"]
        stack.program(LATE.format(inputs=inputs) + program)
        return stack.up(**keys)

    up('cluster("old")')
    with stack.untouched():
        assert "aliases=[" in up('cluster("renamed")', seconds=1, fails=True)
    running = stack.running()
    output = up('cluster("new"); cluster("old", depends_on=[slow()])')
    assert "whether the program still has old" in output
    assert planned(output) == {"restart": 0, "stop": 0, "start": 1}
    assert running < stack.running()


THROUGH_THE_PACKAGE = test_sequences.PROGRAM.replace(
    'RayCluster(options["resource"], config, opts)',
    'pulumi.ComponentResource("kuberay:index:RayCluster", options["resource"], config, opts, remote=True)',
)


@pytest.mark.xdist_group("identity")
def test_no_sequence_of_steps_loses_a_pod(stack, elsewhere, new_stack):
    def with_package(stack):
        declare(stack, {}, runtime="python")
        return stack

    assert "remote=True" in THROUGH_THE_PACKAGE
    sequence = test_sequences.Sequence(
        test_sequences.FIRST_SEED,
        with_package(stack),
        elsewhere,
        lambda **keys: with_package(new_stack(**keys)),
        THROUGH_THE_PACKAGE,
    )
    assert sequence.run("first", test_sequences.FIRST) == "green"
    for _ in range(test_sequences.STEPS_A_SEED):
        sequence.step()
    print("TALLY", dict(sequence.tally))


WITH_CLASSES = """
from pulumi_kuberay import JobSpec, RayCluster, RayJob, RayService

train = RayCluster("train", {cluster})
RayJob("warm", JobSpec(on_cluster=train, **{job}))
RayService("hello", {service})
"""


@pytest.mark.ci
@ONE_AT_A_TIME
def test_a_job_and_a_service_run_and_then_move_to_the_classes(tmp_path_factory, quick_env):
    with real_sandbox(tmp_path_factory) as box, owner_stack(box, tmp_path_factory, quick_env) as stack:
        specs = {
            "cluster": HEAD_ONLY | {"namespace": stack.namespace, "wait": WAIT},
            "job": {"entrypoint": 'test "$N" = 3', "runtime_env": {"env_vars": {"N": 3}}, "wait": WAIT},
            "service": service()["service"] | {"namespace": stack.namespace},
        }
        inputs = in_camel_case(specs)
        resources = {
            "train": resource("RayCluster", inputs["cluster"]),
            "warm": resource("RayJob", inputs["job"] | {"onCluster": "${train}"}),
            "hello": resource("RayService", inputs["service"]),
        }
        declare(stack, resources, outputs={"job": "${warm.jobId}", "address": "${hello.serveAddress}"})
        stack.pulumi("up", "--yes")

        job = stack.get("rayjobs", "warm")
        assert (job["status"]["jobStatus"], job["status"]["rayClusterName"]) == ("SUCCEEDED", "train")
        address = f"http://hello-serve-svc.{stack.namespace}.svc.cluster.local:8000"
        assert stack.outputs() == {"job": job["status"]["jobId"], "address": address}
        assert answer(stack) == "Hello"

        with stack.untouched():
            stack.assert_settled()
            as_python(stack, WITH_CLASSES.format(**specs))
            stack.up()
            declare(stack, resources)
            stack.up()
        assert stack.get("rayjobs", "warm")["metadata"]["uid"] == job["metadata"]["uid"]
        stack.destroy()
