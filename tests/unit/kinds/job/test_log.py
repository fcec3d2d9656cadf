"""A job's log, from a dashboard on loopback that sends it in pieces as Ray does."""

import base64
import queue
import socket
import time
from argparse import Namespace

import pytest

from pulumi_kuberay.cli import logs
from pulumi_kuberay.faults import KubeRayError
from pulumi_kuberay.kinds.job import converge, log
from pulumi_kuberay.kinds.job.converge import JobWatch
from pulumi_kuberay.kinds.status import WorkloadInspector
from pulumi_kuberay.kinds.workload.masking import Mask
from pulumi_kuberay.observed.snapshot import Snapshot
from tests.support.fake_ray import pod
from tests.support.servers import Server
from tests.support.workloads import CLUSTER, job, job_at

RENDERED = job(cluster=CLUSTER | {"env": {"KEY": {"secret": "hub", "key": "key"}}})


class Ray:
    """The dashboard, and the `api` through which it is reached."""

    def __init__(self):
        self.written, self._new, self.is_up, self.env = b"", queue.Queue(), True, {}
        self.server, self.jobs, self.has_job = Server(self._answer), [], True

    def write(self, data):
        self.written += data
        self._new.put(data)

    def vanish(self):
        self.is_up = False
        self._new.put(None)

    def _answer(self, request):
        if request.path == "/api/jobs/etl-1":
            return (200, b'{"driver_node_id": "abc"}') if self.has_job else (404, b"")
        assert (request.query["submission_id"], request.query["node_id"]) == ("etl-1", "abc")
        if request.path.endswith("/file"):
            return 200, self.written
        out = request.handler.wfile
        out.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        while data := self._new.get():
            out.write(b"%x\r\n%s\r\n" % (len(data), data))
        return None

    def cluster(self, *_):
        cr = {"metadata": {"name": "etl-a", "uid": "uid"}, "spec": RENDERED.cr["spec"]["rayClusterSpec"]}
        return Snapshot(cr, [pod("head", self.env)]) if self.is_up else None

    def port_forward(self, name, port, timeout):
        if not self.is_up:
            raise KubeRayError("no such pod")
        return socket.create_connection(("127.0.0.1", self.server.server_port), timeout)

    def get(self, plural, name):
        if plural == "rayjobs":
            return self.jobs.pop(0)()
        return {"data": {"key": base64.b64encode(b"from-a-secret").decode()}}


@pytest.fixture
def ray(monkeypatch):
    ray = Ray()
    monkeypatch.setattr(log, "observe", ray.cluster)
    yield ray
    ray.vanish()
    ray.server.__exit__()


def at(stage, state, **status):
    return job_at(RENDERED, stage, state, jobId="etl-1", **status)


def watch(ray, shown):
    return JobWatch(ray, "succeeded", Mask(["first line\nsecond line"]), shown.append, may_send_token=False)


def last_line(watching):
    deadline = time.monotonic() + 20
    while not (details := watching.look(at("Running", "RUNNING").cr)[1].details):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return details[0]


def test_the_end_of_the_log_is_shown_although_the_cluster_has_gone(ray):
    shown = []
    watching = watch(ray, shown)
    ray.write(b"10%\r\x1b[32m20%\x1b[0m\rwith from-a-")
    assert last_line(watching) == "20%"

    ray.write(b"secret and second line\r\n\x1b[2Jdone\n")
    ray.vanish()
    assert watching.look(at("Complete", "SUCCEEDED").cr)[1].done
    assert shown == ["The end of the job's log:\n  10%\n  20%\n  with [secret] and [secret]\n  \\x1b[2Jdone"]


def test_a_job_that_starts_late_and_ends_between_two_looks_keeps_its_log(ray, monkeypatch):
    def until(condition):
        deadline = time.monotonic() + 20
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    monkeypatch.setattr(log, "_SECONDS_BETWEEN_TRIES", 0.001)
    monkeypatch.setattr(converge, "read_job", lambda *_, **__: at("Initializing", ""))
    shown, ray.has_job = [], False
    watching = watch(ray, shown)
    watching.look(at("Initializing", "").cr)
    until(lambda: len(ray.server.seen) > log._QUICK_TRIES + 20)

    ray.write(b"done\n")
    ray.has_job = True
    until(lambda: ray.server.seen[-1].path.endswith("/stream"))
    ray.vanish()
    watching.look(at("Complete", "SUCCEEDED").cr)
    assert shown == ["The end of the job's log:\n  done"]


def test_a_retry_under_the_same_id_has_a_log_of_its_own(ray):
    first = at("Running", "RUNNING").cr
    retry = first | {"status": first["status"] | {"rayClusterName": "etl-b"}}
    followed = log.JobLog(ray, first, Mask(), tail=1, may_send_token=False)
    assert (followed.is_of(first), followed.is_of(retry)) == (True, False)


def test_a_secret_is_masked_before_its_line_is_cut(ray):
    ray.write(b"x" * 390 + b"from-a-secret" + b"y" * 50)
    shown = []
    watch(ray, shown).look(at("Complete", "SUCCEEDED").cr)
    assert "x[secret..." in shown[0]


def test_a_secret_is_masked_although_a_part_of_it_is_coloured(ray):
    ray.write(b"with from-\x1b[1;36ma\x1b[0m-secret")
    shown = []
    watch(ray, shown).look(at("Complete", "SUCCEEDED").cr)
    assert shown[0].endswith("with [secret]")


def test_rays_own_quote_of_a_failure_is_masked(ray):
    message = "Job failed, last available logs:\nKeyError: 'from-a-secret', 'first line'"
    status = watch(ray, []).look(at("Failed", "FAILED", reason="AppFailed", message=message).cr)[1]
    assert "KeyError: '[secret]', '[secret]'" in str(status)


@pytest.mark.parametrize("is_up", [False, True])
def test_rays_quote_is_masked_although_ray_cannot_be_asked(ray, is_up):
    ray.is_up, ray.env = is_up, {"RAY_AUTH_MODE": "k8s"}
    failed = at("Failed", "FAILED", reason="AppFailed", message="last available logs:\n'from-a-secret'").cr
    if is_up:  # As under on_cluster.
        del failed["spec"]["rayClusterSpec"]
    assert "'[secret]'" in str(watch(ray, []).look(failed)[1])


def test_a_log_that_cannot_be_read_fails_nothing(ray):
    ray.vanish()
    shown = []
    assert (watch(ray, shown).look(at("Complete", "SUCCEEDED").cr)[1].done, shown) == (True, [])


def test_the_kubeconfigs_token_is_not_sent_unasked(ray):
    ray.env = {"RAY_AUTH_MODE": "k8s"}
    assert watch(ray, []).look(at("Complete", "SUCCEEDED").cr)[1].done
    assert ray.server.seen == []


def run_logs(ray, monkeypatch, first, *, follow):
    inspector = WorkloadInspector.__new__(WorkloadInspector)
    inspector.api, inspector.workload = ray, first
    monkeypatch.setattr(logs, "find_inspector", lambda _: inspector)
    return logs.show_logs(Namespace(follow=follow))


def test_logs_follows_a_job_to_its_end_and_prints_each_line_once(ray, monkeypatch, capsys):
    def fails():
        ray.write(b"two from-a-secret\nthree")
        return at("Failed", "FAILED", reason="AppFailed").cr

    ray.write(b"one\n")
    ray.jobs = [lambda: at("Running", "RUNNING").cr, fails]
    with pytest.raises(KubeRayError, match="ml/etl failed"):
        run_logs(ray, monkeypatch, at("Running", "RUNNING"), follow=True)
    assert capsys.readouterr().out == "one\ntwo [secret]\nthree\n"


def test_logs_says_why_there_is_none(ray, monkeypatch):
    with pytest.raises(KubeRayError, match="has no log: waiting for the cluster"):
        run_logs(ray, monkeypatch, at("Initializing", ""), follow=False)
    ray.vanish()
    with pytest.raises(KubeRayError, match=r"no running head.*ttl_seconds_after_finished"):
        run_logs(ray, monkeypatch, at("Complete", "SUCCEEDED"), follow=False)
