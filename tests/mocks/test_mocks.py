"""`KubeRayMocks` itself."""

import asyncio
import gc
import sys

import pulumi
import pulumi_kubernetes as k8s
import pytest

from pulumi_kuberay import ClusterSpec, RayCluster, SpecError
from pulumi_kuberay.testing import plan, rendered
from tests.support.configs import one


def test_config_that_no_stack_file_holds_is_refused_and_the_next_run_works(kuberay):
    with pytest.raises(TypeError, match=r"config\['cluster'\]: .*ClusterSpec.*; give text"):
        kuberay.run(lambda: None, config={"cluster": ClusterSpec(**one())})
    assert kuberay.run(lambda: RayCluster("main", one()).name) == "train"


def test_a_failed_run_raises_once_and_logs_no_echoes(kuberay, caplog):
    def let_go():
        kuberay.run(lambda: None)  # Pulumi holds on to a run's futures until the next one.
        gc.collect()

    let_go()
    caplog.clear()
    with pytest.raises(SpecError):
        kuberay.run(lambda: RayCluster("main", one(image=pulumi.Output.secret("hunter2"))))
    let_go()
    assert caplog.messages == []


def test_each_program_imports_its_own_siblings(kuberay, tmp_path):
    path = list(sys.path)
    for name in ("first", "second"):
        (folder := tmp_path / name).mkdir()
        (folder / "settings.py").write_text(f"SPEC = {one({'name': name})}")
        (folder / "__main__.py").write_text(
            "import pulumi_kuberay, settings\npulumi_kuberay.RayCluster('main', settings.SPEC)"
        )
        kuberay.run(folder / "__main__.py")
        assert kuberay.cluster().manifest["metadata"]["name"] == name
    assert sys.path == path


def test_a_kubernetes_object_is_named_after_its_resource(kuberay):
    def program():
        return RayCluster("main", one({"namespace": k8s.core.v1.Namespace("t").metadata.name})).namespace

    assert kuberay.run(program) == "t"


def test_the_namespace_is_the_providers(kuberay):
    def program(**settings):
        provider = k8s.Provider("mine", **settings) if settings else None
        return RayCluster("main", one(), pulumi.ResourceOptions(provider=provider)).gcs_address

    config = {"kubernetes:namespace": "ambient"}
    assert ".ambient.svc" in kuberay.run(program, config=config)
    assert ".ml.svc" in kuberay.run(lambda: program(namespace="ml"), config=config)
    assert ".default.svc" in kuberay.run(lambda: program(context="c"), config=config)


@pytest.fixture(params=["in a program", "in a plain test"])
def anywhere(request, kuberay):
    """Calls a function that makes Outputs, which need an event loop."""
    if request.param == "in a program":
        yield kuberay.run
        return
    asyncio.set_event_loop(loop := asyncio.new_event_loop())
    yield lambda function: function()
    asyncio.set_event_loop(None)
    loop.close()


def test_rendered_gives_an_outputs_value_and_keeps_a_secret_out(anywhere):
    def container():
        image = pulumi.Output.from_input("1").apply(lambda tag: f"trainer:{tag}")
        env = {"T": pulumi.Output.secret("hunter2"), "U": pulumi.Output.from_input(pulumi.UNKNOWN)}
        return rendered(one(image=image, env=env)).container("g")

    found = anywhere(container)
    secret, unknown = found["env"]
    assert (found["image"], unknown["value"]) == ("trainer:1", "<unknown until the update>")
    assert "secretKeyRef" in secret["valueFrom"]
    assert "hunter2" not in str(found)


def test_plan_compares_the_values_of_outputs(anywhere):
    def outcomes():
        late = one(image=pulumi.Output.from_input("trainer:1"))
        return [plan(one(image=image), late).cluster for image in ("trainer:1", "trainer:0")]

    assert anywhere(outcomes) == ["same", "update"]
