"""A job and a service on each supported KubeRay release, on real Ray."""

import time

import pytest
import yaml

from sandbox.programs import KUBERAY_VERSIONS
from tests.e2e.harness import eventually
from tests.e2e.real_ray import PATIENCE, WAIT, real_sandbox
from tests.e2e.test_real_jobs import ON_A_CLUSTER, uid
from tests.e2e.test_real_services import answer, service
from tests.e2e.workloads import HEAD_ONLY, owner_stack, written_for

pytestmark = [pytest.mark.versions, pytest.mark.xdist_group("versions")]


@pytest.fixture(scope="module", params=KUBERAY_VERSIONS)
def box(request, tmp_path_factory):
    with real_sandbox(tmp_path_factory, kuberay=request.param) as box:
        yield box


@pytest.fixture
def stack(box, tmp_path_factory):
    with owner_stack(box, tmp_path_factory, None) as stack:
        yield stack


def test_a_job_is_created_edited_rerun_reverted_and_destroyed(stack):
    def job(number, **keys):
        cluster = HEAD_ONLY | written_for(stack)
        return {
            "job": {
                "name": "etl",
                "entrypoint": f"echo $(({number} * 7007)); sleep 5",
                "cluster": cluster,
                "wait": WAIT,
            }
            | keys
        }

    assert "42042" in stack.up(job(6))
    runs = [uid(stack, "etl")]
    assert "nothing runs again" in stack.up(job(6, labels={"team": "a"}))
    assert uid(stack, "etl") == runs[0]

    for number in (7, 6):
        assert str(number * 7007) in stack.up(job(number))
        runs.append(uid(stack, "etl"))
    assert len(set(runs)) == 3
    stack.assert_settled()

    stack.destroy()
    eventually(lambda: not (stack.list("rayjobs") or stack.clusters() or stack.pods()), PATIENCE)


def test_we_warn_just_where_a_job_outstays_its_deletion_rule_or_runs_twice(stack):
    def status():
        return stack.get("rayjobs", "warm")["status"]

    def declared(**keys):
        own = {"kuberay": written_for(stack)["kuberay"], "wait": WAIT} | keys
        return {"cluster": HEAD_ONLY | written_for(stack) | {"wait": WAIT}, "job": own}

    version = stack.sandbox.options.kuberay
    stack.program(ON_A_CLUSTER)
    if version >= "1.7":  # Earlier, deletion rules are behind a gate.
        rule = {"policy": "DeleteSelf", "job_status": "SUCCEEDED", "ttl_seconds": 10}
        output = stack.up(declared(entrypoint="true", deletion_rules=[rule]))
        time.sleep(25)
        assert bool(stack.list("rayjobs")) == ("so the RayJob stays" in output) == (version < "1.8")

    output = stack.up(declared(entrypoint="sleep 900", wait=WAIT | {"until": "running"}))
    [old] = stack.pods("head")
    stack.delete("pods", old.name)
    eventually(lambda: any(head.ready and head.uid != old.uid for head in stack.pods("head")), PATIENCE)
    eventually(
        lambda: status()["jobDeploymentStatus"] == "Failed" or "sleep 900" in stack.jobs.ray_job("list"),
        PATIENCE,
    )
    runs_twice = status()["jobDeploymentStatus"] == "Running"
    assert runs_twice == ("can run the job twice" in output) == (version < "1.8")


def test_a_config_that_serve_refuses_is_red_with_its_reason_or_where_to_find_it(stack):
    application = {"import_path": "hello:build", "deployments": [{"name": "hello", "num_replicas": "many"}]}
    raw = {"serveConfigV2": yaml.safe_dump({"applications": [application]})}
    # Under a later Ray, raw text that we would refuse only warns.
    later = written_for(stack) | {"ray_version": "2.62.0", "image": "rayproject/ray:2.61.0"}
    config = service(cluster=later, serve_config={}, raw_spec=raw, wait={"timeout_seconds": 90})
    del config["service"]["cluster_deletion_delay_seconds"]
    output = stack.up(config, fails=True)
    assert "Serve refuses" in output or "the operator's log says why" in output


def test_a_service_is_created_edited_switched_reverted_and_destroyed(stack):
    def declared(greeting, cluster=None, **keys):
        config = service(greeting, cluster=written_for(stack) | (cluster or {}), **keys)
        if stack.sandbox.options.kuberay == "1.4.0":
            del config["service"]["cluster_deletion_delay_seconds"]
        return config

    stack.up(declared("Hello"))
    pods = stack.uids()
    stack.up(declared("Howdy"))
    assert (answer(stack), stack.uids()) == ("Howdy", pods)

    switched = {"restart_token": "1"}
    assert "a second cluster" in stack.up(declared("Howdy", switched))
    [second] = stack.clusters()
    assert answer(stack) == "Howdy"
    eventually(lambda: not stack.uids() & pods, PATIENCE)

    nowhere = {"node_selector": {"no": "such-node"}}
    short = {"wait": {"timeout_seconds": 10}}
    stack.up(declared("Howdy", nowhere, **short), fails=True, env={"PULUMI_KUBERAY_PREFLIGHT": "warn"})
    assert "is called off" in stack.up(declared("Howdy", switched))
    assert (answer(stack), stack.clusters()) == ("Howdy", [second])
    stack.assert_settled()

    stack.destroy()
    eventually(lambda: not (stack.list("rayservices") or stack.clusters() or stack.pods()), PATIENCE)
    assert not stack.list("services")
