"""The fix for a key that a model does not have."""

from collections.abc import Collection, Mapping

from ..faults import suggest_key

REFERENCE = "docs/reference/configuration.md"
# Words from Kubernetes, Ray and Helm, with the key that does their job here.
_OTHER_WORDS = {
    "accelerator": ("gpu", "gpus", "num_gpus", "gpu_type", "tpu", "tpus", "accelerator_type", "topology"),
    "cpu": ("num_cpus", "cores"),
    "memory": ("ram",),
    "name": ("group_name", "cluster_name"),
    "replicas": ("count", "num_workers"),
    "min_replicas": ("min_workers",),
    "max_replicas": ("max_workers",),
    "head": ("head_group_spec", "head_group"),
    "autoscaler": ("enable_in_tree_autoscaling", "autoscaling"),
    "fault_tolerance": ("gcs_fault_tolerance_options",),
    "pod_labels": ("labels",),
    "pod_annotations": ("annotations",),
    "env": ("container_env", "env_vars", "environment"),
    "capacity": ("spot",),
}
_EXAMPLES = {"accelerator": "{kind: nvidia, model: L4, count: 1}"}
_SIZES = ("resources", "limits", "requests")
# Each model whose keys get written in the wrong place, and where they belong.
PLACES = {
    "ClusterSpec": "on the cluster",
    "Head": "under head",
    "WorkerGroup": "on a worker group",
    "Autoscaler": "under autoscaler",
    "FaultTolerance": "under fault_tolerance",
    "Update": "under update",
    "Wait": "under wait",
}


def hint(key: str, valid: Collection[str], elsewhere: Mapping[str, Collection[str]]) -> str:
    """`valid` has the model's own keys, and `elsewhere` those of each model in `PLACES`."""

    def places_of(name: str) -> str:
        return " or ".join(place for model, place in PLACES.items() if name in elsewhere.get(model, ()))

    meant = next((own for own, others in _OTHER_WORDS.items() if key in others), None)
    if meant in valid:
        return f"use {meant}, as in {_EXAMPLES[meant]}" if meant in _EXAMPLES else f"did you mean {meant}?"
    if key in _SIZES and "cpu" in valid:
        return "use cpu and memory, each with one value or {request, limit}"
    if places := places_of(key):
        return f"it belongs {places}"
    if meant and (places := places_of(meant)):
        return f"use {meant} {places}"
    return suggest_key(key, valid, REFERENCE)
