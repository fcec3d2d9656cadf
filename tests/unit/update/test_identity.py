"""Whose object it is, and what Pulumi would delete. tests/e2e/test_ownership.py has the real engine."""

import copy
import itertools
import re
import threading
from types import SimpleNamespace

import pytest

from pulumi_kuberay import KubeRayError
from pulumi_kuberay.k8s.errors import ForbiddenError
from pulumi_kuberay.kinds.cluster.kind import ClusterKind
from pulumi_kuberay.kinds.registry import JOB
from pulumi_kuberay.kinds.workload.snapshot import WorkloadSnapshot
from pulumi_kuberay.manifest import render
from pulumi_kuberay.objects import namespaced_name
from pulumi_kuberay.observed.snapshot import Snapshot
from pulumi_kuberay.observed.work import Work
from pulumi_kuberay.update import identity, phases
from pulumi_kuberay.update.guard import Guard
from pulumi_kuberay.update.request import Member, Program
from pulumi_kuberay.update.state import OWNER, OWNER_ID
from tests.support.configs import one
from tests.support.engine import IMPORT_FORBIDS_REPLACING, Engine, Stack
from tests.support.workloads import job

SUCCEEDED = {"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED"}
NONE, ALL = {"update": {"allow": "none"}}, {"update": {"allow": "all"}}


class Server:
    """Every object runs just what it declares."""

    uids = itertools.count()

    def __init__(self, name="east"):
        self.name, self.objects, self.secrets = name, {}, []

    def find(self, _kind, id_):
        return self.objects.get(id_)

    def apply(self, new):
        old = self.objects.get(namespaced_name(new)) or {
            "metadata": {"uid": f"uid-{next(self.uids)}", "generation": 1}
        }
        self.objects[namespaced_name(new)] = copy.deepcopy(
            new | {"metadata": old["metadata"] | new["metadata"]}
        )
        return self.objects.get(namespaced_name(new))

    def delete(self, _kind, id_):
        self.objects.pop(id_, None)

    def api(self, namespace):
        def pages(plural, _selectors):
            if plural == "secrets" and self.secrets is None:
                raise ForbiddenError("", "", "list", plural)
            if plural in ("nodes", "poddisruptionbudgets"):
                raise ForbiddenError("", "", "list", plural)
            yield {"items": self.secrets if plural == "secrets" else list(self.objects.values())}

        return SimpleNamespace(
            server=self.name,
            namespace=namespace,
            within=self.api,
            pages=pages,
            get=lambda plural, name: self.objects.get(f"{namespace}/{name}") if "ray" in plural else None,
            try_create=lambda _, resource: resource,
            **dict.fromkeys(("try_apply", "exists"), lambda *_: True),
        )

    def made_by_hand(self, name, **metadata):
        cr = render(one(), name).cr
        return self.apply(cr | {"metadata": {"name": name, "namespace": "ml", **metadata}})


class Kind(ClusterKind):
    def snapshot(self, api, name, declared=None):
        cr = api.get("rayclusters", name)
        return Snapshot.assumed(cr) if cr else None

    def prepare(self, context):
        pass

    def converge(self, context, live):
        return None, ""


class Killed(Engine):
    """The provider writes, and the CLI ends before it records that."""

    def write(self, write, review, hook):
        self.stack.server.apply(write.inputs | {"metadata": {"namespace": "ml"} | write.inputs["metadata"]})
        raise KubeRayError("killed")


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(identity, "_SECONDS_FOR_LATE_COMPONENTS", 0)
    monkeypatch.setattr(phases, "require_operator", lambda *_: None)
    monkeypatch.setattr(Guard, "work_on", lambda *_: Work())


@pytest.fixture
def stack():
    return Stack(Server())


def up(stack, name="blue", keys=None, resource="c", **options):
    return stack.up(Kind(), render(one() | {"name": name} | (keys or {}), resource), resource, **options)


def refusal(stack, *arguments, **options):
    before = copy.deepcopy(stack.server.objects)
    with pytest.raises(KubeRayError) as caught:
        up(stack, *arguments, **options)
    assert stack.server.objects == before
    return str(caught.value)


def former_owner(message):
    return {"adopt_from": re.search(r"adopt_from: (\S+)", message)[1]}


def names(stack):
    return sorted(each["metadata"]["name"] for each in stack.server.objects.values())


def test_a_second_update_has_nothing_to_do(stack):
    up(stack)
    assert up(stack).plan is None


def test_a_new_name_is_guarded_as_a_replacement(stack):
    up(stack)
    assert "update.allow" in refusal(stack, "green")
    assert up(stack, "green", ALL).plan.cluster == "replace"
    assert names(stack) == ["green"]


def test_a_retained_cluster_runs_on_and_can_be_taken_back(stack):
    up(stack, retain=True)
    up(stack, "green", NONE, retain=True)
    up(stack, "blue", NONE, retain=True)
    assert names(stack) == ["blue", "green"]


@pytest.mark.parametrize("keys", [NONE, ALL])
def test_a_revert_after_retain_on_delete_was_dropped_deletes_nothing(stack, keys):
    up(stack, retain=True)
    up(stack, "green", retain=True)
    up(stack, "green")
    assert "still has ml/green" in refusal(stack, "blue", keys)


def test_retain_on_delete_counts_only_once_an_update_has_recorded_it(stack):
    up(stack)
    assert "update.allow" in refusal(stack, "green", retain=True)
    up(stack, retain=True)
    up(stack, "green", NONE)
    assert names(stack) == ["blue", "green"]


def test_a_component_does_not_adopt_while_it_has_another_object(stack):
    up(stack)
    stack.server.made_by_hand("green")
    assert "still has ml/blue" in refusal(stack, "green", ALL | {"adopt": True})
    assert up(stack, "blue", NONE).plan is None


def test_the_same_stack_in_another_backend_owns_nothing_until_it_names_the_owner(stack):
    up(stack)
    twin = Stack(stack.server)
    assert "did not make it" in refusal(twin)
    up(twin, "blue", former_owner(refusal(twin, "blue", {"adopt": True})))
    assert "has taken it over" in refusal(stack, "blue", {"adopt": True})


def test_adoption_from_a_stack_that_can_be_read_waits_until_that_has_let_go(stack):
    up(stack)
    heir = Stack(stack.server, "heir", others={"project/prod": stack})
    for keys in ({"adopt": True}, former_owner(refusal(Stack(stack.server), "blue", {"adopt": True}))):
        assert "still in the state of the stack project/prod" in refusal(heir, "blue", keys)
    stack.state.clear()
    up(heir, "blue", NONE | {"adopt": True})


def test_what_a_plain_resource_of_some_stack_has_made_needs_that_stacks_name(stack):
    stack.server.made_by_hand("blue", managedFields=[{"manager": "pulumi-kubernetes-1a2b"}])
    assert "adopt_from: PROJECT/STACK" in refusal(stack, "blue", {"adopt": True})
    up(stack, "blue", {"adopt_from": "infra/prod"})


def test_what_a_plain_resource_of_this_stack_has_is_not_adopted(stack):
    urn = "urn:pulumi:prod::project::kubernetes:yaml/v2:ConfigGroup$kubernetes:ray.io/v1:RayCluster::all:blue"
    stack.state[urn] = stack.server.made_by_hand("blue") | {"__inputs": {"spec": {"a": 1}}}
    assert f"pulumi state delete '{urn}'" in refusal(stack, "blue", {"adopt": True})


def test_what_a_helm_release_can_uninstall_is_not_adopted(stack):
    release = {"meta.helm.sh/release-name": "train", "meta.helm.sh/release-namespace": "ml"}
    stack.server.made_by_hand("blue", annotations=release)
    stack.server.secrets = [{"metadata": {"labels": {"status": "deployed"}}}]
    assert "kubectl delete secret -n ml -l owner=helm,name=train" in refusal(stack, "blue", {"adopt": True})
    stack.server.secrets = None
    assert "adopt_from: helm/train" in refusal(stack, "blue", {"adopt": True})
    stack.server.secrets = []
    up(stack, "blue", {"adopt": True})


def test_what_a_controller_runs_is_not_adopted(stack):
    stack.server.made_by_hand("blue", ownerReferences=[{"kind": "RayJob", "name": "etl", "controller": True}])
    assert "run by the RayJob etl" in refusal(stack, "blue", {"adopt": True})


def test_a_job_is_not_told_to_adopt(stack, monkeypatch):
    stack.server.apply(job().cr)
    monkeypatch.setattr(type(JOB), "read", lambda _, api, cr: JOB.assumed(cr))
    with pytest.raises(KubeRayError, match="delete the RayJob, so that it is made anew"):
        stack.up(JOB, job())


@pytest.fixture
def run_job(stack, monkeypatch):
    def run(resource, identifier=None, **keys):
        rendered = JOB.render({"entrypoint": "true", "on_cluster": "c"} | keys, resource, None)
        stack.up(JOB, rendered, resource, identifier=identifier)

    monkeypatch.setattr(type(JOB), "read", lambda _, api, cr: WorkloadSnapshot(cr | {"status": SUCCEEDED}))
    monkeypatch.setattr(type(JOB), "converge", lambda *_: (None, ""))
    return run


@pytest.mark.parametrize("has_gone", [False, True])
def test_a_job_does_not_run_again_for_a_new_resource_name(stack, run_job, has_gone):
    run_job("etl")
    if has_gone:
        stack.server.objects.clear()
    with pytest.raises(KubeRayError, match="the same job would run again"):
        run_job("renamed")
    run_job("renamed", rerun_token="2")
    assert names(stack) == ["renamed"]


def test_what_a_killed_run_has_made_is_ours(stack):
    with pytest.raises(KubeRayError, match="killed"):
        up(stack, engine=Killed)
    uid = stack.server.objects["ml/blue"]["metadata"]["uid"]
    up(stack, "blue", NONE)
    assert stack.server.objects["ml/blue"]["metadata"]["uid"] == uid


def test_a_new_resource_name_needs_an_alias(stack):
    up(stack)
    assert "aliases=[" in refusal(copy.deepcopy(stack), "blue", ALL | {"adopt": True}, "renamed")
    up(stack, "blue", NONE, "renamed", aliases=["c"])
    assert up(stack, "blue", NONE, "renamed").plan is None


def test_a_cluster_that_leaves_as_another_joins_is_guarded_until_the_new_one_is_green(stack, monkeypatch):
    def fail(*_):
        raise KubeRayError("no progress")

    up(stack)
    assert "update.allow" in refusal(stack, "green", None, "renamed")
    with monkeypatch.context() as patch:
        patch.setattr(Kind, "converge", fail)
        with pytest.raises(KubeRayError, match="no progress"):
            up(stack, "green", ALL, "renamed")
    assert "update.allow" in refusal(stack, "green", None, "renamed")
    changes = up(stack, "green", ALL, "renamed").plan.changes
    assert ([each.action for each in changes], names(stack)) == (["remove", "remove"], ["green"])


@pytest.mark.parametrize(
    ("ends_at", "name", "resource"), [("rollout", "blue", "c"), ("delete", "green", "new")]
)
def test_a_rename_that_never_ended_is_guarded_whichever_half_stays(
    stack, monkeypatch, ends_at, name, resource
):
    def fail(*_, **__):
        raise KubeRayError("it ends here")

    up(stack)
    with monkeypatch.context() as patch:
        patch.setattr(*((Kind, "converge") if ends_at == "rollout" else (Stack, "destroy")), fail)
        with pytest.raises(KubeRayError, match="it ends here"):
            up(stack, "green", ALL, "new")
    assert "update.allow" in refusal(stack, name, None, resource)
    up(stack, name, ALL, resource)
    assert names(stack) == [name]


def test_a_cluster_that_was_recorded_in_its_queue_is_guarded_on_the_former_server(stack):
    up(stack, "blue", {"queue": "team"}, identifier="east")
    stack.server.objects["ml/blue"]["spec"]["suspend"] = True
    stack.refresh()
    stack.server = Server("west")
    assert "update.allow" in refusal(stack, "blue", {"queue": "team"}, identifier="west")


def test_a_cluster_that_leaves_as_another_joins_is_guarded_on_the_former_server(stack):
    up(stack, identifier="east")
    east, stack.server = stack.server, Server("west")
    assert "update.allow" in refusal(stack, "green", None, "new", identifier="west")
    up(stack, "green", {"update": {"allow": "all", "when_busy": "proceed"}}, "new", identifier="west")
    assert east.objects == {}


def test_the_cluster_that_a_job_keeps_on_the_former_server_may_have_work_of_others(stack, monkeypatch):
    kept = job(keep_cluster=True, update={"allow": "all"})
    monkeypatch.setattr(type(JOB), "converge", lambda *_: (None, ""))
    stack.up(JOB, kept, identifier="east")
    stack.server = Server("west")
    with pytest.raises(KubeRayError, match=r"update\.when_busy is refuse .* the former provider"):
        stack.up(JOB, kept, identifier="west")


@pytest.mark.parametrize("joins", [True, False])
def test_under_a_provider_a_missing_cluster_gets_time_to_join(stack, monkeypatch, joins):
    class Served(Program):
        def __init__(self, read_state):
            super().__init__(read_state, is_served=True)
            if joins:
                threading.Timer(0.2, self.members.append, [Member("c", "RayCluster", "blue")]).start()

    up(stack)
    monkeypatch.setattr("tests.support.engine.Program", Served)
    keys = {"wait": {"timeout_seconds": 30 if joins else 1}}
    if joins:
        assert {each.action for each in up(stack, "green", keys, "new").plan.changes} == {"add"}
    else:
        assert "If that resource stays" in refusal(stack, "green", keys, "new")


def test_another_server_under_the_same_provider_is_refused(stack):
    up(stack)
    stack.server = Server("west")
    assert "has none" in refusal(stack, "blue", ALL)
    assert "has none" in refusal(stack, "green", ALL)


def test_a_replaced_provider_that_reaches_the_same_object_stops_no_pod(stack):
    up(stack, identifier="a")
    uid = stack.server.objects["ml/blue"]["metadata"]["uid"]
    assert refusal(stack, "blue", NONE, identifier="b") == IMPORT_FORBIDS_REPLACING
    assert up(stack, "blue", NONE, identifier="b").plan.changes == []
    assert stack.server.objects["ml/blue"]["metadata"]["uid"] == uid


def as_released(stack):
    """Earlier releases stored no id."""
    for outputs in (*stack.state.values(), *stack.server.objects.values()):
        outputs.get("metadata", {}).get("annotations", {}).pop(OWNER_ID, None)
        for key in ("owner_id", "server_digest", "retained"):
            outputs.get("input", {}).pop(key, None)


def test_a_released_cluster_gains_its_id_with_the_next_write_and_not_before(stack):
    up(stack)
    as_released(stack)
    assert up(stack).plan is None
    assert "did not make it" in refusal(Stack(stack.server))
    up(stack, "blue", NONE | {"labels": {"a": "b"}})
    assert {OWNER, OWNER_ID} <= stack.server.objects["ml/blue"]["metadata"]["annotations"].keys()


def test_a_delete_that_a_release_left_pending_is_guarded(stack):
    up(stack)
    as_released(stack)
    (urn,) = (urn for urn in stack.state if "ray.io" in urn)
    stack.state[urn] = stack.server.made_by_hand("green")
    assert "update.allow" in refusal(stack, "green", {"adopt": True})


def test_state_that_cannot_be_read_is_a_refusal(stack, monkeypatch):
    def fail(_):
        raise KubeRayError("the state cannot be read")

    up(stack)
    monkeypatch.setattr("pulumi_kuberay.update.request.Program.state", property(fail))
    assert "cannot be read" in refusal(stack)


class Interrupted(Engine):
    """The run ends between the gate and the write."""

    def write(self, write, review, hook):
        raise KubeRayError("interrupted")


def test_retain_on_delete_that_only_a_released_gate_remembers_is_not_believed(stack):
    up(stack)
    as_released(stack)
    next(outputs for urn, outputs in stack.state.items() if urn.endswith("-gate"))["input"]["retained"] = True
    assert "update.allow" in refusal(stack, "green", NONE)


@pytest.mark.parametrize(("resource", "aliases"), [("renamed", ["c"]), ("c", [])], ids=["again", "reverted"])
def test_a_rename_with_an_alias_that_was_interrupted_goes_on_either_way(stack, resource, aliases):
    up(stack)
    uid = stack.server.objects["ml/blue"]["metadata"]["uid"]
    refusal(stack, "blue", NONE, "renamed", aliases=["c"], engine=Interrupted)
    up(stack, "blue", NONE, resource, aliases=aliases)
    assert stack.server.objects["ml/blue"]["metadata"]["uid"] == uid


def test_a_rename_with_an_alias_that_was_cut_short_and_taken_back_still_guards_its_cluster(stack):
    class NoRollout(Engine):
        def rollout(self, record, hook):
            raise KubeRayError("interrupted")

    up(stack)
    with pytest.raises(KubeRayError, match="interrupted"):
        up(stack, "blue", NONE, "renamed", aliases=["c"], engine=NoRollout)
    assert "update.allow" in refusal(stack, "green", NONE)


def test_a_retained_cluster_comes_back_after_its_successor_was_not_made(stack, monkeypatch):
    def deny(*_):
        raise KubeRayError("denied")

    up(stack, retain=True)
    with monkeypatch.context() as patch:
        patch.setattr(stack.server, "apply", deny)
        refusal(stack, "green", retain=True)
    up(stack, "blue", NONE, retain=True)
    assert names(stack) == ["blue"]


def test_a_namespace_that_exists_is_imported_when_create_namespace_is_the_only_edit(stack, monkeypatch):
    class Noting(Engine):
        def companions(self, companions):
            imported.extend(each.import_id for each in companions)

    imported, api = [], stack.server.api("ml")
    up(stack, keys={"namespace": "ml"})
    get, api.get = (
        api.get,
        lambda plural, name: {"metadata": {"name": name}} if plural == "namespaces" else get(plural, name),
    )
    monkeypatch.setattr(stack.server, "api", lambda _: api)
    up(stack, keys={"namespace": "ml", "create_namespace": True}, engine=Noting)
    assert imported == ["ml"]


def test_a_job_that_has_deleted_itself_runs_again_when_asked(stack, run_job):
    run_job("etl")
    stack.server.objects.clear()
    run_job("etl", rerun_token="2")
    assert names(stack) == ["etl"]


def test_a_released_job_whose_server_is_not_known_does_not_run_again_for_a_new_provider(stack, run_job):
    run_job("etl", identifier="a")
    as_released(stack)
    stack.server.objects.clear()
    run_job("etl", identifier="a")
    with pytest.raises(KubeRayError, match="rerun_token"):
        run_job("etl", identifier="b")
