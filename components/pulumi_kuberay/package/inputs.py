"""From the engine's form of a resource's inputs to the mapping that a Python program would give.

The SDK's own reading does not suit a spec. It drops nulls, which remove keys in layers and patches. It makes
all of an input secret for one secret inside it. And it makes an Output of whatever has a dependency, which a
key that shapes the plan refuses even though the value is known.
"""

from collections.abc import Mapping
from typing import Any

import pulumi
from pulumi.runtime.rpc import UNKNOWN

from ..faults import NO_VALUE, Fault, SpecError

# An object with this key is no mapping, but one of the things below.
SIGNATURE = "4dabf18193072939515e22adb298388d"
SECRET = "1b47061264138c4ac30d75fd1eb44270"
OUTPUT = "d0e6a833031e9bbcd3f4e8bde6ca49a4"
RESOURCE = "5cf8f73096256a8f31e491e813e4eb8e"
# The engine has only doubles. From here on, several whole numbers share one.
_INEXACT = 2**53


class Inputs:
    """`spec` has an Output only for a single value that is secret or unknown."""

    def __init__(self, received: Mapping[str, Any], clusters: Mapping[str, pulumi.Resource] = {}) -> None:
        """`clusters` has the RayClusters that a job may name, by URN."""
        self._clusters = clusters
        self.dependencies: set[str] = set()
        """The URNs of the resources that the values came from."""
        self.spec = {key: self._read(value, key, is_secret=False) for key, value in received.items()}

    def _read(self, value: Any, path: str, is_secret: bool) -> Any:
        if isinstance(value, list):
            return [self._read(item, f"{path}[{place}]", is_secret) for place, item in enumerate(value)]
        if isinstance(value, dict) and SIGNATURE in value:
            return self._unwrap(value, path, is_secret)
        if isinstance(value, dict):
            return {key: self._read(inner, f"{path}.{key}", is_secret) for key, inner in value.items()}
        if value == UNKNOWN:
            value = pulumi.Output.from_input(pulumi.UNKNOWN)
        elif isinstance(value, float) and value.is_integer():
            if _INEXACT <= abs(value) < 2**64:  # An id or a seed. A larger one is a magnitude, such as 1e30.
                problem = "is a whole number that may have lost its last digits in Pulumi"
                raise SpecError([Fault(path, NO_VALUE, problem, "give it as text")])
            value = int(value)
        return pulumi.Output.secret(value) if is_secret and value is not None else value

    def _unwrap(self, wrapper: dict[str, Any], path: str, is_secret: bool) -> Any:
        if wrapper[SIGNATURE] == SECRET:
            return self._read(wrapper.get("value"), path, is_secret=True)
        if wrapper[SIGNATURE] == OUTPUT:
            self.dependencies.update(wrapper.get("dependencies", ()))
            return self._read(wrapper.get("value", UNKNOWN), path, is_secret or wrapper.get("secret", False))
        if wrapper[SIGNATURE] == RESOURCE and path == "onCluster" and wrapper["urn"] in self._clusters:
            return self._clusters[wrapper["urn"]]
        fix = "give one of its properties, such as its name"
        raise SpecError([Fault(path, NO_VALUE, "is a resource or an asset", fix)])
