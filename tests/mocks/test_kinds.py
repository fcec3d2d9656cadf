import pulumi
import pytest

from pulumi_kuberay import (
    JobSpec,
    LLMConfig,
    RayCluster,
    RayJob,
    RayService,
    RuntimeEnv,
    ServeApplication,
    ServeConfig,
    ServeDeployment,
    ServiceSpec,
    SpecError,
    testing,
)
from tests.support.docs import CHECKOUT, block
from tests.support.documents import CONFIG, ENV, MODEL, edited, places
from tests.support.workloads import APP, CLUSTER


def test_the_manuals_program_declares_all_three_kinds(kuberay):
    kuberay.run(lambda: exec(block("docs/concepts/jobs-and-services.md", "python", "RayJob"), {}))
    assert kuberay.job("etl").runtime_env == {"pip": ["pandas"]}
    assert kuberay.job("etl").groups["workers"]["replicas"] == 2
    assert kuberay.job("warm").manifest["spec"]["clusterSelector"] == {"ray.io/cluster": "train"}
    assert kuberay.service().serve_config == {"applications": [{"import_path": "app:llm"}]}


@pytest.mark.parametrize("key", ["job", "service"])
def test_the_root_program_deploys_the_key_that_is_set(kuberay, key):
    file = CHECKOUT / f"stacks/Pulumi.{key}.yaml"
    kuberay.run(CHECKOUT / "__main__.py", stack_file=file)
    assert getattr(kuberay, key)().manifest["spec"] == testing.rendered(file).manifest["spec"]


def test_a_job_follows_its_cluster_into_its_namespace(kuberay):
    def program():
        train = RayCluster("train", CLUSTER | {"namespace": "ml"})
        return RayJob(
            "warm", JobSpec(entrypoint=train.name.apply("echo {}".format), on_cluster=train)
        ).namespace

    assert kuberay.run(program) == "ml"
    assert kuberay.job().manifest["spec"]["entrypoint"] == "echo train"


def test_a_secret_reaches_the_pods_and_never_the_object(kuberay):
    def program(**keys):
        config = {"applications": [APP | keys]}
        cluster = CLUSTER | {"env": {"KEY": pulumi.Output.secret("s3cret")}}
        return RayService("llm", ServiceSpec(cluster=cluster, serve_config=config)).serve_address

    assert kuberay.run(program) == "http://llm-serve-svc.default.svc.cluster.local:8000"
    assert "llm-env-" in str(kuberay.service().container("gpu"))
    assert "s3cret" not in str(kuberay.service().manifest)
    with pytest.raises(
        SpecError, match=r"args\.env\.KEY: is a secret, which would be stored in the RayService"
    ):
        kuberay.run(lambda: program(args={"env": {"KEY": pulumi.Output.secret("s3cret")}}))


def test_the_plan_between_two_jobs():
    old, new = (JobSpec(entrypoint=each, on_cluster="train") for each in "ab")
    assert (testing.plan(old, old).cluster, testing.plan(old, new).cluster) == ("same", "replace")


def test_an_output_may_stand_anywhere_in_a_model(kuberay):
    def program():
        for model, document in ((ServeConfig, CONFIG), (RuntimeEnv, ENV), (LLMConfig, MODEL)):
            for path in places(document):
                model(**edited(document, path, pulumi.Output.from_input(1)))
        deployment = ServeDeployment(name="Chat", num_replicas=pulumi.Output.from_input(2.0))
        application = ServeApplication(import_path=pulumi.Output.from_input("a:b"), deployments=[deployment])
        RayService("llm", ServiceSpec(cluster=CLUSTER, serve_config=ServeConfig(applications=[application])))

    kuberay.run(program)
    [application] = kuberay.service().serve_config["applications"]
    assert application == {"import_path": "a:b", "deployments": [{"name": "Chat", "num_replicas": 2}]}


def test_a_submitters_secret_stays_out_of_the_job(kuberay):
    def program():
        submitter = {"env": {"KEY": pulumi.Output.secret("s3cret")}}
        RayJob(
            "etl", JobSpec(entrypoint="a", cluster=CLUSTER, submission_mode="K8sJobMode", submitter=submitter)
        )

    kuberay.run(program)
    [variable] = kuberay.job().manifest["spec"]["submitterPodTemplate"]["spec"]["containers"][0]["env"]
    assert variable["valueFrom"]["secretKeyRef"]["name"].startswith("etl-env-")
