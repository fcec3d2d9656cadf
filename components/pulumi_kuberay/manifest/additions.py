"""Fields that are derived for the head, and that no revision counts.

Each follows from something that a revision does count, so an edit reaches it with that. Leaving it out of the
hashes means that a head which runs without it gets it at its next restart, and that no job runs again for it.
The head's template lists them in an annotation, which tells them from the same fields written by a user.
"""

from ..objects import Json, Object, copied, dig, present
from .raycluster import head_of, is_autoscaled

ADDED = "pulumi-kuberay/added"
_AUTOSCALER, _PORT = "autoscaler-security-context", "port:"


def restrictions(security_context: Object) -> Json:
    """A container's security context for one that runs beside it, which needs none of its privileges."""
    kept = {key: value for key, value in security_context.items() if key not in ("privileged", "procMount")}
    if kept.get("allowPrivilegeEscalation"):
        del kept["allowPrivilegeEscalation"]
    return present(**kept | {"capabilities": present(drop=dig(kept, "capabilities", "drop"))})


def add_autoscaler_security_context(cr: Json) -> None:
    """KubeRay gives the autoscaler's container none, and Pod Security judges every container."""
    options = cr["spec"].get("autoscalerOptions") or {}
    inherited = restrictions(head_of(cr).container.get("securityContext") or {})
    # Under KubeRay's Recreate strategy any new field restarts every pod.
    is_recreated = dig(cr, "spec", "upgradeStrategy", "type") == "Recreate"
    if inherited and is_autoscaled(cr) and "securityContext" not in options and not is_recreated:
        cr["spec"]["autoscalerOptions"] = options | {"securityContext": inherited}
        _note(cr, _AUTOSCALER)


def add_head_port(cr: Json, name: str, number: int) -> None:
    container = head_of(cr).container
    container["ports"] = [*container.get("ports", ()), {"name": name, "containerPort": number}]
    _note(cr, _PORT + name)


def without_additions(cr: Object) -> Object:
    if ADDED not in head_of(cr).annotations:
        return cr
    bare: Json = {**cr, "spec": copied(cr["spec"])}
    head = head_of(bare)
    added = head.annotations.pop(ADDED).split(",")
    if _AUTOSCALER in added:
        bare["spec"].get("autoscalerOptions", {}).pop("securityContext", None)
    if ports := head.container.get("ports"):
        head.container["ports"] = [port for port in ports if f"{_PORT}{port.get('name')}" not in added]
    return bare


def _note(cr: Json, addition: str) -> None:
    metadata = head_of(cr).template.setdefault("metadata", {})
    annotations = metadata.get("annotations", {})
    metadata["annotations"] = annotations | {
        ADDED: ",".join(filter(None, [annotations.get(ADDED), addition]))
    }
