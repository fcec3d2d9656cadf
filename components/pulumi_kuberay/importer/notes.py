"""What the owner of an imported cluster should know. A note stops nothing."""

from collections.abc import Iterator

from ..faults import NO_VALUE, Fault
from ..manifest.raycluster import group_specs_of
from ..objects import Json, dig
from ..sensitive import is_secret
from .search import address


def note(path: str, problem: str, fix: str, value: object = NO_VALUE) -> Fault:
    return Fault(path, value, problem, fix, warning=True)


def left_behind(document: object) -> Fault:
    kind = dig(document, "kind")
    what = f"{kind} {address(document)}".strip() if kind else "a document without a kind"
    if kind == "AppWrapper":
        fix = "stop applying it, and if it had a queue, name that in `queue`"
        return note("", f"{what} is left out, and only what it wraps is imported", fix)
    return note("", f"{what} is not imported", "keep applying it, or declare it beside the cluster")


def hazards(cr: Json) -> Iterator[Fault]:
    """Notes on what is imported as it is, but should be changed."""
    if dig(cr, "spec", "upgradeStrategy", "type") == "Recreate":
        yield note(
            "raw_spec.upgradeStrategy.type",
            "makes KubeRay restart every pod at any change, adoption included",
            "delete raw_spec.upgradeStrategy from the imported file, and adoption restarts nothing",
            "Recreate",
        )
    for path in _passwords(cr):
        fix = "move it to a Secret, and write {secret: NAME, key: KEY}, before you commit the file"
        yield note(path, "is a password in plain text, and is now in the config too", fix)


def _passwords(cr: Json) -> Iterator[str]:
    redis = dig(cr, "spec", "gcsFaultToleranceOptions") or {}
    found = {"spec.gcsFaultToleranceOptions.redisPassword": dig(redis, "redisPassword", "value")}
    if "@" in redis.get("redisAddress", ""):
        yield "spec.gcsFaultToleranceOptions.redisAddress"
    for group in group_specs_of(cr):
        path = "spec.headGroupSpec" if group.is_head else f"spec.workerGroupSpecs[{group.name}]"
        found[f"{path}.rayStartParams.redis-password"] = group.params.get("redis-password")
        for container in (*group.pod.get("containers", ()), *group.pod.get("initContainers", ())):
            where = path if container is group.container else f"{path}.containers[{container.get('name')}]"
            found |= _secret_variables(where, container)
    found |= _secret_variables("spec.autoscalerOptions", dig(cr, "spec", "autoscalerOptions") or {})
    yield from (path for path, text in found.items() if is_secret("password", text))


def _secret_variables(path: str, container: Json) -> Json:
    return {
        f"{path}.env[{entry['name']}]": entry["value"]
        for entry in container.get("env", ())
        if "value" in entry and is_secret(entry.get("name", ""), entry["value"])
    }
