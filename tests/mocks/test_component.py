import base64
import json

import pulumi
import pulumi_kubernetes as k8s
import pytest

from pulumi_kuberay import ClusterSpec, RayCluster, SpecError, WorkerGroup
from pulumi_kuberay.testing import KubeRayMocks, rendered
from tests.support.configs import GB200, TPU, config, one
from tests.support.docs import CHECKOUT

CR = "kubernetes:ray.io/v1:RayCluster"


def registered(kuberay):
    return {args.name: args.typ for args in kuberay.resources if args.typ != "kuberay:index:RayCluster"}


def test_the_type_token_and_the_childrens_names_are_pinned(kuberay):
    """They are in users' state, where a new one means a replacement."""
    groups = {"name": "g", "slice_dns": True}, {"name": "rack", "accelerator": GB200, "num_of_hosts": 2}
    spec = config(
        *groups, platform="gke", namespace="ml", create_namespace=True, env={"T": {"config_secret": "t"}}
    )
    urn = kuberay.run(lambda: RayCluster("main", spec).urn, secrets={"t": "value"})

    assert urn.endswith("kuberay:index:RayCluster::main")
    children = registered(kuberay)
    (secret,) = (name for name in children if name.startswith("main-env-"))
    assert children == {
        "main-salt": "pulumi:index:Stash",
        "main-gate": "pulumi:index:Stash",
        "main-namespace": "kubernetes:core/v1:Namespace",
        "main-train-g-0-0": "kubernetes:core/v1:Service",
        "main-train-rack": "kubernetes:resource.nvidia.com/v1beta1:ComputeDomain",
        secret: "kubernetes:core/v1:Secret",
        "main": CR,
        "main-rollout": "pulumi:index:Stash",
    }
    order = list(children)
    assert (order[1], order[-2:]) == ("main-gate", ["main", "main-rollout"])


def test_the_resource_is_what_render_prints(kuberay):
    spec = one({"platform": "gke"}, accelerator=TPU)
    kuberay.run(lambda: RayCluster("main", ClusterSpec(**spec)))
    assert kuberay.cluster().manifest == rendered(spec).manifest


def test_outputs(kuberay):
    spec = one(
        {"platform": "gke", "namespace": "ml", "head": {"ray_start_params": {"port": 7000}}},
        accelerator=TPU,
        replicas=2,
    )
    host = "train-head-svc.ml.svc.cluster.local"
    assert kuberay.run(lambda: RayCluster("main", spec).outputs) == {
        "name": "train",
        "namespace": "ml",
        "head_service": "train-head-svc",
        "dashboard_address": f"http://{host}:8265",
        "client_address": f"ray://{host}:10001",
        "gcs_address": f"{host}:7000",
        "auth_secret_name": "train",
        "pod_selector": {"ray.io/cluster": "train"},
        "ports": {"gcs": 7000, "dashboard": 8265, "client": 10001, "serve": 8000, "metrics": 8080},
        "groups": {
            "g": {
                "replicas": 2,
                "min_replicas": 2,
                "max_replicas": 2,
                "num_of_hosts": 4,
                "hosts": 8,
                "chips": 32,
                "accelerator": "TPU",
                "accelerator_model": "v6e",
                "pod_selector": {"ray.io/cluster": "train", "ray.io/group": "g"},
            }
        },
    }


def test_what_uses_an_output_depends_on_the_rollout(kuberay):
    async def dependencies():
        return [
            await each.urn.future() for each in await RayCluster("main", one()).dashboard_address.resources()
        ]

    assert [urn.rpartition("::")[2] for urn in kuberay.run(dependencies)] == ["main-rollout"]


def test_outputs_as_values(kuberay):
    def program():
        late = pulumi.Output.from_input
        group = WorkerGroup(
            name="g", image=late("trainer:1"), env={"A": late("a"), "B": {"secret": late("s"), "key": "k"}}
        )
        volumes = [{"name": "v", "secret": {"secretName": late("certs")}}]
        RayCluster(
            "main", ClusterSpec(ray_version="2.61.0", namespace=late("ml"), volumes=volumes, workers=group)
        )

    kuberay.run(program)
    group = {"name": "g", "image": "trainer:1", "env": {"A": "a", "B": {"secret": "s", "key": "k"}}}
    plain = config(
        group, name="main", namespace="ml", volumes=[{"name": "v", "secret": {"secretName": "certs"}}]
    )
    assert kuberay.cluster().manifest == rendered(plain).manifest


def test_an_unknown_value_leaves_the_rest_known(kuberay):
    def program():
        unknown = pulumi.Output.from_input(pulumi.UNKNOWN)
        RayCluster("main", config({"name": "g", "image": unknown}, {"name": "h"}, namespace=unknown))

    kuberay.run(program, preview=True)
    cluster = kuberay.cluster()
    container = cluster.container("g")
    assert isinstance(container["image"], pulumi.output.Unknown)
    assert container | {"image": "x"} == rendered(config({"name": "g", "image": "x"})).container("g")
    assert cluster.groups["h"] == rendered(config({"name": "h"})).groups["h"]


def test_a_secret_goes_into_a_secret_and_nowhere_else(kuberay):
    def program():
        redis = {"redis_address": "r:1", "redis_password": pulumi.Output.from_input("hunter3")}
        RayCluster("main", one({"fault_tolerance": redis}, env={"T": pulumi.Output.secret("hunter2")}))

    kuberay.run(program)
    secrets = {
        args.inputs["metadata"]["name"]: args.inputs
        for args in kuberay.resources
        if args.typ.endswith(":Secret")
    }
    (variable,) = kuberay.cluster().container("g")["env"]
    encoded = base64.b64encode(b"hunter2").decode()
    assert encoded in json.dumps(secrets[variable["valueFrom"]["secretKeyRef"]["name"]])
    assert len(secrets) == 2
    others = json.dumps([args.inputs for args in kuberay.resources if not args.typ.endswith(":Secret")])
    assert "hunter" not in others
    assert encoded not in others


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (lambda: one(image=pulumi.Output.secret("hunter2")), r"worker_groups\[g\].image: is a secret"),
        (
            lambda: one({"namespace": pulumi.Output.from_input("Not Valid")}),
            "namespace: .* is not a DNS label",
        ),
        (lambda: one(env={"T": {"config_secret": "t"}}), "pulumi config set --secret t"),
        (lambda: config(name=None), 'name: "Main" is not a DNS label'),
    ],
)
def test_a_mistake_registers_no_cluster(kuberay, spec, words):
    with pytest.raises(SpecError, match=words):
        kuberay.run(lambda: RayCluster("Main", spec()))
    assert CR not in registered(kuberay).values()


def test_from_config_reads_any_key_and_refuses_an_encrypted_one(kuberay):
    kuberay.run(
        lambda: RayCluster.from_config("main", key="ray"), config={"ray": one(replicas="2")}, project="mine"
    )
    assert kuberay.cluster("train").groups["g"]["replicas"] == 2
    with pytest.raises(SpecError, match="project:cluster: is not set"):
        kuberay.run(lambda: RayCluster.from_config("main"))
    with pytest.raises(SpecError, match="config_secret"):
        kuberay.run(lambda: RayCluster.from_config("main"), secrets={"cluster": json.dumps(one())})


def test_the_root_program(kuberay):
    kuberay.run(
        CHECKOUT / "__main__.py", config={"cluster": one({"name": None})}, project="kuberay", stack="dev"
    )
    assert list(kuberay.cluster("dev").groups) == ["g"]


def test_every_kubernetes_child_uses_the_given_provider(kuberay):
    def program():
        provider = k8s.Provider("mine", kubeconfig="unused")
        RayCluster(
            "main",
            one({"namespace": "ml", "create_namespace": True}, slice_dns=True),
            pulumi.ResourceOptions(provider=provider),
        )

    kuberay.run(program)
    providers = [args.provider for args in kuberay.resources if args.typ.startswith("kubernetes:")]
    assert len(providers) == 3
    assert all("::mine::" in provider for provider in providers)


class Echo(pulumi.runtime.Mocks):
    def new_resource(self, args):
        return f"{args.name}-id", args.inputs

    def call(self, args):
        return {}


def test_the_mocks_compose_with_others():
    def program():
        namespace = k8s.core.v1.Namespace("ml")
        return RayCluster("main", one({"namespace": namespace.id})).namespace

    assert KubeRayMocks(fallback=Echo()).run(program) == "ml-id"


def test_it_also_runs_under_mocks_that_know_nothing_of_it(kuberay):
    kuberay.new_resource = Echo().new_resource
    address = kuberay.run(lambda: RayCluster("main", one(env={"T": pulumi.Output.secret("s")})).gcs_address)
    assert address == "train-head-svc.default.svc.cluster.local:6379"


def test_an_alias_may_be_an_output(kuberay):
    def program():
        aliases = [pulumi.create_urn("old", "kuberay:index:RayCluster")]
        RayCluster("new", {"ray_version": "2.61.0"}, pulumi.ResourceOptions(aliases=aliases))

    kuberay.run(program)
    assert kuberay.cluster().manifest["metadata"]["name"] == "new"
