"""Our rules for jobs and services, beside what each supported operator does with simulated pods."""

import copy
import re
import time
import uuid

import pytest

from pulumi_kuberay import SpecError
from pulumi_kuberay.kinds.job.render import render_job
from pulumi_kuberay.kinds.service.render import render_service
from sandbox import Sandbox
from sandbox.api import ApiError, path_of
from sandbox.programs import KUBERAY_VERSIONS
from tests.e2e.gateway import gateway_controller, steps
from tests.e2e.harness import SMALL, eventually
from tests.e2e.real_ray import require_namespaces
from tests.e2e.test_kueue import make_queue
from tests.e2e.test_real_jobs import ON_A_CLUSTER
from tests.e2e.workloads import owner_stack, written_for

pytestmark = [pytest.mark.versions, pytest.mark.xdist_group("rules")]

QUEUE_NAME = "kueue.x-k8s.io/queue-name"
KEPT, AUTOSCALED = {"keep_cluster": True}, {"cluster": {"autoscaler": True}}
SELECTED = {"cluster": None, "on_cluster": "train"}


def outcomes(policy):
    return {"deletionStrategy": {"onSuccess": policy, "onFailure": {"policy": "DeleteSelf"}}}


def rules(*delays):
    listed = [
        {"policy": policy, "condition": {"jobStatus": "SUCCEEDED", "ttlSeconds": seconds}}
        for policy, seconds in delays
    ]
    return {"deletionStrategy": {"deletionRules": listed}}


JOBS = [
    ({}, outcomes({"policy": "DeleteNone"})),
    (KEPT, outcomes({"policy": "DeleteNone"})),
    (KEPT, outcomes({})),
    (SELECTED, outcomes({"policy": "DeleteCluster"})),
    (SELECTED, outcomes({"policy": "DeleteWorkers"})),
    (SELECTED, rules(("DeleteSelf", 30))),
    (KEPT | AUTOSCALED, rules(("DeleteWorkers", 0))),
    (KEPT | AUTOSCALED, rules(("DeleteCluster", 0))),
    (KEPT, rules(("DeleteSelf", 0), ("DeleteSelf", 5))),
    (KEPT, rules(("DeleteWorkers", 5), ("DeleteSelf", 0))),
    (KEPT, rules(("DeleteWorkers", 0), ("DeleteSelf", 5))),
    ({}, rules(("DeleteSelf", 30))),
    (KEPT, {"ttlSecondsAfterFinished": 5}),
]
SERVICES = [
    (AUTOSCALED, steps()),
    ({}, steps()),
    (AUTOSCALED, steps(maxSurgePercent=20)),
    (AUTOSCALED, steps(maxSurgePercent=101)),
    (AUTOSCALED, steps(intervalSeconds=0)),
    (AUTOSCALED, steps(gatewayClassName="")),
]


@pytest.fixture(scope="module", params=KUBERAY_VERSIONS)
def box(request, tmp_path_factory):
    require_namespaces()
    options = {"kuberay": request.param, "jobs_and_services": True, "kueue": True}
    with Sandbox(tmp_path_factory.mktemp("rules"), **options) as box:
        yield box


@pytest.fixture
def stack(box, tmp_path_factory, quick_env):
    with owner_stack(box, tmp_path_factory, quick_env) as stack:
        yield stack


def small(stack, **keys):
    return {"ray_version": "2.61.0", "head": SMALL | {"memory": "2Gi"}} | written_for(stack) | keys


def job(stack, cluster=(), **keys):
    own = {"name": "etl", "namespace": stack.namespace, "entrypoint": "true", "wait": False} | keys
    if cluster is None:
        return own | {"kuberay": written_for(stack)["kuberay"]}
    return own | {"cluster": small(stack, **dict(cluster))}


def service(stack, cluster=(), **keys):
    own = {"namespace": stack.namespace, "serve_config": {"applications": [{"import_path": "app:app"}]}}
    return own | {"cluster": small(stack, **dict(cluster))} | keys


def we_refuse(render, config):
    try:
        render(config, "any")
    except SpecError:
        return True
    return False


def is_rejected(stack, cr):
    """By the API server or the operator. An operator that takes an object begins with its status."""
    cr["metadata"]["name"] = name = f"case-{uuid.uuid4().hex[:8]}"
    try:
        stack.api.request("POST", path_of(cr).removesuffix(f"/{name}"), cr)
    except ApiError as error:
        if error.status != 422:
            raise
        return True

    def verdict():
        status = stack.api.get(path_of(cr)).get("status") or {}
        events = [e["reason"] for e in stack.list("events") if e["involvedObject"]["name"] == name]
        if "ValidationFailed" in str(status) or any(each.startswith("InvalidRay") for each in events):
            return "rejected"
        return (status or events) and "taken"

    return eventually(verdict) == "rejected"


def disagreements(stack, render, declare, cases):
    found = []
    for keys, raw in cases:
        cr = copy.deepcopy(render(declare(stack, **keys), "any").cr)
        cr["spec"] |= raw
        if (ours := we_refuse(render, declare(stack, **keys, raw_spec=raw))) != is_rejected(stack, cr):
            found.append((keys, raw, "only we refuse it" if ours else "only the operator rejects it"))
    return found


def test_we_refuse_just_the_deletion_rules_and_upgrade_steps_that_the_operator_rejects(stack):
    if stack.sandbox.options.kuberay < "1.7":
        pytest.skip("both are behind gates that are off")
    assert disagreements(stack, render_job, job, JOBS) == []
    with gateway_controller(stack.api):
        assert disagreements(stack, render_service, service, SERVICES) == []


def test_we_refuse_just_the_initializing_timeouts_that_the_operator_rejects(stack):
    for timeout in "30m", "1h30m", "1.5h", "90", "0", "0s", "-5m", "2 hours", "1d":
        annotations = {"ray.io/initializing-timeout": timeout}
        cr = render_service(service(stack), "any").cr
        cr["metadata"]["annotations"] |= annotations
        ours = we_refuse(render_service, service(stack, annotations=annotations))
        assert ours == is_rejected(stack, cr), timeout


def test_the_submitter_starts_on_the_tainted_nodes_of_its_head(stack):
    pool = {"pool": stack.namespace}
    [node] = stack.sandbox.add_nodes(1, pool, ["system=true:NoSchedule"])
    stack.apply("Secret", "registry")
    cluster = {"node_selector": pool, "tolerations": [{"key": "system", "operator": "Exists"}]}
    cluster |= {"image_pull_secrets": ["registry"]}
    stack.up({"job": job(stack, cluster, submission_mode="K8sJobMode")})

    def placed_submitter():
        submitters = (pod for pod in stack.list("pods") if "job-name" in pod["metadata"]["labels"])
        return next((pod["spec"] for pod in submitters if "nodeName" in pod["spec"]), None)

    submitter = eventually(placed_submitter)
    assert (submitter["nodeName"], submitter["imagePullSecrets"]) == (node, [{"name": "registry"}])


def test_a_submitter_that_cannot_start_on_a_selected_cluster_is_foretold_and_says_why(stack):
    stack.apply("Secret", "registry")
    cluster = small(stack, image_pull_secrets=["registry"])
    stack.program(ON_A_CLUSTER)
    keys = {"entrypoint": "true", "submission_mode": "K8sJobMode", "kuberay": cluster["kuberay"]}
    output = stack.up(
        {"cluster": cluster, "job": keys | {"submitter": {"image": "no-such-image"}}}, fails=True
    )
    assert "has image_pull_secrets, which the submitter's pod does not inherit" in output
    assert re.search(r"the submitter has not started:\s+cannot pull the image no-such-image", output)


def test_a_waiting_job_changes_its_queue(stack):
    make_queue(stack, cpus=4)
    stack.up({"job": job(stack, queue="missing")})
    eventually(
        lambda: stack.get("rayjobs", "etl").get("status", {}).get("jobDeploymentStatus") == "Suspended"
    )
    has_start_time = "startTime" in stack.get("rayjobs", "etl")["status"]
    assert (has_start_time, stack.pods()) == (stack.sandbox.options.kuberay < "1.8", [])

    stack.up({"job": job(stack, queue="q")})
    stack.await_pods("head", 1)
    assert stack.get("rayjobs", "etl")["metadata"]["labels"][QUEUE_NAME] == "q"


def test_kueues_label_on_a_service_is_refused_since_each_cluster_gets_it(stack):
    assert we_refuse(render_service, service(stack, labels={QUEUE_NAME: "missing"}))
    cr = render_service(service(stack), "llm").cr
    cr["metadata"]["labels"] = {QUEUE_NAME: "missing"}
    stack.api.apply(cr)
    [cluster] = eventually(lambda: stack.list("rayclusters"))
    assert cluster["metadata"]["labels"][QUEUE_NAME] == "missing"
    time.sleep(5)
    assert stack.pods() == []
