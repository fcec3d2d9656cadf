"""What the flow does about nodes, for each kind, on a server where every object runs what it declares."""

import copy
import itertools
from dataclasses import replace

import pytest

from pulumi_kuberay import KubeRayError
from pulumi_kuberay.k8s.errors import ForbiddenError, NotServedError
from pulumi_kuberay.kinds.cluster.kind import ClusterKind
from pulumi_kuberay.kinds.job.kind import JobKind
from pulumi_kuberay.kinds.service.kind import ServiceKind
from pulumi_kuberay.manifest.eviction import DO_NOT_EVICT
from pulumi_kuberay.manifest.raycluster import worker_specs_of
from pulumi_kuberay.objects import namespaced_name
from pulumi_kuberay.observed.checkpoint import CHECKPOINT
from pulumi_kuberay.observed.snapshot import Snapshot
from pulumi_kuberay.observed.work import Work
from pulumi_kuberay.plan import describe
from pulumi_kuberay.testing import plan
from pulumi_kuberay.update import identity, image_pull, phases, preflight
from pulumi_kuberay.update.guard import Guard
from tests.support.configs import H100, TPU, one
from tests.support.engine import Stack
from tests.support.nodes import node, node_pool

B200, H200 = H100 | {"model": "B200"}, H100 | {"model": "H200"}
GKE, ALL = {"platform": "gke", "namespace": "ml"}, {"update": {"allow": "all"}}
MODEL, WARN = "cloud.google.com/gke-accelerator", {"PULUMI_KUBERAY_PREFLIGHT": "warn"}
SERVE = {"applications": [{"import_path": "a:b"}]}


class Server:
    """It is its own client. `lists` has what each list gives, and any other is forbidden."""

    name, server, namespace, uids = "east", "east", "ml", itertools.count()

    def __init__(self):
        self.objects, self.listed, self.patches, self.jobs = {}, [], [], []
        sizes = {"cpu": 224, "memory": "4Ti", "gpu": 8}
        models = ["nvidia-h100-80gb"] * 8 + ["nvidia-h200-141gb"] * 2
        self.lists = {"nodes": [node(f"n{i}", {MODEL: m}, **sizes) for i, m in enumerate(models)], "pods": []}
        self.pull_state = {"running": {}}

    def find(self, _kind, id_):
        return self.objects.get(id_)

    def apply(self, new):
        old = self.objects.get(namespaced_name(new)) or {
            "metadata": {"uid": f"u{next(self.uids)}", "generation": 1}
        }
        self.objects[namespaced_name(new)] = copy.deepcopy(
            new | {"metadata": old["metadata"] | new["metadata"]}
        )
        return self.objects.get(namespaced_name(new))

    def api(self, _namespace=None):
        return self

    within = everywhere = api

    def get(self, plural, name):
        return (
            self.objects.get(f"ml/{name}") if plural.startswith("ray") else self.lists.get(f"{plural}/{name}")
        )

    def exists(self, plural, name):
        return self.get(plural, name) is not None

    def pages(self, plural, selectors):
        if "job-name" in selectors.get("labelSelector", ""):
            status = {"containerStatuses": [{"name": "pull", "state": self.pull_state}]}
            yield {"items": [self.jobs[-1]["spec"]["template"] | {"status": status}]}
            return
        self.listed.append(plural)
        if plural not in self.lists:
            raise ForbiddenError("", "", "list", plural)
        yield {"items": self.lists[plural]}

    def try_create(self, plural, resource, *_):
        if plural == "nodepools" and plural not in self.lists:
            raise NotServedError(404, "")
        return resource

    try_apply = try_create

    def create(self, _, job):
        self.jobs.append(job)
        return job | {"metadata": {"name": "pull"}}

    def patch(self, plural, name, patch):
        self.patches.append(patch["metadata"]["annotations"])

    def delete(self, kind, id_, *_):
        self.objects.pop(id_, None)
        self.deleted = kind


def with_pods(cluster):
    """On nodes, and with their images."""
    snapshot, groups = Snapshot.assumed(cluster), {g.name: g for g in worker_specs_of(cluster)}
    head = cluster["spec"]["headGroupSpec"]["template"]["spec"]["containers"][0]
    ray = {name: group.container for name, group in groups.items()}
    pods = [
        replace(pod, node="n0", containers=({"resources": None, "env": None} | ray.get(pod.group, head),))
        for pod in snapshot.pods
    ]
    return replace(snapshot, pods=pods)


class Cluster(ClusterKind):
    """With `runs`, the pods are those of that RayCluster, whatever has been written since."""

    runs = None

    def snapshot(self, api, name, declared=None):
        cr = api.get(self.plural, name)
        return cr and replace(with_pods(self.runs or cr), cr=cr)

    def prepare(self, context):
        self.checkpoint = context.decision.checkpoint

    def converge(self, context, live):
        self.successor_first = context.guard.policy.successor_first
        return None, ""


class Running:
    def read(self, api, cr, *, events=False):
        found = self.assumed(cr)
        running = {
            "jobDeploymentStatus": "Running",
            "jobStatus": "RUNNING",
            "startTime": "2026-01-01T00:00:00Z",
        }
        clusters = {cr["metadata"]["name"]: with_pods(self.cluster_of(cr))}
        return replace(found, cr=found.cr | {"status": found.status | running}, clusters=clusters)

    def prepare(self, context):
        pass

    def converge(self, context, live):
        return None, ""


class Job(Running, JobKind):
    pass


class Service(Running, ServiceKind):
    pass


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(identity, "_SECONDS_FOR_LATE_COMPONENTS", 0)
    monkeypatch.setattr(preflight, "_SECONDS_FOR_WHAT_IS_MISSING", 0)
    monkeypatch.setattr(image_pull, "_SECONDS_OF_FAILED_PULLS", 0)
    monkeypatch.setattr(phases, "require_operator", lambda *_: None)
    monkeypatch.setattr(Guard, "work_on", lambda *_: Work())


@pytest.fixture
def stack():
    return Stack(Server())


def gpus(accelerator=H100, cluster=None, **keys):
    return one(GKE | (cluster or {}), accelerator=accelerator, **{"replicas": 2} | keys)


def up(stack, config, kind=None, environ=None):
    """The plan and the warnings."""
    kind = kind or Cluster()
    console = stack.up(kind, kind.render(config, "c", None), environ=environ)
    return "\n".join([describe(console.plan) if console.plan else "", *console.warnings])


def refusal(stack, config, kind=None):
    before = copy.deepcopy(stack.server.objects)
    with pytest.raises(KubeRayError) as caught:
        up(stack, config, kind)
    assert stack.server.objects == before
    return str(caught.value)


def inside(config):
    return {key: value for key, value in config.items() if key not in ("name", "namespace")}


# The fit


@pytest.mark.parametrize("edit", [{"env": {"A": "b"}}, {"cpu": 1}, {"tolerations": [{"operator": "Exists"}]}])
def test_an_edit_that_asks_for_no_more_reads_no_node(stack, edit):
    up(stack, gpus())
    stack.server.listed.clear()
    assert "extra" not in up(stack, gpus(**edit))
    assert stack.server.listed == ["poddisruptionbudgets"]


def test_a_move_to_free_nodes_rolls_as_usual_and_costs_as_many_lists_at_any_size(stack):
    up(stack, gpus())
    stack.server.listed.clear()
    assert "extra" not in up(stack, gpus(H200))
    assert stack.server.listed == ["nodes", "nodepools", "computeclasses", "pods", "poddisruptionbudgets"]


def test_without_a_node_the_successor_starts_first_also_in_the_next_run(stack):
    kind = Cluster()
    up(stack, gpus())
    kind.runs = copy.deepcopy(stack.server.objects["ml/train"])
    for _ in range(2):
        shown = up(stack, gpus(B200), kind)
        assert "one pod at a time, 1 extra pod (8 x B200) first" in shown
        assert "no node has nvidia-b200; 8 have nvidia-h100-80gb" in shown
        assert kind.successor_first == {"g"}
        stack.server.objects["ml/train"]["metadata"]["annotations"][CHECKPOINT] = kind.checkpoint.annotation
    assert "extra" not in up(stack, gpus(B200), kind, WARN)
    assert not kind.successor_first


def test_without_the_right_to_list_nodes_a_larger_pod_starts_first(stack):
    del stack.server.lists["nodes"]
    assert "RBAC" not in up(stack, gpus(cpu=1))
    assert "until a new one is ready, because RBAC does not grant list on nodes" in up(stack, gpus(cpu=2))


@pytest.mark.parametrize(
    ("edited", "why"),
    [
        (gpus(B200, update={"strategy": "recreate"}), "update.strategy is recreate"),
        (gpus(B200, slice_dns=True), "no place for an extra slice"),
        (gpus(TPU), "as soon as num_of_hosts changes"),
        (gpus(B200, {"restart_token": "1", **ALL}), "every pod restarts"),
        (gpus(B200, {"name": "other", **ALL}), "every pod restarts"),
        (gpus(B200, name="renamed"), "the group g is removed"),
        (gpus(H100, {"head": {"cpu": 999}, **ALL}), "a cluster has one head"),
    ],
)
def test_what_cannot_start_first_is_refused_with_the_nearest_miss(stack, edited, why):
    up(stack, gpus())
    refused = refusal(stack, edited)
    assert why in refused
    assert "no node" in refused
    assert "may stay Pending" in up(stack, edited, environ=WARN)


def test_two_groups_cannot_count_on_the_same_free_nodes(stack):
    def both(accelerator):
        return gpus() | {
            "worker_groups": [{"name": n, "accelerator": accelerator, "replicas": 2} for n in "ab"]
        }

    kind = Cluster()
    up(stack, both(H100))
    up(stack, both(H200), kind)
    assert kind.successor_first == {"b"}


def test_a_first_deploy_and_a_scale_up_only_warn_and_list_no_pods(stack):
    assert "g: no node has nvidia-b200" in up(stack, gpus(B200))
    other = Stack(Server())
    assert "Pending" not in up(other, gpus())
    assert "the nodes that match hold at most 8 of 9 pods" in up(other, gpus(replicas=9))
    assert "pods" not in other.server.listed


def test_a_running_job_and_a_recreated_service_stop_first_and_a_second_cluster_does_not():
    job, service = {"entrypoint": "true", **ALL}, {"serve_config": SERVE, **ALL}
    for kind, own in ((Job(), job), (Service(), service | {"upgrade": "recreate"}), (Service(), service)):
        stack = Stack(Server())
        up(stack, own | {"cluster": inside(gpus())}, kind)
        edited = own | {"cluster": inside(gpus(B200))}
        if own is service:
            assert "may stay Pending. g: no node has nvidia-b200" in up(stack, edited, kind)
        else:
            assert "the whole cluster stops first" in refusal(stack, edited, kind)
            up(stack, own | {"cluster": inside(gpus(H200))}, kind)


# Pools


def pooled(accelerator=H100, **keys):
    return gpus(accelerator, {"platform": "eks-karpenter"}, node_pool={"node_class": "gpu"}, **keys)


@pytest.fixture
def karpenter(stack):
    stack.server.lists |= {"nodepools": [], "nodeclaims": [], "ec2nodeclasses/gpu": {}}
    return stack


def test_new_hardware_is_a_new_pool_and_no_pod_may_stay_on_the_old_one(karpenter):
    assert "Pending" not in up(karpenter, pooled())
    assert "leaves its pods on the pool" in refusal(karpenter, pooled(H200, update={"strategy": "manual"}))
    shown = up(karpenter, pooled(H200))
    assert all(words in shown for words in ("is new", "goes last", "may add nodes", "1 extra pod"))


def test_a_service_that_does_not_wait_cannot_change_its_pool(karpenter):
    def service(accelerator, **keys):
        return {"namespace": "ml", "serve_config": SERVE, "cluster": inside(pooled(accelerator)), **keys}

    up(karpenter, service(H100), Service())
    assert "wait: false would have Pulumi delete" in refusal(karpenter, service(H200, wait=False), Service())


def test_what_a_pool_needs_is_checked(stack):
    assert "its node_pool is a NodePool, which this cluster lacks" in up(stack, pooled())
    plugin = {"template": {"spec": {"tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}]}}}
    daemon_sets = [{"metadata": {"namespace": "kube-system", "name": "plugin"}, "spec": plugin}]
    other = Stack(Server())
    other.server.lists |= {"nodepools": [], "daemonsets": daemon_sets}
    shown = up(other, pooled())
    assert "the EC2NodeClass gpu does not exist" in shown
    assert "The DaemonSet kube-system/plugin will not run" in shown


def test_a_no_is_refused_even_where_a_slice_could_start_first(karpenter):
    only_h100 = {"key": "karpenter.k8s.aws/instance-gpu-name", "operator": "In", "values": ["h100"]}
    karpenter.server.lists["nodepools"] = [node_pool("shared", only_h100)]
    up(karpenter, gpus(H100, {"platform": "eks-karpenter"}))
    assert "no NodePool can add one" in refusal(karpenter, gpus(H200, {"platform": "eks-karpenter"}))


def test_a_pool_that_depends_on_may_make_refuses_the_update_and_not_the_preview(karpenter, monkeypatch):
    only_h100 = {"key": "karpenter.k8s.aws/instance-gpu-name", "operator": "In", "values": ["h100"]}
    karpenter.server.lists["nodepools"] = [node_pool("shared", only_h100)]
    up(karpenter, gpus(H100, {"platform": "eks-karpenter"}))
    trial_of, edited = phases.trial_of, gpus(H200, {"platform": "eks-karpenter"})

    def run_as(**fields):
        monkeypatch.setattr(phases, "trial_of", lambda *given: replace(trial_of(*given), **fields))

    run_as(may_get_nodes=True)
    assert "no NodePool can add one" in refusal(karpenter, edited)
    run_as(may_get_nodes=True, is_preview=True)
    assert "unless another resource creates it first" in up(karpenter, edited)


def test_diff_names_the_pools():
    assert [note.split()[4] for note in plan(pooled(), pooled(H200)).notes] == ["is", "goes"]
    assert "gets new limits" in plan(pooled(), pooled(replicas=3)).notes[0]


# Images, keys and budgets


@pytest.mark.parametrize(
    ("edited", "pulls"),
    [
        (gpus(image="new"), 1),
        (gpus(H100, {"image": "new", **ALL}), 1),
        (gpus(sidecars=[{"name": "log", "image": "new"}]), 1),
        (gpus(image="new", image_pull_policy="Never"), 0),
        (gpus(image="rayproject/ray:2.61.0"), 0),  # The head runs it.
        (gpus(env={"A": "b"}), 0),
    ],
)
def test_a_new_image_is_pulled_once_on_a_node_of_the_group(stack, edited, pulls):
    up(stack, gpus())
    up(stack, edited)
    assert [job["spec"]["template"]["spec"]["nodeName"] for job in stack.server.jobs] == ["n0"] * pulls


def test_the_pull_has_the_pull_secrets_of_a_service_account_named_like_the_cluster(stack):
    up(stack, gpus(service_account="train"))
    up(stack, gpus(service_account="train", image="new"))
    assert stack.server.jobs[0]["spec"]["template"]["spec"].get("serviceAccountName") == "train"


def test_the_pull_avoids_the_node_of_a_pod_that_is_not_ready(stack):
    class WithADeadNode(Cluster):
        def snapshot(self, api, name, declared=None):
            found = super().snapshot(api, name, declared)
            *others, last = found.pods
            return replace(found, pods=[*others, replace(last, node="dead", ready=False)])

    up(stack, gpus())
    up(stack, gpus(image="new"), WithADeadNode())
    assert stack.server.jobs[0]["spec"]["template"]["spec"]["nodeName"] == "n0"


def test_one_slice_is_its_own_trial(stack):
    up(stack, gpus(replicas=1))
    up(stack, gpus(replicas=1, image="new"))
    assert stack.server.jobs == []


def test_an_image_that_cannot_be_pulled_is_refused_unless_the_nodes_change_too(stack):
    up(stack, gpus())
    stack.server.pull_state = {
        "waiting": {"reason": "ErrImagePull", "message": "no match for platform in manifest"}
    }
    assert "cannot pull the image" in refusal(stack, gpus(image="new"))
    assert stack.server.deleted == "jobs"
    up(stack, gpus(H200, image="new"))


def test_a_missing_key_a_secret_named_like_ours_and_another_ray_are_refused(stack):
    up(stack, gpus())
    stack.server.lists["secrets/hub"] = {"data": {"token": "aHVudGVyMg=="}}
    env = {"A": {"secret": "hub", "key": "tokn"}, "B": {"secret": "train-env-mine", "key": "k"}}
    refused = refusal(stack, gpus(env=env, image="rayproject/ray:2.60.0-cu128"))
    assert "the Secret hub has no key tokn; did you mean token?" in refused
    assert "the Secret train-env-mine does not exist" in refused
    assert "its image has Ray 2.60.0, and cannot join a head with 2.61.0" in refused
    assert "aHVu" not in refused


def test_a_budget_is_named_if_it_covers_pods_that_stop(stack):
    stack.server.lists["poddisruptionbudgets"] = [
        {"metadata": {"name": name}, "spec": {"selector": {"matchLabels": {"ray.io/group": name}}}}
        for name in ("g", "headgroup")
    ]
    up(stack, gpus())
    shown = up(stack, gpus(env={"A": "b"}))
    assert shown.count("PodDisruptionBudget") == shown.count("PodDisruptionBudget g covers pods of g") == 1


# Eviction


@pytest.mark.parametrize(
    ("kind", "own"),
    [(Cluster(), None), (Job(), {"entrypoint": "true"}), (Service(), {"serve_config": SERVE})],
)
def test_running_pods_are_protected_in_place(stack, kind, own):
    def config(**keys):
        return own | {"cluster": inside(gpus(**keys))} if own else gpus(**keys)

    up(stack, config(), kind)
    (before,) = copy.deepcopy(list(stack.server.objects.values()))
    assert "g: evictable becomes false on 2 pods, in place" in up(stack, config(evictable=False), kind)
    assert not any(change.stops or change.starts for change in stack.console.plan.changes)
    assert [DO_NOT_EVICT.items() <= each.items() for each in stack.server.patches] == [True, True]
    (after,) = stack.server.objects.values()
    assert (after == before) == (own is not None), "KubeRay would answer a service's template with a cluster"


def test_under_kuberays_recreate_strategy_the_template_stays(stack):
    recreate = {"raw_spec": {"upgradeStrategy": {"type": "Recreate"}}}
    up(stack, gpus(H100, recreate))
    before = copy.deepcopy(stack.server.objects)
    up(stack, gpus(H100, recreate, evictable=False))
    assert (stack.server.objects, len(stack.server.patches)) == (before, 2)
