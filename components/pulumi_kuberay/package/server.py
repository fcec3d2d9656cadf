"""The provider's process. It answers each `Construct` by making the Python component of that type."""

import argparse
import asyncio
import json
import logging
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata, resources
from typing import Any

import grpc
import pulumi
from google.protobuf import json_format
from pulumi.provider import ConstructResult, Provider
from pulumi.provider.server import ProviderServicer
from pulumi.resource import DependencyResource
from pulumi.runtime.proto import provider_pb2_grpc

from ..component import RayCluster, sdk_compat
from ..component.config import with_layers
from ..component.state import this_program
from ..faults import KubeRayError
from ..files.layers import located
from .inputs import Inputs
from .resources import RESOURCES, outputs_of
from .spelling import respell

# A registration holds a thread for as long as its hook runs, which may be a whole rollout.
_THREADS = 1024
_LARGEST_MESSAGE = 400 * 2**20  # As in the engine.

_clusters: dict[str, pulumi.Resource] = {}
"""The RayClusters that this process has made, by URN. A job that is given one gets the component itself."""


def main() -> None:
    parser = argparse.ArgumentParser(description="The provider of the Pulumi package. Pulumi starts it.")
    parser.add_argument("engine", help="the engine's address")
    # One failure fails every Output that follows from it, and asyncio would print a traceback for each.
    logging.getLogger("asyncio").setLevel(logging.CRITICAL)
    this_program().spell = respell
    try:
        asyncio.run(_serve(parser.parse_known_args()[0].engine))
    except KeyboardInterrupt:
        return


def served_schema() -> str:
    """schema.json, with the version that is installed."""
    stored = json.loads(resources.files(__package__).joinpath("schema.json").read_bytes())
    return json.dumps(stored | {"version": metadata.version("pulumi-kuberay")})


async def _serve(engine: str) -> None:
    """`pulumi.provider.main` does the same, but takes no servicer."""
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
    servicer = _Servicer(Provider(metadata.version("pulumi-kuberay"), served_schema()), [], engine)
    server = grpc.aio.server(options=[("grpc.max_receive_message_length", _LARGEST_MESSAGE)])
    provider_pb2_grpc.add_ResourceProviderServicer_to_server(servicer, server)
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    print(port, flush=True)
    await server.wait_for_termination()


class _Servicer(ProviderServicer):
    async def Construct(self, request: Any, context: Any) -> Any:
        origins = {urn for each in request.inputDependencies.values() for urn in each.urns}
        provider = _OneResource(json_format.MessageToDict(request.inputs), origins)
        request.ClearField("inputs")
        try:
            return await sdk_compat.construct(ProviderServicer(provider, [], self.engine_address), request)
        except Exception as error:
            if (message := _explanation(error)) is None:
                raise
        # With no property's path, for which the engine would print the value. That may be a password.
        return await context.abort(grpc.StatusCode.INVALID_ARGUMENT, respell(message))


def _explanation(error: BaseException | None) -> str | None:
    """The message that the SDK has wrapped in its own. None for a bug, which needs its traceback."""
    # What the engine has refused is a plain Exception.
    if isinstance(error, KubeRayError | pulumi.RunError) or type(error) is Exception:
        return str(error)
    return None if error is None else _explanation(error.__cause__)


class _OneResource(Provider):
    """Constructs a resource from its inputs as the engine sent them, which the SDK would not hand on."""

    def __init__(self, received: Mapping[str, Any], origins: set[str]) -> None:
        super().__init__("")
        self._received, self._origins = received, origins

    def construct(
        self, name: str, resource_type: str, inputs: object, options: pulumi.ResourceOptions | None = None
    ) -> ConstructResult:
        if resource_type not in RESOURCES:
            raise KubeRayError(f"there is no {resource_type}; use one of {', '.join(RESOURCES)}")
        given = Inputs(self._received, _clusters)
        after = [DependencyResource(urn) for urn in sorted(self._origins | given.dependencies)]
        opts = pulumi.ResourceOptions.merge(options, pulumi.ResourceOptions(depends_on=after))
        merged = with_layers(given.spec)
        with located(merged.locate):
            component = RESOURCES[resource_type](name, merged.value, opts)
        if isinstance(component, RayCluster):
            component.urn.apply(lambda urn: _clusters.update({urn: component}))
        return ConstructResult(component.urn, outputs_of(component))
