"""Jobs, services and clusters that the release 36e0344 deployed. Its code gave the digests here."""

import copy

import pytest

from pulumi_kuberay.kinds.job.decide import decide_job, run_of
from pulumi_kuberay.kinds.service.decide import decide_service
from pulumi_kuberay.kinds.service.render import SERVE_CONTROLLER
from pulumi_kuberay.kinds.workload.decide import policy_of
from pulumi_kuberay.kinds.workload.render import cluster_of
from pulumi_kuberay.manifest import render
from pulumi_kuberay.manifest.additions import without_additions
from pulumi_kuberay.manifest.raycluster import group_specs_of, head_of
from pulumi_kuberay.manifest.revision import REVISION, digest, revision
from tests.support.documents import ENV
from tests.support.workloads import APP, CLUSTER, after_write, job, job_at, service, serving

RESTRICTED = CLUSTER | {"autoscaler": True, "security_context": {"allowPrivilegeEscalation": False}}
GRPC = {"grpc_options": {"grpc_servicer_functions": ["a.add"], "request_timeout_s": None}}
TRACED = {"tracing_config": {"enabled": True}}
JOBS = {
    "9487069d7d70": {"runtime_env": ENV | {"envVars": {"N": 1.0}, "uv": None}},
    "91403a714bff": {"cluster": RESTRICTED | {"image_pull_secrets": ["a"]}, "submission_mode": "K8sJobMode"},
    "b3f319172a38": {"raw_spec": {"ttlSecondsAfterFinished": 5, "entrypointNumGpus": 1}},
}
SERVICES = {
    "e02fe6e2f958": {"cluster": RESTRICTED},
    "cfc732def3ef": {"serve_config": {"applications": [APP], "http_options": {"port": "9001"}} | GRPC},
    "678fd092a8f9": {"serve_config": {"applications": [APP]} | TRACED},
    "4805defb1d63": {
        "serve_config": {"applications": [APP], "proxy_location": "EveryNode"},
        "cluster": {"defaults": False, "image": "rayproject/ray:2.61.0"},
    },
}


def as_released(rendered):
    cr = copy.deepcopy(rendered.cr)
    cr["spec"].pop("upgradeStrategy", None)
    cr["spec"]["rayClusterConfig"] = without_additions(cluster_of(cr))["spec"]
    del head_of(cluster_of(cr)).annotations[SERVE_CONTROLLER]
    cr["metadata"]["annotations"][REVISION] = "released"
    return cr


def decide(new, observed):
    return decide_service(new.cr, observed, policy_of(new.spec, {}))


@pytest.mark.parametrize(("released", "keys"), JOBS.items())
def test_a_job_keeps_its_run(released, keys):
    assert run_of(job(**keys).cr) == released


def test_a_running_job_gets_its_submitter_at_the_next_run():
    new = job(**JOBS["91403a714bff"])
    running = job_at(new, "Running", "RUNNING")
    del running.cr["spec"]["submitterPodTemplate"]
    running.cr["metadata"]["annotations"][REVISION] = "released"
    decision = decide_job(new.cr, running, policy_of(new.spec, {}))
    assert (decision.replaces, decision.write["spec"]) == (False, running.cr["spec"])


@pytest.mark.parametrize(("released", "keys"), SERVICES.items())
def test_a_service_keeps_its_cluster(released, keys):
    new = service(**keys)
    observed = serving(as_released(new))
    assert digest(observed.cr["spec"]) == released

    decision = decide(new, observed)
    assert (decision.plan.headline, decision.plan.notes) == ("in place; no pod is touched", [])
    assert decision.write["spec"]["rayClusterConfig"] == observed.cr["spec"]["rayClusterConfig"]
    assert decide(new, after_write(observed, decision.write)).write is None


def test_its_next_cluster_gets_what_is_derived_now():
    keys = SERVICES["cfc732def3ef"] | {"cluster": RESTRICTED}
    edited = service(**keys | {"cluster": RESTRICTED | {"restart_token": "1"}})
    cluster = cluster_of(decide(edited, serving(as_released(service(**keys)))).write)
    assert {"name": "serve-grpc", "containerPort": 9000} in head_of(cluster).container["ports"]
    assert cluster["spec"]["autoscalerOptions"]["securityContext"] == RESTRICTED["security_context"]


def test_new_tracing_brings_it_a_second_cluster_once():
    observed, new = serving(as_released(service())), service(**SERVICES["678fd092a8f9"])
    decision = decide(new, observed)
    assert decision.plan.headline.startswith("a second cluster")
    again = decide(new, after_write(observed, decision.write, "llm-b"))
    assert (again.keeps_cluster, again.write) == (False, None)


def test_a_cluster_keeps_its_stamps():
    cr = render(RESTRICTED, "train").cr
    assert cr["spec"]["autoscalerOptions"]["securityContext"] == RESTRICTED["security_context"]
    stamps = [group.annotations[REVISION] for group in group_specs_of(cr)]
    assert (
        stamps
        == [revision(cr, group) for group in group_specs_of(cr)]
        == ["7973d4-f820e66e7111", "10842e544bf2"]
    )
