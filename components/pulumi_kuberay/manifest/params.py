"""Encodes `rayStartParams`, which KubeRay pastes unescaped into a `bash -c` line."""

import json
import re
import shlex
from collections.abc import Mapping

# Ray takes these three as flags of their own, and refuses them among the custom resources.
RESOURCE_FLAGS = {"CPU": "num-cpus", "GPU": "num-gpus", "memory": "memory"}


def encode_param(value: object) -> str:
    """One flag's value, as a single shell word that the kubelet leaves alone."""
    word = shlex.quote(value if isinstance(value, str) else _compact(value))
    # The kubelet would expand $(NAME) and halve $$. An empty quotation in between hides both from it.
    return re.sub(r"\$(?=[($])", "$''", word)


def encode_params(params: Mapping[str, object], resources: Mapping[str, float]) -> dict[str, str]:
    """Flags and Ray resources together. A flag that is given wins over the resource that it stands for."""
    custom = {name: amount for name, amount in resources.items() if name not in RESOURCE_FLAGS}
    flags: dict[str, object] = {
        flag: resources[name] for name, flag in RESOURCE_FLAGS.items() if name in resources
    }
    encoded = {name: encode_param(value) for name, value in {**flags, **params}.items()}
    if custom:
        # JSON inside single quotes is the one form that shell, operator and autoscaler all read.
        encoded["resources"] = f"'{_compact(custom)}'"
    return dict(sorted(encoded.items()))


def declared_resources(params: Mapping[str, str]) -> dict[str, object] | None:
    """The custom resources in encoded params, as the autoscaler reads them; None if it cannot."""
    try:
        resources = json.loads(params.get("resources", "'{}'")[1:-1].replace("\\", ""))
    except ValueError:
        return None
    return resources if isinstance(resources, dict) else None


def _compact(value: object) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"))
