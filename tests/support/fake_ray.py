"""A loopback stand-in for a Ray head, its dashboard and its GCS, and for the client that forwards to it."""

import base64
import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc

from pulumi_kuberay.k8s.errors import ApiError
from pulumi_kuberay.observed.pods import Pod
from pulumi_kuberay.observed.snapshot import Snapshot
from pulumi_kuberay.ray.gcs import METHOD, reply_type
from pulumi_kuberay.ray.work import read_work
from tests.support.servers import Server

RUNNING, DEAD, IDLE, DRAINING = 1, 2, 3, 4
TOKEN = "s3cret/token="
PRIVATE = "hunter2"
"""It is in every entrypoint and runtime env."""
TOKEN_ENV = {
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": {"secretKeyRef": {"name": "train", "key": "auth_token"}},
}
_TOTAL = {"CPU": 4, "memory": 2**33, "object_store_memory": 2**31, "node:__internal_head__": 1}


def pod(name, env=None, **keys):
    entries = [{"name": k, "value" if isinstance(v, str) else "valueFrom": v} for k, v in (env or {}).items()]
    group = "head" if name.startswith("head") else "g"
    return Pod(name, name, group, keys.pop("owner", "uid"), "r", containers=({"env": entries},), **keys)


def node_id(name):
    return name.encode().hex()


class FakeRay:
    """It is also the `api` of `read_work`. Its replies have the shapes of Ray 2.61's."""

    def __init__(self):
        self.nodes, self.jobs = [], []
        self.lists = {"actors": [], "tasks": [], "placement_groups": []}
        self.cut, self.hung, self.canned = set(), set(), {}
        self.token, self.secrets, self.bearer = None, {}, None
        self.requests, self.gone = [], set()
        self._ended = threading.Event()
        self._dashboard = Server(self._answer)
        self._gcs = grpc.server(ThreadPoolExecutor(2))
        _, service, method = METHOD.split("/")
        handlers = {method: grpc.unary_unary_rpc_method_handler(self._state)}
        self._gcs.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, handlers)])
        self.ports = {8265: self._dashboard.server_port, 6379: self._gcs.add_insecure_port("127.0.0.1:0")}
        self._gcs.start()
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

    def node(self, name, status=IDLE, uses=(), extra=(), id=None):
        total = _TOTAL | dict.fromkeys(extra, 1000)
        free = {key: value for key, value in total.items() if key not in uses}
        self.nodes.append(
            {
                "node_id": bytes.fromhex(id or node_id(name)),
                "instance_id": name,
                "address": f"ip-of-{name}",
                "status": status,
                "total": [{"name": key, "value": value} for key, value in total.items()],
                "available": [{"name": key, "value": value} for key, value in free.items()],
            }
        )

    def job(self, id, name=None, on="head", age=7300, status="RUNNING"):
        driver = {"id": id, "node_ip_address": f"ip-of-{on}", "pid": "1"}
        self.jobs.append(
            {
                "job_id": id,
                "submission_id": name,
                "status": status,
                "start_time": int((time.time() - age) * 1000),
                "driver_node_id": node_id(on) if name and id else None,
                "driver_info": driver if id else None,
                "entrypoint": f"python train.py --key {PRIVATE}",
                "runtime_env": {"env_vars": {"KEY": PRIVATE}},
            }
        )

    def actor(self, on, name="", namespace="team", job="01", kind="Worker"):
        row = {"name": name, "ray_namespace": namespace, "class_name": kind, "job_id": job, "state": "ALIVE"}
        self.lists["actors"].append(
            row | {"actor_id": f"{len(self.lists['actors']):032x}", "node_id": node_id(on)}
        )

    def task(self, on, job="01", kind="NORMAL_TASK"):
        row = {"task_id": f"{len(self.lists['tasks']):048x}", "type": kind, "job_id": job, "state": "RUNNING"}
        self.lists["tasks"].append(row | {"node_id": node_id(on)})

    def placement_group(self, *on, name="", job="01"):
        groups = self.lists["placement_groups"]
        row = {"placement_group_id": f"{len(groups):036x}", "name": name, "creator_job_id": job}
        groups.append(row | {"bundles": [{"node_id": node_id(each)} for each in on], "state": "CREATED"})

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

    def reply_to(self, route):
        if route == "gcs":
            return reply_type()(state={"nodes": self.nodes}).SerializeToString()
        if route == "jobs":
            return json.dumps(self.jobs).encode()
        if route == "nodes":
            return json.dumps({"data": {"summary": [_summary(node) for node in self.nodes]}}).encode()
        rows = self.lists[route]
        kept = 10_000 if (route, True) == ("tasks", route in self.cut) else len(rows)
        counts = {
            "total": kept + (route in self.cut),
            "num_after_truncation": kept,
            "num_filtered": len(rows),
        }
        return json.dumps({"data": {"result": {"result": rows, **counts}}}).encode()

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
        route = request.path.strip("/").rpartition("/")[2]
        self._note(route)
        if route in self.canned:
            return self.canned[route]
        if route == "authentication_mode":
            return 200, {"authentication_mode": "token" if self.token else "disabled"}
        given = request.headers.get("Authorization")
        if given != (self.token and f"Bearer {self.token}"):
            return (403 if given and self.token else 401), b"Unauthorized"
        return 200, self.reply_to(route)

    def _state(self, _, context):
        self._note("gcs")
        if dict(context.invocation_metadata()).get("authorization") != (
            self.token and f"Bearer {self.token}"
        ):
            context.abort(grpc.StatusCode.UNAUTHENTICATED, "no")
        return self.canned.get("gcs") or self.reply_to("gcs")


def _summary(node):
    raylet = {"nodeId": node["node_id"].hex(), "instanceId": node["instance_id"]}
    state = "DEAD" if node["status"] == DEAD else "ALIVE"
    return {"raylet": raylet | {"nodeManagerAddress": node["address"], "state": state}}
