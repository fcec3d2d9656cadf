"""Asks Ray's own code about documents. It runs in the sandbox's Ray environment, from JSON to JSON."""

import contextlib
import copy
import json
import sys
import warnings
from unittest import mock

from ray import serve
from ray.runtime_env import RuntimeEnv
from ray.runtime_env.runtime_env import _validate_no_local_paths
from ray.serve import config, schema
from ray.serve._private.application_state import override_deployment_info
from ray.serve._private.build_app import _set_default_runtime_env
from ray.serve._private.deploy_utils import get_app_code_version
from ray.serve._private.deployment_info import DeploymentInfo
from ray.serve._private.version import DeploymentVersion

# Each config would otherwise pickle Serve's default router and policy anew, which is most of its time.
config.RequestRouterConfig._serialize_request_router_cls = lambda self: None
config.AutoscalingPolicy.serialize_policy = lambda self: None


@serve.deployment
def handler():
    """The code of every deployment, which sets no option of its own."""


def deployed(application, names):
    """The deployments as Serve's controller would start them."""
    _validate_no_local_paths(RuntimeEnv(**application.runtime_env))
    plain = _set_default_runtime_env(handler, copy.deepcopy(application.runtime_env))
    info = DeploymentInfo(plain._deployment_config, plain._replica_config, 0, "job")
    return override_deployment_info({name: copy.deepcopy(info) for name in names}, application)


def refusal(function, *arguments):
    try:
        function(*arguments)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None


def serve_config(document):
    """Why the schema refuses it, and why an application then fails."""
    try:
        applications = schema.ServeDeploySchema.model_validate(document).applications
    except Exception as error:
        return {"schema": str(error)}
    for each in applications:
        if why := refusal(deployed, each, each.deployment_names) or refusal(get_app_code_version, each):
            return {"deploy": why}
    return {}


def runtime_env(document):
    why = refusal(lambda: _validate_no_local_paths(RuntimeEnv(**document)))
    return {"schema": why} if why else {}


def llm_config(document):
    for name in ("pyarrow", "pyarrow.fs"):  # Only for downloads, and no part of the sandbox's Ray.
        sys.modules.setdefault(name, mock.Mock())
    from ray.llm._internal.common.placement import PlacementGroupConfig
    from ray.llm._internal.serve.core.configs.llm_config import LLMConfig

    if why := refusal(LLMConfig.model_validate, copy.deepcopy(document)):
        return {"schema": why}
    # What the builder does next, as far as it needs no vLLM.
    why = refusal(lambda: handler.options(**document.get("deployment_config", {})))
    if (group := document.get("placement_group_config")) is not None:
        why = why or refusal(PlacementGroupConfig.model_validate, group)
    return {"deploy": why} if why else runtime_env(document.get("runtime_env") or {})


def restarted(pair):
    """Which of the named deployments restart between two configs of one application."""
    before, after, names = pair

    def versions(document):
        application = schema.ServeApplicationSchema.model_validate(document)
        return {
            name: DeploymentVersion(
                get_app_code_version(application),
                info.deployment_config,
                info.replica_config.ray_actor_options,
                info.replica_config.placement_group_bundles,
                info.replica_config.placement_group_strategy,
                info.replica_config.placement_group_bundle_label_selector,
                max_replicas_per_node=info.replica_config.max_replicas_per_node,
            )
            for name, info in deployed(application, names).items()
        }

    old, new = versions(before), versions(after)
    return [name for name in names if old[name].requires_actor_restart(new[name])]


def keys(name):
    if name == "RuntimeEnv":
        return sorted(RuntimeEnv.known_fields)
    return sorted((getattr(schema, name, None) or getattr(config, name)).model_fields)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with contextlib.redirect_stdout(sys.stderr):
        answers = [globals()[question](subject) for question, subject in json.load(sys.stdin)]
    json.dump(answers, sys.stdout)
