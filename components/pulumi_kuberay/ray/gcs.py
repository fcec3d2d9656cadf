"""Asks Ray's GCS which nodes are idle. No HTTP route says so."""

import contextlib
import socket
import threading
from functools import cache
from typing import Any

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

from ..faults import KubeRayError
from ..observed.ray_nodes import Node
from .head import RayError
from .relay import LOOPBACK, relay

METHOD = "/ray.rpc.autoscaler.AutoscalerStateService/GetClusterResourceState"
_DEAD, _IDLE = 2, 3
_OPTIONS = (("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0))
# The fields that we read of Ray's autoscaler.proto. Their numbers are the same from Ray 2.10 to 2.61.
_SCHEMA = """
name: "cluster_resource_state.proto" syntax: "proto3"
message_type { name: "Reply" field { number: 1 name: "state" type_name: "State" } }
message_type { name: "State" field { number: 3 name: "nodes" type_name: "Node" label: LABEL_REPEATED } }
message_type {
  name: "Node"
  field { number: 1 name: "node_id" type: TYPE_BYTES }
  field { number: 2 name: "instance_id" type: TYPE_STRING }
  field { number: 4 name: "available" type_name: "Amount" label: LABEL_REPEATED }
  field { number: 5 name: "total" type_name: "Amount" label: LABEL_REPEATED }
  field { number: 8 name: "status" type: TYPE_INT32 }
  field { number: 10 name: "address" type: TYPE_STRING }
}
message_type {
  name: "Amount"
  field { number: 1 name: "name" type: TYPE_STRING }
  field { number: 2 name: "value" type: TYPE_DOUBLE }
}
"""


def read_nodes(forwarded: socket.socket, token: str | None, timeout: float) -> list[Node]:
    """The alive nodes, over a connection to the GCS."""
    reply = reply_type().FromString(_call(forwarded, token, timeout))
    return [_node(node) for node in reply.state.nodes if node.status != _DEAD]


@cache
def reply_type() -> Any:
    pool = descriptor_pool.DescriptorPool()
    pool.Add(text_format.Parse(_SCHEMA, descriptor_pb2.FileDescriptorProto()))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Reply"))


def _node(node: Any) -> Node:
    free = {amount.name: amount.value for amount in node.available}
    in_use = frozenset(amount.name for amount in node.total if free.get(amount.name, 0) < amount.value)
    return Node(
        id=node.node_id.hex(),
        pod=node.instance_id,
        address=node.address,
        is_idle=node.status == _IDLE,
        in_use=in_use,
        has_bundles=any(amount.name.startswith("bundle_group_") for amount in node.total),
    )


def _call(forwarded: socket.socket, token: str | None, timeout: float) -> bytes:
    """gRPC cannot take over a socket, so it dials a loopback port that accepts one connection."""
    listener = socket.create_server((LOOPBACK, 0))
    listener.settimeout(timeout)
    address, failures = f"ipv4:{LOOPBACK}:{listener.getsockname()[1]}", []

    def serve() -> None:
        with contextlib.suppress(OSError):
            with listener:
                local, _ = listener.accept()
            with local:
                try:
                    relay(local, forwarded)
                except KubeRayError as error:
                    failures.append(error)

    server = threading.Thread(target=serve, daemon=True)
    server.start()
    metadata = [("authorization", f"Bearer {token}")] if token else []
    try:
        with grpc.insecure_channel(address, _OPTIONS) as channel:
            reply: bytes = channel.unary_unary(METHOD)(b"", timeout=timeout, metadata=metadata)
            return reply
    except grpc.RpcError as error:
        if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
            raise TimeoutError from None
        server.join(timeout)
        raise (failures[0] if failures else RayError(f"the GCS answered {error.code().name}")) from None
