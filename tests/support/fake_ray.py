"""A loopback stand-in for a Ray head, its dashboard and its GCS, and for the client that forwards to it."""

import base64
import socket
import threading

from pulumi_kuberay.k8s.errors import ApiError
from pulumi_kuberay.observed.pods import Pod
from pulumi_kuberay.observed.snapshot import Snapshot
from pulumi_kuberay.ray.work import read_work
from sandbox.simray.ray import Ray, route_of, start_gcs
from tests.support.servers import Server

TOKEN = "s3cret/token="
PRIVATE = "hunter2"
"""It is in every entrypoint and runtime env."""
TOKEN_ENV = {
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": {"secretKeyRef": {"name": "train", "key": "auth_token"}},
}


def pod(name, env=None, **keys):
    entries = [{"name": k, "value" if isinstance(v, str) else "valueFrom": v} for k, v in (env or {}).items()]
    group = "head" if name.startswith("head") else "g"
    return Pod(name, name, group, keys.pop("owner", "uid"), "r", containers=({"env": entries},), **keys)


class FakeRay(Ray):
    """The sandbox's simulated Ray, which here can also fail. It is also the `api` of `read_work`."""

    def __init__(self):
        super().__init__()
        self.cut, self.hung, self.canned = set(), set(), {}
        self.token, self.secrets, self.bearer = None, {}, None
        self.requests, self.gone = [], set()
        self._ended = threading.Event()
        self._dashboard = Server(self._answer)
        self._gcs, gcs_port = start_gcs(self._state)
        self.ports = {8265: self._dashboard.server_port, 6379: gcs_port}
        self.cr = {"metadata": {"name": "train", "namespace": "ml", "uid": "uid"}, "spec": {}}
        self.env = {}
        self.node("head")

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._ended.set()
        self._gcs.stop(0)
        self._dashboard.__exit__(*error)

    # What runs

    def job(self, *args, **keys):
        super().job(*args, **keys)
        private = {
            "entrypoint": f"python train.py --key {PRIVATE}",
            "runtime_env": {"env_vars": {"KEY": PRIVATE}},
        }
        self.jobs[-1] |= private

    def use_token(self):
        self.token, self.env = TOKEN, dict(TOKEN_ENV)
        self.secrets["train"] = {"data": {"auth_token": base64.b64encode(f"{TOKEN}\n".encode()).decode()}}

    def read(self, *pods, **options):
        return read_work(self, Snapshot(self.cr, [pod("head", self.env), *pods]), **options)

    # As a Client

    namespace, server = "ml", "https://cluster.test"

    def exists(self, plural, name):
        return plural == "rayclusters"

    def bearer_token(self):
        return self.bearer

    def get(self, plural, name):
        self._note(plural)
        return self.secrets.get(name)

    def port_forward(self, name, port, timeout):
        self._note("portforward")
        if name in self.gone:
            raise ApiError(404, f"no pod {name}")
        if port not in self.ports:
            raise ApiError(0, f"cannot forward to port {port} of pod {name}: connection refused")
        return socket.create_connection(("127.0.0.1", self.ports[port]), timeout)

    # As Ray

    def admits(self, authorization):
        return authorization == (self.token and f"Bearer {self.token}")

    def counts(self, route):
        counts = super().counts(route)
        if route in self.cut:
            kept = 10_000 if route == "tasks" else counts["total"]
            counts |= {"total": kept + 1, "num_after_truncation": kept}
        return counts

    @property
    def http_requests(self):
        return self._dashboard.seen

    def _note(self, what):
        self.requests.append(what)
        if what in self.hung:
            self._ended.wait(30)
        if isinstance(self.canned.get(what), Exception):
            raise self.canned[what]

    def _answer(self, request):
        self._note(route := route_of(request.path))
        if route in self.canned:
            return self.canned[route]
        return self.answer_http(request.path, request.headers.get("Authorization"))

    def _state(self, context):
        self._note("gcs")
        reply = self.answer_grpc(context)
        return self.canned.get("gcs") or reply
