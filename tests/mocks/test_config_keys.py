"""A near miss of `cluster`, `job` or `service` would take its object out of the program."""

import asyncio

import pulumi
import pytest
import yaml
from pulumi.runtime.sync_await import _sync_await

from pulumi_kuberay import RayCluster, RayJob, SpecError
from pulumi_kuberay.cli import main
from tests.support.configs import one
from tests.support.docs import CHECKOUT
from tests.support.workloads import APP, CLUSTER

JOB = {"entrypoint": "python etl.py", "on_cluster": "train"}
SERVICE = {"serve_config": {"applications": [APP]}, "cluster": CLUSTER}
SHIPPED = CHECKOUT / "__main__.py"


@pytest.fixture
def save(tmp_path):
    def save(config, shared=None, stack="prod"):
        layers = {key: {"value": value} for key, value in (shared or {}).items()}
        project = {"name": "kuberay", "runtime": "python", "config": layers}
        (tmp_path / "Pulumi.yaml").write_text(yaml.safe_dump(project))
        keys = {key if ":" in key else f"kuberay:{key}": value for key, value in config.items()}
        (file := tmp_path / f"Pulumi.{stack}.yaml").write_text(yaml.safe_dump({"config": keys}))
        return str(file)

    return save


@pytest.mark.parametrize(
    ("key", "meant", "config"),
    [
        ("clusters", "cluster", {"clusters": one(), "job": JOB}),
        ("Cluster", "cluster", {"Cluster": one(), "job": JOB}),
        ("kubray:cluster", "cluster", {"kubray:cluster": one(), "job": JOB}),
        ("clutser", "cluster", {"clutser": {"extends": "base"}, "base": one(), "service": SERVICE}),
        ("clustr", "cluster", {"clustr": {"worker_groups": {"g": {"replicas": 4}}}, "cluster": one()}),
        ("jobs", "job", {"jobs": JOB, "cluster": one()}),
        ("servce", "service", {"servce": SERVICE, "cluster": one()}),
    ],
)
def test_a_near_miss_is_refused_offline_and_in_a_program(save, kuberay, capsys, key, meant, config):
    file = save(config)
    assert main(["validate", file]) == 1
    assert f"{key}: holds a {meant} that nothing reads" in capsys.readouterr().err
    for source in ({"stack_file": file}, {"config": config, "project": "kuberay"}):
        with pytest.raises(SpecError, match=f"{key}: holds a {meant} that nothing reads"):
            kuberay.run(SHIPPED, **source)
        assert not [each for each in kuberay.resources if each.typ.startswith("kubernetes:")]


def test_a_near_miss_in_the_project_file_is_refused_unless_a_stack_extends_it(save, kuberay):
    file = save({"cluster": one()}, shared={"jobs": JOB})
    assert main(["validate", file]) == 1
    save({"job": {"extends": "jobs"}}, shared={"jobs": JOB}, stack="nightly")
    assert main(["validate", file]) == 0
    kuberay.run(SHIPPED, stack_file=file)


def test_a_near_miss_alone_is_named(save, kuberay):
    with pytest.raises(SpecError, match="kuberay:cluster: is not set, but clusters is"):
        kuberay.run(SHIPPED, stack_file=save({"clusters": one()}))


@pytest.mark.parametrize(
    "others",
    [
        {"clusters": ["a", "b"], "jobs": "4", "services": {"image": "nginx", "port": 80}},
        {"clusters": {"train": one(), "eval": one()}, "jobs": {"cluster": "prod"}},
        {"jobs": {"entrypoint": "backup.sh", "schedule": "@daily", "retries": 2}},
        {"cluster2": one(), "cluster-b": one(), "aws:clusters": one()},
        {"clusters": one(), "cluster": {"extends": ["kuberay:clusters"]}},
        {
            "clusters": CLUSTER,
            "job": {"entrypoint": "a", "name": "e", "cluster": {"extends": "clusters"}},
        },
    ],
)
def test_layers_and_a_programs_other_config_are_no_near_miss(save, kuberay, others):
    file = save({"cluster": one()} | others)
    assert main(["validate", file]) == 0
    kuberay.run(SHIPPED, stack_file=file)


def later():
    RayJob.from_config("etl")
    RayCluster.from_config("train", key="clusters")


def after_an_invoke():
    RayJob.from_config("etl")
    _sync_await(asyncio.sleep(0.2))
    RayCluster.from_config("train", key="clusters")


def by_hand():
    RayJob.from_config("etl")
    RayCluster("train", pulumi.Config().require_object("clusters"))


@pytest.mark.parametrize("program", [later, after_an_invoke, by_hand])
def test_a_program_may_read_such_a_key(save, kuberay, program):
    file = save({"clusters": one(), "job": JOB})
    kuberay.run(program, stack_file=file)
    assert list(kuberay.cluster().groups) == ["g"]
    assert main(["validate", "--key", "clusters", file]) == 0
    with pytest.raises(SpecError, match='pass key="clusters" to from_config'):
        kuberay.run(lambda: RayJob.from_config("etl"), stack_file=file)
