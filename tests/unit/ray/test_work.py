"""Reading the work on the pods, from a stand-in for Ray."""

import pytest

from pulumi_kuberay.k8s.errors import ForbiddenError
from pulumi_kuberay.observed.snapshot import Snapshot
from pulumi_kuberay.observed.work import Job, Work, printable
from pulumi_kuberay.ray.work import WorkReader, read_work
from sandbox.simray.ray import DEAD, DRAINING, RUNNING
from tests.support.fake_ray import PRIVATE, TOKEN, FakeRay, pod

HEAD, A, B, C = map(pod, ("head", "a", "b", "c"))
EITHER_WAY = pytest.mark.parametrize("names", [True, False])


@pytest.fixture
def ray():
    with FakeRay() as ray:
        yield ray


def busy(work):
    assert work.unreadable is None
    return [each.name for each in (HEAD, A, B, C) if work.is_busy(each)]


def test_a_slice_is_described_by_its_jobs_groups_and_actors(ray):
    ray.node("a", RUNNING, uses=["CPU"])
    ray.node("b", RUNNING, uses=["CPU"])
    ray.node("c")
    ray.job("01", "pretrain-7")
    ray.job("02", "done", status="SUCCEEDED")
    ray.placement_group("a", "b")
    ray.actor("b", "store", job="02")

    work = ray.read()

    assert busy(work) == ["head", "a", "b"]
    assert work.describe([A, B]) == "job pretrain-7 (2 h), placement group, actor team/store"
    assert (work.describe([HEAD]), work.describe([C])) == ("job pretrain-7 (2 h)", "")
    assert (work.jobs_on([A, B]), work.jobs_on([C])) == ({"01"}, set())
    assert PRIVATE not in repr(work)
    assert {each.method for each in ray.http_requests} == {"GET"}
    assert [each.path for each in ray.http_requests if "detail" in each.query] == ["/api/v0/placement_groups"]


def test_a_long_list_is_summed_up_and_a_cut_one_says_at_least(ray):
    ray.node("a", RUNNING, uses=["CPU"])
    for number in range(5):
        ray.job(f"0{number}", f"j{number}", age=100 * (number + 1))
        ray.task("a", job=f"0{number}")
        ray.actor("a", f"n{number}", namespace="0b0e2a52-6c6f-4b0c-9d5e-3f1f8c1c2d3e")
    for _ in range(2):
        ray.actor("a", "SERVE_REPLICA::x", "serve", kind="ServeReplica:chat:Model")
    ray.task("a", kind="ACTOR_TASK")

    assert ray.read().describe([A]) == (
        "job j4 (8 min), job j3 (6 min), job j2 (5 min), 2 more jobs, 2 Serve replicas chat:Model, "
        "actor n0, actor n1, actor n2, 2 more actors, 5 tasks"
    )
    for kind in ray.lists:
        ray.cut = {kind}
        assert ray.read().describe([A]).endswith("at least 2 more actors, at least 5 tasks")


@pytest.mark.parametrize("name", ["\x1b[2Jx", "a\nb\r", "\u202egnp.exe", "\ud800", "<{%fg 1%}>", "x" * 10**5])
def test_rays_strings_stay_one_short_line_of_text(name):
    work = Work(busy={"head": ()}, jobs={"01": Job(name)})
    line = work.describe([HEAD])
    assert line.isprintable()
    assert "<{%" not in line
    assert len(line.encode()) < 80


def test_other_scripts_are_left_alone():
    assert printable("訓練 é") == "訓練 é"


@EITHER_WAY
def test_only_alive_nodes_count(ray, names):
    ray.node("a", DEAD, uses=["CPU"], id="0a")
    ray.node("a")
    ray.node("b", DRAINING, uses=["CPU"])
    ray.task("a")  # Ray never heard that it ended.
    assert busy(ray.read(names=names)) == ["b"]


@EITHER_WAY
@pytest.mark.parametrize(
    ("namespace", "kind"),
    [
        ("serve", "ProxyActor"),
        ("_dataset_stats_actor", "_StatsActor"),
        ("llm_batch_telemetry", "_TelemetryAgent"),
        ("llm_serve_telemetry", "TelemetryAgent"),
    ],
)
def test_rays_own_actors_are_no_work(ray, names, namespace, kind):
    ray.nodes.clear()
    ray.node("head", RUNNING, uses=["node:__internal_head__"])
    ray.actor("head", "SERVE_CONTROLLER_ACTOR", "serve", kind="ServeController")
    for name in "abc":
        ray.node(name, RUNNING)
        ray.actor(name, "own", namespace, kind=kind)
    ray.actor("b", kind="ProxyActor")  # A user's class of the same name.
    ray.task("c")
    assert busy(ray.read(names=names)) == ["b", "c"]

    ray.cut = {"actors"}
    assert busy(ray.read(names=names)) == ["head", "a", "b", "c"]


@EITHER_WAY
def test_what_no_list_shows_still_counts(ray, names):
    ray.node("a", RUNNING, uses=["object_store_memory"])
    ray.node("b", RUNNING, extra=["bundle_group_0_ab"])
    ray.node("c", RUNNING)
    for name in "ab":
        ray.actor(name, "proxy", "serve", kind="ProxyActor")
    work = ray.read(names=names)
    assert busy(work) == ["a", "b", "c"]
    assert (work.describe([A]), work.describe([C])) == ("objects in memory", "work that Ray does not name")


@EITHER_WAY
def test_a_driver_holds_its_worker_although_ray_calls_it_idle(ray, names):
    for name in "abc":
        ray.node(name)
    ray.job("01", on="a", age=5)
    ray.job("02", "submitted", on="b")
    work = ray.read(names=names)
    assert busy(work) == ["head", "a", "b"]
    assert work.describe([A]).startswith("job 01 (")
    assert (work.jobs_on([B]), work.jobs_on([HEAD])) == ({"02"}, {"01", "02"})


def test_a_job_that_has_no_driver_yet_holds_the_head(ray):
    ray.job(None, "installing", status="PENDING")
    assert ray.read().describe([HEAD]) == "job installing (2 h)"


def test_without_names_the_lists_are_not_read(ray):
    ray.node("a", RUNNING, uses=["CPU"])
    assert busy(ray.read(names=False)) == ["a"]
    assert sorted(ray.requests) == ["gcs", "jobs", "portforward", "portforward"]


def test_rays_answer_outranks_readiness_but_not_a_stopped_container():
    work = Work.of_busy(["a"])
    assert work.is_busy(pod("a", ready=False))
    assert not work.is_busy(pod("a", running=False))


@pytest.mark.parametrize("heads", [[], [pod("head", running=False)], [pod("head", owner="another")]])
def test_a_dead_head_is_not_dialled(ray, heads):
    observed = Snapshot(ray.cr, [*heads, A])
    assert read_work(ray, observed) == Work()

    ray.cr["spec"]["gcsFaultToleranceOptions"] = {}
    work = read_work(ray, observed)
    assert "fault tolerance" in work.unreadable
    assert (work.is_unknown(A), work.is_unknown(pod("head", running=False))) == (True, False)
    assert read_work(ray, Snapshot(ray.cr, heads)) == Work()
    assert ray.requests == []


def test_the_ports_are_those_of_the_running_head(ray):
    ray.ports = {9000: ray.ports[8265], 7000: ray.ports[6379]}
    ray.cr["spec"]["headGroupSpec"] = {"rayStartParams": {"dashboard-port": "9001", "port": "7001"}}
    command = "ray start --head  --dashboard-port=9000  --metrics-export-port=8080  --port=7000 "
    ray.env = {"KUBERAY_GEN_RAY_START_CMD": command}
    assert ray.read().unreadable is None

    ray.env = {"KUBERAY_GEN_RAY_START_CMD": command + " --include-dashboard=false "}
    assert "runs no dashboard" in ray.read().unreadable


@EITHER_WAY
def test_under_tls_the_lists_say_what_is_busy(ray, names):
    ray.env = {"RAY_USE_TLS": "1"}
    for name in "abc":
        ray.node(name)
    ray.node("dead", DEAD)
    ray.placement_group("a")
    ray.task("b")
    ray.actor("c", "proxy", "serve", kind="ProxyActor")
    assert busy(ray.read(names=names)) == ["a", "b"]
    assert "gcs" not in ray.requests

    ray.cut = {"tasks"}
    assert busy(ray.read(names=names)) == ["head", "a", "b", "c"]
    ray.canned["actors"] = 500, b""
    assert ray.read(names=names).unreadable == "the dashboard answered 500 to /api/v0/actors"


def test_the_token_comes_from_where_the_head_got_it(ray):
    ray.use_token()
    assert ray.read().unreadable is None

    ray.secrets.clear()
    assert "no key auth_token in a Secret train" in ray.read().unreadable
    ray.env = {"RAY_AUTH_TOKEN": TOKEN}
    assert ray.read().unreadable is None
    ray.env = {"RAY_AUTH_TOKEN": "old"}
    assert "Ray refuses the token (403)" in ray.read().unreadable
    ray.env = {"RAY_AUTH_TOKEN": f"{PRIVATE}\nHost: x"}
    assert ray.read().unreadable == "Ray's token has characters that an HTTP header cannot carry"
    ray.env = {}
    assert "Ray wants a token" in ray.read().unreadable


def test_no_token_is_sent_when_auth_is_off(ray):
    ray.bearer = "kubernetes"
    ray.env = {"RAY_AUTH_MODE": "disabled", "RAY_AUTH_TOKEN": TOKEN}
    assert ray.read().unreadable is None


def test_kubernetes_token_auth_takes_the_kubeconfigs_token(ray):
    ray.token, ray.env = "kubernetes", {"RAY_AUTH_MODE": "token", "RAY_ENABLE_K8S_TOKEN_AUTH": "true"}
    assert "the kubeconfig has no bearer token" in ray.read().unreadable
    ray.bearer = "kubernetes"
    assert ray.read().unreadable is None


@pytest.mark.parametrize(("step", "plural"), [("secrets", "secrets"), ("portforward", "pods/portforward")])
def test_a_missing_permission_is_named(ray, step, plural):
    ray.use_token()
    ray.canned[step] = ForbiddenError("forbidden", "", "get", plural)
    assert ray.read().unreadable == f"RBAC forbids it; grant the verb get on {plural}"


@pytest.mark.parametrize(
    ("route", "reply", "why"),
    [
        ("jobs", (500, PRIVATE.encode()), "the dashboard answered 500 to /api/jobs/"),
        ("jobs", (200, PRIVATE.encode()), "the dashboard did not answer in JSON"),
        ("jobs", (200, [{PRIVATE: 1}]), "the head's answer was not understood (KeyError)"),
        ("jobs", None, "the dashboard broke off its answer"),
        ("gcs", b"\xff", "the head's answer was not understood (DecodeError)"),
        ("gcs", b"\x0a\x00", "Ray does not list the head among its nodes"),
        ("gcs", ValueError(PRIVATE), "the GCS answered UNKNOWN"),
    ],
)
def test_a_bad_answer_is_a_reason_that_quotes_nothing(ray, route, reply, why):
    ray.canned[route] = reply
    assert ray.read() == Work(unreadable=why)


@pytest.mark.parametrize("step", ["secrets", "portforward", "jobs", "gcs"])
def test_whatever_hangs_is_left_behind(ray, step):
    ray.use_token()
    ray.hung = {step}
    assert ray.read(seconds=0.2).unreadable == "the head did not answer within 0.2 s"


def test_a_late_list_costs_only_its_names(ray):
    ray.node("a", RUNNING, uses=["CPU"])
    ray.node("b")
    ray.actor("a", "store")
    ray.hung = {"tasks"}
    work = ray.read(seconds=2)
    assert (busy(work), work.is_cut, work.describe([A])) == (["a"], True, "actor team/store")


@pytest.mark.parametrize("is_asked_for", [False, True])
def test_an_update_sends_the_kubernetes_token_only_if_when_busy_is_set(ray, is_asked_for):
    ray.token = ray.bearer = "kubernetes"
    head = pod("head", {"RAY_AUTH_MODE": "token", "RAY_ENABLE_K8S_TOKEN_AUTH": "true"})
    work = WorkReader(is_asked_for=is_asked_for).read(ray, Snapshot(ray.cr, [head]))
    assert (work.unreadable is None) == is_asked_for


def test_an_update_fetches_the_names_again_only_when_other_pods_are_busy(ray):
    reader, observed = WorkReader(is_asked_for=True), Snapshot(ray.cr, [pod("head", ray.env), pod("w")])
    first = reader.read(ray, observed)
    assert reader.read(ray, observed) is first
    ray.node("w", RUNNING, uses=["CPU"])
    ray.actor("w", "store")
    assert reader.read(ray, observed).describe([pod("w")]) == "actor team/store"
