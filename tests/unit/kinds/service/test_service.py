import copy
from dataclasses import replace

import pytest

from pulumi_kuberay import SpecError
from pulumi_kuberay.kinds.service.decide import decide_service
from pulumi_kuberay.kinds.service.in_place import service_patch
from pulumi_kuberay.kinds.service.ports import serve_port
from pulumi_kuberay.kinds.service.progress import (
    PendingWrites,
    pending_writes,
    reads_old_secret,
    service_wait_status,
)
from pulumi_kuberay.kinds.workload.decide import policy_of
from pulumi_kuberay.kinds.workload.render import cluster_of
from pulumi_kuberay.manifest.raycluster import group_specs_of
from pulumi_kuberay.observed.readiness import NotReady
from pulumi_kuberay.plan import describe
from tests.support.workloads import (
    APP,
    CLUSTER,
    GPU,
    RUNNING,
    after_write,
    service,
    serving,
    with_gpu,
    with_pods,
)

NEW_ENV = {"cluster": with_gpu(env={"A": "1"})}
AUTOSCALED = with_gpu(replicas=1, min_replicas=1, max_replicas=8) | {"autoscaler": True}
GB200 = {"accelerator": {"kind": "nvidia", "model": "GB200", "count": 4}, "num_of_hosts": 2}


def decide(new, observed):
    return decide_service(new.cr, observed, policy_of(new.spec, {}))


def as_raw_text(text):
    return {"serve_config": {}, "raw_spec": {"serveConfigV2": text}}


def hashed(cr, groups=None):
    """What KubeRay 1.8 hashes of a service's first `groups` groups, to the letter."""
    spec = copy.deepcopy(cr["spec"]["rayClusterConfig"])
    spec["workerGroupSpecs"] = spec["workerGroupSpecs"][:groups]
    for section in group_specs_of({"spec": spec}):
        section.pod.pop("tolerations", None)
        for count in ("replicas", "minReplicas", "maxReplicas"):
            section.spec.pop(count, None)
    return spec


def unstamped(cr):
    """The same service as someone else wrote it."""
    cr = copy.deepcopy(cr)
    cr["metadata"]["annotations"] = {}
    for section in group_specs_of(cluster_of(cr)):
        for key in [key for key in section.annotations if key.startswith("pulumi-kuberay/")]:
            del section.annotations[key]
        section.pod["securityContext"] = {}
    return cr


@pytest.fixture(params=["ours", "adopted"])
def observed(request):
    return serving(service().cr if request.param == "ours" else unstamped(service().cr))


@pytest.mark.parametrize(
    ("keys", "path", "words"),
    [
        ({"serve_config": {}}, "serve_config.applications", "required"),
        (as_raw_text("applications: []\napplications: []"), "raw_spec.serveConfigV2", "line 2: duplicate"),
        (
            {"serve_config": {"applications": [APP | {"runtime_env": {"working_dir": "."}}]}},
            "serve_config.applications[llm].runtime_env.working_dir",
            "nothing uploads it",
        ),
        (as_raw_text("import_path: app:llm"), "raw_spec.serveConfigV2.applications", "required"),
        ({"serve_config": {"applications": [{"name": "a"}]}}, "serve_config.applications[a].import_path", ""),
        (
            {"serve_config": {"applications": [APP, APP | {"name": "b"}]}},
            "serve_config.applications",
            "prefix",
        ),
        ({"cluster": with_gpu(slice_dns=True)}, "cluster.worker_groups[gpu].slice_dns", "random name"),
        ({"cluster": with_gpu(**GB200)}, "cluster.worker_groups[gpu].accelerator", "ComputeDomain"),
        ({"cluster": CLUSTER | {"queue": "q"}}, "cluster.queue", "Kueue"),
        ({"cluster": CLUSTER | {"adopt": True}}, "cluster.adopt", "move it to the service"),
        (
            {
                "cluster": CLUSTER
                | {"fault_tolerance": {"redis_address": "r:1", "external_storage_namespace": "x"}}
            },
            "cluster.fault_tolerance.external_storage_namespace",
            "share",
        ),
        (
            {"cluster": CLUSTER | {"kuberay": {"version": "1.6.0"}}, "raw_spec": {"suspend": True}},
            "raw_spec.suspend",
            "1.6.0 lacks",
        ),
    ],
)
def test_a_mistake_is_refused_at_its_path(keys, path, words):
    with pytest.raises(SpecError) as error:
        service(**keys)
    [fault] = error.value.faults
    assert fault.path == path
    assert words in fault.message


@pytest.mark.parametrize("port", [9000, "9000"])
def test_the_service_follows_serves_port(port):
    cr = service(serve_config={"applications": [APP], "http_options": {"port": port}}).cr
    assert serve_port(cr) == 9000
    for section in group_specs_of(cluster_of(cr)):
        assert {"name": "serve", "containerPort": 9000} in section.container["ports"]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({}, ""),
        (
            {"serve_config": {"applications": [APP | {"args": {"n": 2}}]}},
            "applications.llm.args.n: unset -> 2",
        ),
        ({"labels": {"team": "a"}}, "! labels.team: unset -> a"),
        ({"service": {"annotations": {"a": "b"}}}, "llm-serve-svc is updated in place"),
        ({"cluster": with_gpu(replicas=3)}, "+1 pod, 8 x H100"),
        ({"cluster": with_gpu(replicas=1)}, "-1 pod, 8 x H100"),
        ({"cluster": CLUSTER | {"worker_groups": [{"name": "cpu"}, GPU]}}, "+ cpu"),
        ({"upgrade": "recreate"}, ""),
    ],
)
def test_an_edit_in_place_leaves_kuberays_hash_alone(observed, keys, words):
    decision = decide(service(**keys), observed)
    written = decision.write or observed.cr
    assert decision.refusal is None
    assert decision.plan.headline.startswith(("in place", "no change"))
    assert words in describe(decision.plan)
    assert hashed(written, 1) == hashed(observed.cr)
    assert decide(service(**keys), after_write(observed, written)).write is None


@pytest.mark.parametrize(
    "keys",
    [
        NEW_ENV,
        {"cluster": with_gpu(tolerations=[{"key": "spot", "operator": "Exists"}])},
        {"cluster": with_gpu(name="other")},
        {"serve_config": {"applications": [APP], "http_options": {"request_timeout_s": 5}}},
    ],
)
def test_a_second_cluster_is_planned_with_its_chips_and_made_once(observed, keys):
    decision = decide(service(**keys), observed)
    assert (
        decision.plan.headline == "a second cluster, with an extra 3 pods and 16 H100 chips until the switch"
    )
    assert decision.refusal is None
    assert hashed(decision.write) != hashed(observed.cr)
    upgrading = after_write(observed, decision.write, "llm-b")
    assert decide(service(**keys), upgrading).write is None
    assert not pending_writes(upgrading)
    assert decide(service(**keys, update={"allow": "none"}), observed).refusal


def test_a_revert_calls_the_upgrade_off(observed):
    upgrading = after_write(observed, decide(service(**NEW_ENV), observed).write, "llm-b")
    decision = decide(service(), upgrading)
    assert "The upgrade to llm-b is called off" in describe(decision.plan)
    assert hashed(decision.write) == hashed(observed.cr)
    assert pending_writes(after_write(upgrading, decision.write)) == PendingWrites(cancels_upgrade=True)


def test_recreate_is_an_outage_that_the_guard_must_permit(observed):
    assert "head" in decide(service(**NEW_ENV, upgrade="recreate"), observed).refusal
    decision = decide(service(**NEW_ENV, upgrade="recreate", update={"allow": "all"}), observed)
    assert decision.refusal is None
    assert decision.plan.headline.startswith("an outage: it stops 3 pods and 16 H100 chips")
    assert pending_writes(after_write(observed, decision.write)) == PendingWrites(stops_active=True)


def test_counts_are_handed_down_and_guarded(observed):
    smaller = {"cluster": with_gpu(replicas=1)}
    assert "gpu" in decide(service(**smaller, update={"allow": "none"}), observed).refusal
    written = after_write(observed, decide(service(**smaller), observed).write)
    [group] = pending_writes(written).groups
    assert (group["replicas"], group["scaleStrategy"]) == (1, {"workersToDelete": ["gpu-1-0"]})
    assert not service_wait_status(written, RUNNING).done


def test_the_copy_for_a_further_group_names_the_pods_that_another_loses(observed):
    new = service(cluster=CLUSTER | {"worker_groups": [GPU | {"replicas": 1}, {"name": "cpu"}]})
    written = decide(new, observed).write
    smaller, further = cluster_of(written)["spec"]["workerGroupSpecs"]
    assert smaller["scaleStrategy"] == {"workersToDelete": ["gpu-1-0"]}
    assert "scaleStrategy" not in further
    assert decide(new, after_write(observed, written)).is_written


@pytest.mark.parametrize("keys", [{"env": {"A": "1"}}, {"worker_groups": [*AUTOSCALED["worker_groups"], {}]}])
def test_the_autoscalers_counts_survive(keys):
    observed = serving(service(cluster=AUTOSCALED).cr)
    observed.active.cr["spec"]["workerGroupSpecs"][0]["replicas"] = 5
    assert decide(service(cluster=AUTOSCALED), observed).plan.cluster == "same"
    assert not pending_writes(observed)
    written = decide(service(cluster=AUTOSCALED | keys), observed).write
    assert written["spec"]["rayClusterConfig"]["workerGroupSpecs"][0]["replicas"] == 5


def test_an_edit_by_hand_is_undone():
    observed = serving(service().cr)
    group_specs_of(observed.active.cr)[1].container["image"] = "by-hand"
    assert "image: by-hand ->" in describe(decide(service(), observed).plan)


def test_the_service_loses_only_what_we_put_on_it():
    front = {"metadata": {"annotations": {"ours": "1", "theirs": "1"}}, "spec": {"type": "LoadBalancer"}}
    before = service(service={"type": "LoadBalancer", "annotations": {"ours": "1"}}).cr
    assert service_patch(front, service().cr) is None
    assert service_patch(front, service().cr, before) == {
        "metadata": {"annotations": {"ours": None}},
        "spec": {"type": "ClusterIP"},
    }


def test_green_takes_this_revisions_applications_on_this_revisions_cluster(observed):
    assert service_wait_status(observed, RUNNING).done
    for applications in (
        None,
        {},
        {"llm": {"status": "DEPLOYING"}},
        RUNNING | {"old": {"status": "RUNNING"}},
    ):
        assert not service_wait_status(observed, applications).done
    unread = replace(observed, cr=observed.cr | {"status": observed.status | {"observedGeneration": 0}})
    assert not service_wait_status(unread, RUNNING).done
    written = decide(service(**NEW_ENV), observed).write
    assert not service_wait_status(after_write(observed, written), RUNNING).done
    assert not service_wait_status(after_write(observed, written, "llm-b"), RUNNING).done


def test_a_worker_without_a_replica_need_not_be_ready(observed):
    idle = with_pods(observed.active, "gpu", ready=False, not_ready=NotReady("running, but not ready"))
    assert service_wait_status(replace(observed, clusters={"llm-a": idle}), RUNNING).done


def test_red_says_why(observed):
    verdict = service_wait_status(
        observed, {"llm": {"status": "DEPLOY_FAILED", "message": "No module named 'ap'"}}
    )
    assert verdict.failed
    assert "No module named 'ap'" in str(verdict)

    upgrading = after_write(observed, decide(service(**NEW_ENV), observed).write, "llm-b")
    why = NotReady("unschedulable: Insufficient nvidia.com/gpu")
    pending = with_pods(upgrading.pending, "gpu", ready=False, running=False, not_ready=why)
    text = str(service_wait_status(replace(upgrading, clusters={**upgrading.clusters, "llm-b": pending}), {}))
    assert "the second cluster llm-b" in text
    assert "Insufficient nvidia.com/gpu" in text


def test_an_old_cluster_holds_on_to_its_secret():
    def secret(version):
        return service(cluster=CLUSTER | {"env": {"T": {"secret": f"llm-env-{version}", "key": "value"}}})

    observed = serving(secret(1).cr)
    assert not reads_old_secret(observed)
    assert reads_old_secret(after_write(observed, decide(secret(2), observed).write, "llm-b"))


@pytest.mark.parametrize(("key", "value"), [("env", ["A=1"]), ("ports", [80]), ("volumes", ["name"])])
def test_an_application_may_name_its_arguments_as_a_pod_does(key, value):
    new = service(serve_config={"applications": [APP | {"args": {key: value}}]})
    assert f"llm.args.{key}: added" in describe(decide(new, serving(service().cr)).plan)
    assert decide(new, serving(new.cr)).write is None


def test_a_secret_in_plain_text_is_pointed_out_at_any_depth():
    model = {"runtime_env": {"env_vars": {"HF_TOKEN": "abcdef"}}, "tokenizer": "a/b", "max_tokens": 9}
    code = {"working_dir": "https://me:abcdef@example.com/a.zip", "pip": ["git+https://example.com/a@v1"]}
    app = APP | {"runtime_env": code, "args": {"llm_configs": [model]}}
    warnings = service(serve_config={"applications": [app]}).warnings
    assert [each.path.removeprefix("serve_config.applications[llm].") for each in warnings] == [
        "runtime_env.working_dir",
        "args.llm_configs[0].runtime_env.env_vars.HF_TOKEN",
    ]
    assert "abcdef" not in str(warnings)
