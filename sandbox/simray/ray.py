"""The nodes and the work of one Ray cluster, and the replies of its dashboard and its GCS about them."""

import json
import time
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc

from pulumi_kuberay.ray.gcs import METHOD, reply_type
from sandbox.api import Object

RUNNING, DEAD, IDLE, DRAINING = 1, 2, 3, 4
_TOTAL = {"CPU": 4, "memory": 2**33, "object_store_memory": 2**31, "node:__internal_head__": 1}


class Ray:
    """Its replies have the shapes of Ray 2.61's. A node is known by the name of its pod."""

    def __init__(self) -> None:
        self.nodes: list[Object] = []
        self.jobs: list[Object] = []
        self.lists: dict[str, list[Object]] = {"actors": [], "tasks": [], "placement_groups": []}

    def node(
        self,
        name: str,
        status: int = IDLE,
        uses: Collection[str] = (),
        extra: Collection[str] = (),
        id: str | None = None,
    ) -> None:
        total = _TOTAL | dict.fromkeys(extra, 1000)
        self.nodes.append(
            {
                "node_id": bytes.fromhex(id or _node_id(name)),
                "instance_id": name,
                "address": f"ip-of-{name}",
                "status": status,
                "total": [{"name": key, "value": value} for key, value in total.items()],
                "available": [
                    {"name": key, "value": value} for key, value in total.items() if key not in uses
                ],
            }
        )

    def job(
        self,
        id: str | None,
        name: str | None = None,
        on: str = "head",
        age: float = 7300,
        status: str = "RUNNING",
    ) -> None:
        """Only a submitted job has a `name`, and only one whose driver has started an `id`."""
        driver = {"id": id, "node_ip_address": f"ip-of-{on}", "pid": "1"}
        self.jobs.append(
            {
                "job_id": id,
                "submission_id": name,
                "status": status,
                "start_time": int((time.time() - age) * 1000),
                "driver_node_id": _node_id(on) if name and id else None,
                "driver_info": driver if id else None,
            }
        )

    def actor(
        self, on: str, name: str = "", namespace: str = "team", job: str = "01", kind: str = "Worker"
    ) -> None:
        actors = self.lists["actors"]
        row = {"name": name, "ray_namespace": namespace, "class_name": kind, "job_id": job, "state": "ALIVE"}
        actors.append(row | {"actor_id": f"{len(actors):032x}", "node_id": _node_id(on)})

    def task(self, on: str, job: str = "01", kind: str = "NORMAL_TASK") -> None:
        tasks = self.lists["tasks"]
        row = {"task_id": f"{len(tasks):048x}", "type": kind, "job_id": job, "state": "RUNNING"}
        tasks.append(row | {"node_id": _node_id(on)})

    def placement_group(self, *on: str, name: str = "", job: str = "01") -> None:
        groups = self.lists["placement_groups"]
        row: Object = {"placement_group_id": f"{len(groups):036x}", "name": name, "creator_job_id": job}
        groups.append(row | {"bundles": [{"node_id": _node_id(each)} for each in on], "state": "CREATED"})

    def reply_to(self, route: str) -> bytes:
        """`route` is `gcs`, or the last part of a dashboard's path. Any other raises KeyError."""
        if route == "gcs":
            return bytes(reply_type()(state={"nodes": self.nodes}).SerializeToString())
        if route == "jobs":
            return json.dumps(self.jobs).encode()
        if route == "nodes":
            return json.dumps({"data": {"summary": [_summary(node) for node in self.nodes]}}).encode()
        if route == "applications":
            return json.dumps({"applications": {}}).encode()
        rows = self.lists[route]
        return json.dumps({"data": {"result": {"result": rows, **self.counts(route)}}}).encode()

    def counts(self, route: str) -> dict[str, int]:
        """The figures by which a list says whether it is whole."""
        return dict.fromkeys(("total", "num_after_truncation", "num_filtered"), len(self.lists[route]))

    def answer_http(self, path: str, authorization: str | None) -> tuple[int, bytes]:
        if (route := route_of(path)) == "authentication_mode":
            mode = "disabled" if self.admits(None) else "token"
            return 200, json.dumps({"authentication_mode": mode}).encode()
        if not self.admits(authorization):
            return (403 if authorization and not self.admits(None) else 401), b"Unauthorized"
        try:
            return 200, self.reply_to(route)
        except KeyError:
            return 404, b"Not Found"

    def answer_grpc(self, context: Any) -> bytes:
        if not self.admits(dict(context.invocation_metadata()).get("authorization")):
            context.abort(grpc.StatusCode.UNAUTHENTICATED, "Invalid or missing authentication token")
        return self.reply_to("gcs")

    def admits(self, authorization: str | None) -> bool:
        """Whether a request with this Authorization header is served. With auth off, Ray refuses a token."""
        return authorization is None


def route_of(path: str) -> str:
    return path.partition("?")[0].strip("/").rpartition("/")[2]


def start_gcs(answer: Callable[[Any], bytes]) -> tuple[Any, int]:
    """A gRPC server on loopback and its port. `answer` gets the context of each call."""
    server = grpc.server(ThreadPoolExecutor(4))
    _, service, method = METHOD.split("/")
    handlers = {method: grpc.unary_unary_rpc_method_handler(lambda _, context: answer(context))}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, handlers)])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    return server, port


def _node_id(name: str) -> str:
    return name.encode().hex()


def _summary(node: Object) -> Object:
    raylet = {"nodeId": node["node_id"].hex(), "instanceId": node["instance_id"]}
    state = "DEAD" if node["status"] == DEAD else "ALIVE"
    return {"raylet": raylet | {"nodeManagerAddress": node["address"], "state": state}}
