"""The pod that submits a job under `K8sJobMode`. KubeRay's own takes nothing from the head but its image."""

from collections.abc import Iterator

from ...faults import NO_VALUE, Fault
from ...manifest import keys
from ...manifest.additions import restrictions
from ...manifest.env import env_list, order_warnings
from ...manifest.fields import FieldCheck, type_at
from ...manifest.merge import merge
from ...manifest.pod_values import TEMPLATE, combine, read_values
from ...manifest.pods import resources
from ...manifest.raycluster import head_of
from ...objects import UNKNOWN, Json, Object, dig, present
from ...spec import ClusterSpec, Size
from .spec import Submitter

# What lets the head start: where it may run, how it gets its image, and what admission asks of it.
_FROM_THE_HEAD = (
    *("image_pull_policy", "image_pull_secrets", "service_account"),
    *("pod_security_context", "priority_class", "tolerations"),
)
_NEEDED_TO_START = ("image_pull_secrets", "pod_security_context", "tolerations")
# KubeRay's own, which it gives only to a pod without a template.
_CPU, _MEMORY = {"request": "500m", "limit": "1"}, {"request": "200Mi", "limit": "1Gi"}


def submitter_template(
    own: Submitter | None, cluster: ClusterSpec | None, cluster_spec: Json | None, check: FieldCheck
) -> Json | None:
    """None where KubeRay's own pod will do. `cluster_spec` is the rendered `cluster`."""
    head = head_of({"spec": cluster_spec})
    has_defaults = cluster is not None and cluster.defaults
    inherited: Json = {}
    if cluster and has_defaults:
        heads = keys.to_keys(keys.POD, head.pod) | keys.to_keys(keys.CONTAINER, head.container)
        heads["image_pull_secrets"] = [each.get("name") for each in heads.get("image_pull_secrets", ())]
        inherited = present(
            **{key: heads.get(key) for key in _FROM_THE_HEAD},
            security_context=restrictions(heads.get("security_context", {})),
            # The rendered selector may also ask for the head's chips.
            node_selector={**cluster.node_selector, **cluster.head.node_selector},
        )
    if not inherited and not (own and own.model_fields_set - {"backoff_limit"}):
        return None

    own = own or Submitter()
    values = combine(inherited, read_values(own, "submitter.", check))
    check.faults += order_warnings(own.env_order, own.env, "submitter.env_order")
    sizes = (
        (own.cpu or Size(**_CPU), own.memory or Size(**_MEMORY)) if has_defaults else (own.cpu, own.memory)
    )
    values = {"image": head.container.get("image"), "restart_policy": "Never"} | values
    values |= {"env": env_list(values.get("env", {}), own.env_order), "resources": resources(*sizes, {})}
    values |= {
        "sidecars": [keys.to_fields(keys.CONTAINER, values), *values.get("sidecars", ())],
        "image_pull_secrets": [
            {"name": name} for name in dict.fromkeys(values.get("image_pull_secrets", ()))
        ],
    }
    template = present(
        metadata=keys.to_fields(keys.POD_METADATA, values), spec=keys.to_fields(keys.POD, values)
    )
    patch = check.read(own.pod_template, type_at(*TEMPLATE), "submitter.pod_template", patch=True)
    patched: Json = merge(template, patch)
    return patched


def not_inherited(selected: Object, job: Object) -> list[str]:
    """The keys that let the head of an `on_cluster` start, and that the job's submitter lacks."""
    template = dig(job, "spec", "submitterPodTemplate", "spec") or {}
    heads, own = (keys.to_keys(keys.POD, pod) for pod in (head_of(selected).pod, template))
    return [key for key in _NEEDED_TO_START if heads.get(key) and not own.get(key)]


def pod_faults(pod: Json | None, *, is_typed: bool) -> Iterator[Fault]:
    """KubeRay makes a Job of the template as it is, and only once the cluster is up."""
    raw, problem = "raw_spec.submitterPodTemplate.spec", "so Kubernetes would refuse the submitter's Job"
    if dig(pod, "restartPolicy") not in ("Never", "OnFailure", UNKNOWN):
        path = "submitter.restart_policy" if is_typed else f"{raw}.restartPolicy"
        yield Fault(path, NO_VALUE, f"is not Never or OnFailure, {problem}", "write Never")
    volumes = {volume.get("name") for volume in dig(pod, "volumes") or ()}
    for place, container in enumerate(dig(pod, "containers") or ()):
        path = f"{'submitter.sidecars' if is_typed else f'{raw}.containers'}[{container.get('name')}]"
        path = "submitter" if is_typed and place == 0 else path
        if not container.get("image"):
            yield Fault(f"{path}.image", NO_VALUE, f"is missing, {problem}", "give the head's image")
        for name in (
            m.get("name") for m in container.get("volumeMounts", ()) if m.get("name") not in volumes
        ):
            yield Fault(path, name, f"is mounted and is no volume of the pod, {problem}", "add the volume")
