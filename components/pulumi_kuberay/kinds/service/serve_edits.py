"""What Serve does with an edit of its config, by the rules of Ray 2.61.

Serve builds an application again when a hash of some of its keys moves (`get_app_code_version`), and then
every replica restarts. Otherwise a deployment's replicas restart only for the options that shape their actors
(`DeploymentVersion.requires_actor_restart`).
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ...objects import Json, dig
from ...versions import Version
from ..workload.check import is_described

Effect = Literal["added", "removed", "stopped", "restarts", "may restart", "scaled", "reconfigured"]

_BUILT_FROM = ("import_path", "runtime_env", "args", "autoscaling_policy")
_SHAPE_THE_ACTOR = (
    *("ray_actor_options", "max_replicas_per_node", "gang_scheduling_config"),
    *("placement_group_bundles", "placement_group_strategy", "placement_group_bundle_label_selector"),
)
_APPLICATION_SETTINGS = {"route_prefix": "/", "logging_config": None, "external_scaler_enabled": False}
_WORDS: Mapping[Effect, str] = {
    "added": "is added",
    "removed": "is removed, and its replicas stop",
    "stopped": "stops all its replicas",
    "restarts": "restarts its replicas",
    "may restart": "may restart its replicas",
    "scaled": "is scaled",
    "reconfigured": "is reconfigured, and no replica restarts",
}
_VERBS: Mapping[Effect, str] = {
    "removed": "removes",
    "stopped": "stops",
    "restarts": "restarts",
    "may restart": "may restart",
}


@dataclass(frozen=True)
class ServeEdit:
    application: str
    deployment: str | None
    """None for the application as a whole."""
    effect: Effect
    keys: Sequence[str] = ()
    """The keys that have this effect."""

    @property
    def name(self) -> str:
        return self.application if self.deployment is None else f"{self.application}/{self.deployment}"

    def __str__(self) -> str:
        noun = "application" if self.deployment is None else "deployment"
        keys = f" ({', '.join(self.keys)})" if self.keys else ""
        return f"The {noun} {self.name} {_WORDS[self.effect]}{keys}."


def by_name(items: object, default: str = "") -> dict[str, Json]:
    """The applications of a config, or the deployments of an application."""
    listed = items if isinstance(items, list) else ()
    return {str(each.get("name") or default): each for each in listed if isinstance(each, dict)}


def serve_edits(before: Mapping[str, Any], after: Mapping[str, Any], ray: Version | None) -> list[ServeEdit]:
    old, new = (by_name(config.get("applications"), "default") for config in (before, after))
    edits = [ServeEdit(name, None, "removed") for name in old if name not in new]
    is_scaled = before.get("target_capacity") != after.get("target_capacity")
    scaling: Effect = "stopped" if after.get("target_capacity") == 0 else "scaled"
    for name, application in new.items():
        if name not in old:
            edits.append(ServeEdit(name, None, "added"))
            continue
        # An application without a logging config has the whole config's.
        was, now = (
            each | {"logging_config": each.get("logging_config") or config.get("logging_config")}
            for each, config in ((old[name], before), (application, after))
        )
        edits += _application_edits(name, was, now, ray)
        edits += [ServeEdit(name, None, scaling, ["target_capacity"])] * is_scaled
    return edits


def summary(edits: Sequence[ServeEdit]) -> str:
    """What a headline has to say, as in `Serve restarts llm, and removes old`."""
    names = {verb: [edit.name for edit in edits if edit.effect == effect] for effect, verb in _VERBS.items()}
    clauses = [f"{verb} {', '.join(found)}" for verb, found in names.items() if found]
    return f"Serve {', and '.join(clauses)}" if clauses else ""


def _application_edits(name: str, was: Json, now: Json, ray: Version | None) -> Iterator[ServeEdit]:
    if keys := [
        key for key in _BUILT_FROM if _as_hashed(was.get(key) or None) != _as_hashed(now.get(key) or None)
    ]:
        yield ServeEdit(name, None, "restarts", keys)
        return
    old, new = _imported(was), _imported(now)
    if keys := [key for key in old if old[key] != new[key]]:
        # Earlier releases hash fewer of these.
        yield ServeEdit(name, None, "restarts" if is_described(ray) else "may restart", keys)
        return
    if keys := [
        key for key, unset in _APPLICATION_SETTINGS.items() if was.get(key, unset) != now.get(key, unset)
    ]:
        yield ServeEdit(name, None, "reconfigured", keys)
    before, after = by_name(was.get("deployments")), by_name(now.get("deployments"))
    for deployment in before | after:
        if found := _effect(before.get(deployment), after.get(deployment), bool(now.get("runtime_env"))):
            yield ServeEdit(name, deployment, *found)


def _as_hashed(value: object) -> object:
    """Serve hashes JSON, in which true is not 1. KubeRay writes 1.0 as 1."""
    if isinstance(value, dict):
        return {key: _as_hashed(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_as_hashed, value))
    return (bool, value) if isinstance(value, bool) else value


def _imported(application: Json) -> dict[str, list[object]]:
    """The deployments' keys that may name code. Serve hashes them in order, and an unset policy too."""
    deployments = by_name(application.get("deployments")).values()

    def given(key: str) -> list[object]:
        return [each[key] for each in deployments if each.get(key) is not None]

    return {
        "autoscaling_config": [dig(each, "policy") for each in given("autoscaling_config")],
        "request_router_config": given("request_router_config"),
        "deployment_actors": given("deployment_actors"),
    }


def _effect(was: Json | None, now: Json | None, has_runtime_env: bool) -> tuple[Effect, list[str]] | None:
    old, new = _with_defaults(was or {}), _with_defaults(now or {})
    keys = [key for key in old | new if key != "name" and old.get(key, ...) != new.get(key, ...)]
    shaping = [key for key in keys if key in _SHAPE_THE_ACTOR]
    if shaping:
        # Where one side leaves an option to the code, the code may say the same as the other.
        return "restarts" if any(key in old and key in new for key in shaping) else "may restart", shaping
    if has_runtime_env and None in (was, now):
        # Serve merges the application's runtime env anew for each deployment that the config lists.
        return "may restart", ["no longer listed" if now is None else "newly listed"]
    if not keys:
        return None
    return "scaled" if _counts(old) != _counts(new) else "reconfigured", keys


def _counts(deployment: Json) -> list[object]:
    bounds = (dig(deployment, "autoscaling_config", key) for key in ("min_replicas", "max_replicas"))
    return [deployment.get("num_replicas"), *bounds]


def _with_defaults(deployment: Json) -> Json:
    """Not `num_cpus`: Serve hashes its own default as 1, and a written one as 1.0."""
    gang = deployment.get("gang_scheduling_config")
    defaults = {"gang_placement_strategy": "PACK", "runtime_failure_policy": "RESTART_GANG"}
    return deployment | {"gang_scheduling_config": defaults | gang} if isinstance(gang, dict) else deployment
