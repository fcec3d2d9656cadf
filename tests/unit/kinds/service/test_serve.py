"""What Serve does with an edit, and what it needs of the cluster and the operator."""

from dataclasses import replace

import pytest

from pulumi_kuberay.kinds.importer import import_workload
from pulumi_kuberay.kinds.service import converge
from pulumi_kuberay.kinds.service.decide import decide_service
from pulumi_kuberay.kinds.service.progress import pending_writes, service_wait_status
from pulumi_kuberay.kinds.service.render import INCREMENTAL, render_service
from pulumi_kuberay.kinds.workload.decide import policy_of
from pulumi_kuberay.kinds.workload.masking import Mask
from pulumi_kuberay.kinds.workload.progress import Deadline
from pulumi_kuberay.kinds.workload.render import cluster_of
from pulumi_kuberay.kinds.workload.snapshot import WorkloadSnapshot
from pulumi_kuberay.manifest.raycluster import head_of
from pulumi_kuberay.objects import UNKNOWN
from tests.support.workloads import APP, CLUSTER, after_write, only_error, service, serving, with_gpu

CHAT = {"name": "Chat", "num_replicas": 1, "ray_actor_options": {"num_gpus": 1}}
GRPC = {"applications": [APP], "grpc_options": {"port": 9100, "grpc_servicer_functions": ["a.add"]}}
IN_STEPS = {
    "upgradeStrategy": {
        "type": INCREMENTAL,
        "clusterUpgradeOptions": {"gatewayClassName": "istio", "intervalSeconds": 5, "stepSizePercent": 5},
    }
}
UNTOUCHED = "no pod is touched"


def config(deployment=None, *others, **keys):
    return {"applications": [APP | {"deployments": [CHAT | (deployment or {})]} | keys, *others]}


def decide(new, observed):
    return decide_service(new.cr, observed, policy_of(new.spec, {}))


def on_kuberay(version, **keys):
    return CLUSTER | {"kuberay": {"version": version}} | keys


@pytest.mark.parametrize(
    ("new", "headline", "note"),
    [
        (config(args={"a": 1}), "Serve restarts llm; ", "application llm restarts its replicas (args)"),
        (config({"ray_actor_options": {"num_gpus": 2}}), "Serve restarts llm/Chat; ", "(ray_actor_options)"),
        (config({"ray_actor_options": {"num_gpus": 1, "num_cpus": 1}}), "Serve restarts llm/Chat; ", "Chat"),
        (config({"max_replicas_per_node": 1}), "Serve may restart llm/Chat; ", "may restart its replicas"),
        (config({"num_replicas": 2}), "", "deployment llm/Chat is scaled (num_replicas)"),
        (config({"user_config": {"a": 1}}), "", "llm/Chat is reconfigured, and no replica restarts"),
        (config(route_prefix="/v2"), "", "application llm is reconfigured"),
        (config() | {"target_capacity": 50}, "", "application llm is scaled (target_capacity)"),
        (config() | {"target_capacity": 0}, "Serve stops llm; ", "llm stops all its replicas"),
        (config(None, APP | {"name": "b", "route_prefix": "/b"}), "", "application b is added"),
        (config(name="b"), "Serve removes llm; ", "llm is removed, and its replicas stop"),
        (
            config({"num_replicas": "auto", "autoscaling_config": {}}),
            "Serve restarts llm; ",
            "autoscaling_config",
        ),
        (config(args={"a": UNKNOWN}), "Serve may restart any replica; ", "serve_config"),
    ],
)
def test_the_plan_says_what_happens_to_the_replicas(new, headline, note):
    plan = decide(service(serve_config=new), serving(service(serve_config=config()).cr)).plan
    assert plan.headline == f"in place; {headline}{UNTOUCHED}"
    assert note in plan.notes[0]


def test_new_bounds_scale_a_deployment_whatever_else_is_edited():
    def bounded(most, **keys):
        scaling = {"num_replicas": "auto", "autoscaling_config": {"max_replicas": most}}
        return service(serve_config=config(scaling | keys))

    [note, *_] = decide(bounded(2, user_config={"a": 1}), serving(bounded(8).cr)).plan.notes
    assert note == "The deployment llm/Chat is scaled (autoscaling_config, user_config)."


@pytest.mark.parametrize(
    ("options", "field"),
    [
        ({"maxSurgePercent": 101}, "maxSurgePercent"),
        ({"maxSurgePercent": 4}, "stepSizePercent"),
        ({"intervalSeconds": 0}, "intervalSeconds"),
        ({"stepSizePercent": 0}, "stepSizePercent"),
    ],
)
def test_steps_that_the_operator_rejects_or_never_ends_are_refused(options, field):
    strategy = IN_STEPS["upgradeStrategy"]
    strategy = strategy | {"clusterUpgradeOptions": strategy["clusterUpgradeOptions"] | options}
    keys = {"raw_spec": {"upgradeStrategy": strategy}, "cluster": CLUSTER | {"autoscaler": True}}
    assert only_error(service, **keys).path == f"raw_spec.upgradeStrategy.clusterUpgradeOptions.{field}"


def test_a_new_target_capacity_is_named_beside_another_edit():
    new = service(serve_config=config({"user_config": {"a": 1}}) | {"target_capacity": 50})
    notes = decide(new, serving(service(serve_config=config()).cr)).plan.notes
    assert "The application llm is scaled (target_capacity)." in notes


def test_an_argument_that_goes_from_1_to_true_restarts_the_replicas():
    old, new = (service(serve_config=config(args={"debug": [each]})) for each in (1, True))
    assert "Serve restarts llm" in decide(new, serving(old.cr)).plan.headline


@pytest.mark.parametrize(
    "options", [{"tracing_config": {"enabled": True}}, {"controller_options": {"runtime_env": {}}}]
)
def test_what_serve_reads_only_at_its_start_brings_a_second_cluster(options):
    old, new = service(), service(serve_config={"applications": [APP]} | options)
    decision = decide(new, serving(old.cr))
    assert decision.plan.headline.startswith("a second cluster")
    upgrading = after_write(serving(old.cr), decision.write, "llm-b")
    assert decide(new, upgrading).write is None
    assert "is called off" in decide(old, upgrading).plan.notes[-1]


def test_the_service_gets_the_grpc_port():
    rendered = service(serve_config=GRPC)
    assert {"name": "serve-grpc", "containerPort": 9100} in head_of(cluster_of(rendered.cr)).container[
        "ports"
    ]
    assert not rendered.warnings


def test_a_second_cluster_is_asked_for_whatever_the_operators_default():
    assert service().cr["spec"]["upgradeStrategy"] == {"type": "NewCluster"}
    imported = {"defaults": False, "image": "rayproject/ray:2.61.0"}
    old, new = service(cluster=imported), service(cluster=imported | {"restart_token": "1"})
    assert "upgradeStrategy" not in old.cr["spec"]
    assert decide(new, serving(old.cr)).write["spec"]["upgradeStrategy"] == {"type": "NewCluster"}


@pytest.mark.parametrize(("version", "policy"), [("1.6.0", "background"), ("1.6.2", None)])
def test_an_operator_that_races_a_deletion_does_not_see_it(version, policy):
    annotations = service(cluster=on_kuberay(version)).cr["metadata"]["annotations"]
    assert annotations.get("pulumi.com/deletionPropagationPolicy") == policy


@pytest.mark.parametrize(("version", "words"), [("v1.5.1", "a third cluster"), ("v1.6.2", "return in steps")])
def test_the_revert_of_an_incremental_upgrade_is_planned_by_version(version, words):
    keys = {"raw_spec": IN_STEPS, "cluster": CLUSTER | {"autoscaler": True}}
    observed = serving(service(**keys).cr)
    observed.active.cr["metadata"]["annotations"]["ray.io/kuberay-version"] = version
    edited = service(**keys | {"cluster": keys["cluster"] | {"restart_token": "1"}})
    plan = decide(service(**keys), after_write(observed, decide(edited, observed).write, "llm-b")).plan
    assert words in plan.notes[-1]
    assert UNTOUCHED not in plan.headline


@pytest.mark.parametrize(
    ("keys", "path"),
    [
        ({"labels": {"kueue.x-k8s.io/queue-name": "q"}}, "labels.kueue.x-k8s.io/queue-name"),
        (
            {"cluster": CLUSTER | {"labels": {"kueue.x-k8s.io/queue-name": "q"}}},
            "cluster.labels.kueue.x-k8s.io/queue-name",
        ),
        (
            {"annotations": {"ray.io/ft-enabled": "true", "ray.io/external-storage-namespace": "a"}}
            | {"cluster": CLUSTER | {"head": {"env": {"RAY_REDIS_ADDRESS": "redis:6379"}}}},
            "annotations.ray.io/external-storage-namespace",
        ),
        ({"cluster": on_kuberay("1.6.2"), "suspend": True}, "suspend"),
    ],
)
def test_what_every_cluster_would_inherit_is_checked(keys, path):
    assert only_error(service, **keys).path == path


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"serve_config": {"applications": [APP], "proxy_location": "HeadOnly"}}, "proxy_location"),
        (
            {"serve_config": {"applications": [APP], "http_options": {"host": "localhost"}}},
            "http_options.host",
        ),
        ({"serve_config": GRPC, "cluster": on_kuberay("1.5.1")}, "before 1.6"),
        ({"serve_config": GRPC, "cluster": {"defaults": False, "image": "ray"}}, "named serve-grpc"),
        (
            {"raw_spec": IN_STEPS, "cluster": on_kuberay("1.6.2", autoscaler=True)},
            "RayServiceIncrementalUpgrade",
        ),
        (
            {"cluster": CLUSTER | {"pod_labels": {"sidecar.istio.io/inject": "true"}}},
            "INIT_CONTAINER_INJECTION",
        ),
    ],
)
def test_what_would_never_serve_warns(keys, words):
    [warning] = service(**keys).warnings
    assert words in str(warning)


def test_a_key_imports_as_itself():
    front = {
        "name": "front",
        "type": "NodePort",
        "ports": [{"name": "serve", "port": 80, "targetPort": 8000}],
    }
    keys = {"service": front, "exclude_head_from_service": True, "cluster_deletion_delay_seconds": 0}
    cr = service(**keys).cr
    source = cr | {"spec": cr["spec"] | {"serviceUnhealthySecondThreshold": 900}}
    imported = import_workload(source)
    assert imported.config.items() >= keys.items()
    assert [note.path for note in imported.notes] == ["spec.serviceUnhealthySecondThreshold"]
    assert render_service(imported.config, "llm").cr["spec"] | {"rayClusterConfig": None} == cr["spec"] | {
        "rayClusterConfig": None
    }


@pytest.mark.parametrize("is_first", [True, False])
def test_a_cluster_that_does_not_serve_yet_is_resized_too(is_first):
    small, large = (service(cluster=with_gpu(replicas=number, env={"A": "1"})) for number in (1, 3))
    observed = serving(service().cr)
    observed = after_write(observed, decide(small, observed).write, "llm-b")
    if is_first:
        del observed.status["activeServiceStatus"], observed.clusters["llm-a"]
    assert not pending_writes(observed)

    todo = pending_writes(after_write(observed, decide(large, observed).write))
    assert (todo.cluster, todo.groups[0]["replicas"], todo.cancels_upgrade) == (observed.pending, 3, False)


def test_each_step_of_a_rollback_is_progress():
    keys = {"raw_spec": IN_STEPS, "cluster": CLUSTER | {"autoscaler": True}}
    observed = serving(service(**keys).cr)
    edited = service(**keys | {"cluster": keys["cluster"] | {"restart_token": "1"}})
    observed = after_write(observed, decide(edited, observed).write, "llm-b")
    observed = after_write(observed, decide(service(**keys), observed).write)
    deadline = Deadline(60, 0)

    def failure(percent, now):
        observed.status["pendingServiceStatus"]["trafficRoutedPercent"] = percent
        return deadline.failure(observed, service_wait_status(observed, None), now)

    assert [failure(percent, now) for percent, now in ((40, 0), (30, 50), (20, 100))] == [None] * 3
    assert "from llm-b back to llm-a" in failure(20, 160)


def test_a_config_that_stays_unread_points_to_the_operators_log():
    observed = serving(service().cr)
    observed.status["observedGeneration"] = 0
    assert "the operator's log says why" in str(service_wait_status(observed, None))


def test_the_wait_for_an_old_cluster_to_go_outlasts_its_delay_and_then_ends():
    observed = serving(service().cr)
    observed = replace(observed, clusters={**observed.clusters, "llm-old": observed.active})
    status, deadline = service_wait_status(observed, observed.applications), Deadline(30, 0)
    assert [deadline.failure(observed, status, now) for now in (0, 89)] == [None, None]
    assert "KubeRay removes llm-old" in deadline.failure(observed, status, 90)


@pytest.mark.parametrize("state", ["DEPLOYING", "DEPLOY_FAILED"])
def test_the_stacks_secrets_are_masked_in_a_replicas_traceback(state, monkeypatch):
    rendered, applications = service(), {"llm": {"status": state, "message": "ValueError: 'tiger-lily'"}}
    observed = serving(rendered.cr)
    observed.status["activeServiceStatus"]["applicationStatuses"] = applications
    monkeypatch.setattr(converge, "read_snapshot", lambda *_, **__: observed)
    monkeypatch.setattr(converge, "read_applications", lambda *_: applications)
    rollout = converge.ServiceRollout(policy_of(rendered.spec, {}), Mask(["tiger-lily"]))
    assert "ValueError: '[secret]'" in str(rollout.look(None, observed.cr)[1])


def upgrading(**keys):
    """A default service, whose second cluster has not taken over."""
    observed = serving(service(serve_config=config()).cr)
    edited = service(**{"serve_config": config(), "cluster": CLUSTER | {"restart_token": "1"}} | keys)
    return after_write(observed, decide(edited, observed).write, "llm-b")


def test_a_revert_is_compared_with_the_config_that_the_active_cluster_has():
    edited = config(args={"a": 1})
    observed = upgrading(serve_config=edited)
    assert decide(service(serve_config=config()), observed).plan.headline == "in place"
    assert (
        decide(service(serve_config=edited), observed).plan.headline
        == "in place; Serve may restart any replica"
    )

    further = service(serve_config=edited, cluster=CLUSTER | {"restart_token": "2"})
    observed = after_write(observed, decide(further, observed).write, "llm-c")
    assert decide(service(serve_config=config()), observed).plan.headline == "in place"


def test_a_revert_is_compared_with_the_ports_that_the_service_has():
    front = {"service": {"ports": [{"name": "serve", "port": 80, "targetPort": 8000}]}}
    observed = upgrading(**front)
    assert decide(service(serve_config=config()), observed).refusal is None
    assert "service.ports" in decide(service(serve_config=config(), **front), observed).refusal


def test_a_service_that_has_timed_out_for_good_is_promised_no_start():
    observed = serving(service().cr)
    condition = {"type": "Ready", "reason": "InitializingTimeout", "message": "too slow"}
    observed = WorkloadSnapshot(observed.cr | {"status": {"conditions": [condition]}})
    assert "Give it a new name" in decide(service(labels={"a": "b"}), observed).refusal


def test_a_first_label_is_the_one_line_of_its_plan():
    plan = decide(service(labels={"a": "b"}), serving(service().cr)).plan
    assert [note.partition(":")[0] for note in plan.notes] == ["labels.a"]


@pytest.mark.parametrize(
    ("keys", "note"),
    [
        ({"upgrade": "recreate"}, "upgrade: second-cluster -> recreate"),
        ({"service": {"type": "LoadBalancer"}}, "service.type: unset -> LoadBalancer"),
        ({"service": {"annotations": {"team": "a"}}}, "service.annotations.team: unset -> a"),
    ],
)
def test_the_plan_names_the_key_that_was_edited(keys, note):
    assert note in decide(service(**keys), serving(service().cr)).plan.notes
