"""Recognises the files that people give in place of a stack file, and says what to do with each."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatch
from pathlib import Path

from ..spec.base import snake_case
from ..text import some
from .text import refuse
from .tree import Node

_IMPORT = "pulumi-kuberay import"
_RAY_KINDS = {"RayCluster", "RayJob", "RayService", "AppWrapper"}
# A mapping with one of these is ours, and its other keys are mistakes for validation to name.
_OUR_KEYS = {"ray_version", "worker_groups", "workers", "extends", "cluster", "on_cluster", "serve_config"}

CONVERT_HELM_VALUES = (
    f"run `helm get manifest RELEASE | {_IMPORT} -`, or, if it is not installed, "
    f"`helm template RELEASE kuberay/ray-cluster -f VALUES | {_IMPORT} -`"
)
_HELM_VALUES = "these are Helm values", CONVERT_HELM_VALUES
_STACK_FILE = "give a stack file, Pulumi.STACK.yaml"
# The first row of which the file has a key applies. A dot leads into a mapping.
_BY_KEYS: Mapping[tuple[str, ...], tuple[str, str]] = {
    ("featureGates", "watchNamespace", "singleNamespaceInstall", "leaderElectionEnabled"): (
        "these are Helm values of the KubeRay operator",
        "keep them with its Helm release, since a stack file declares clusters, jobs and services",
    ),
    (
        "image.repository",
        "image.tag",
        "worker",
        "additionalWorkerGroups",
        "common",
        "ray-cluster",
    ): _HELM_VALUES,
    ("nameOverride", "fullnameOverride", "head.enableInTreeAutoscaling", "head.containerEnv"): _HELM_VALUES,
    ("available_node_types", "head_node_type", "provider.type"): (
        "this is a file of Ray's cluster launcher (`ray up`)",
        "write its head node type as `head` and the others as `worker_groups`, with min_replicas and "
        "max_replicas for min_workers and max_workers, and move setup_commands into the image",
    ),
    ("compute_config", "image_uri", "head_node", "worker_nodes"): (
        "this is a config of Anyscale's",
        "write its nodes as a cluster's `head` and `worker_groups`, and its work as a `job` or a `service`",
    ),
    ("applications", "proxy_location", "http_options", "grpc_options"): (
        "this is a Serve config",
        "put it under a service's serve_config: `service: {serve_config: ..., cluster: ...}`",
    ),
    ("import_path", "deployments"): (
        "this is one application of a Serve config",
        "list it under a service's serve_config.applications",
    ),
    ("model_loading_config", "llm_configs"): (
        "this is a config of Ray Serve LLM",
        "list each model under args.llm_configs, in one of a service's serve_config.applications",
    ),
    ("pip", "uv", "conda", "working_dir", "py_modules", "py_executable", "env_vars"): (
        "this is a runtime env",
        "put it under a job's runtime_env, or under that of an application in a service's serve_config",
    ),
    ("channels", "dependencies"): ("this is a conda environment", "put it under a job's runtime_env.conda"),
    ("services",): ("this is a Compose file", _STACK_FILE),
    ("jobs",): ("this is a pipeline's workflow", _STACK_FILE),
}
_ONLY_IN_A_SPEC = ("headGroupSpec", "spec.headGroupSpec", "rayClusterSpec", "rayClusterConfig")
# These have no keys by which to tell them.
_BY_NAME = {
    ("*requirements*.txt", "requirements*.in", "constraints*.txt"): (
        "this is a requirements file",
        "list its packages under a job's runtime_env.pip, or install them in the image",
    ),
    ("*.py", "*.ts", "*.go"): (
        "this is a program",
        f"{_STACK_FILE}; `pulumi preview` checks what a program declares",
    ),
    ("Dockerfile*", "*.toml", "*.md", "*.sh"): ("this is no YAML or JSON file", _STACK_FILE),
}


def refuse_by_name(source: str) -> None:
    """For a file that turned out to hold no mapping."""
    for patterns, (problem, fix) in _BY_NAME.items():
        if any(fnmatch(Path(source).name, pattern) for pattern in patterns):
            refuse(None, f"{problem}, not a stack file", fix)


def refuse_manifests(documents: Sequence[Node], source: str) -> None:
    objects = [each.entries for each in documents if {"apiVersion", "kind"} <= each.entries.keys()]
    kinds = sorted({each["kind"].value for each in objects if isinstance(each["kind"].value, str)})
    if kinds == ["Config"]:
        refuse(None, "this is a kubeconfig, not a stack file", "set its path as kubernetes:kubeconfig")
    if kinds == ["Kustomization"]:
        refuse(None, "this is a kustomization, not a stack file", f"run `kubectl kustomize . | {_IMPORT} -`")
    if any(kind in _RAY_KINDS or kind.endswith("List") for kind in kinds):
        refuse(
            None, "this is a Kubernetes manifest, not a stack file", f"convert it with `{_IMPORT} {source}`"
        )
    if objects:
        problem = f"this is a Kubernetes manifest with no RayCluster, RayJob or RayService ({some(kinds, 5)})"
        refuse(None, problem, f"declare these in the Pulumi program, and {_STACK_FILE}")


def refuse_by_keys(root: Node) -> None:
    """For a mapping that has none of Pulumi's keys."""
    if any(_has(root, key) for key in _ONLY_IN_A_SPEC):
        fix = f"make it a manifest, with apiVersion, kind, metadata and spec, and convert it with `{_IMPORT}`"
        refuse(None, "this is a part of a Kubernetes manifest, not a stack file", fix)
    if {"apiVersion", "name", "version"} <= root.entries.keys():
        refuse(None, "this is a Helm chart, not a stack file", f"run `helm template RELEASE . | {_IMPORT} -`")
    if _OUR_KEYS & set(map(snake_case, root.entries)) or _has_plain_image(root):
        return
    for keys, (problem, fix) in _BY_KEYS.items():
        if any(_has(root, key) for key in keys):
            refuse(None, f"{problem}, not a stack file", fix)


def _has_plain_image(root: Node) -> bool:
    """A cluster needs no more than an image, and Helm's values have a mapping there."""
    return "image" in root.entries and not root.entries["image"].entries


def _has(root: Node, path: str) -> bool:
    first, _, second = path.partition(".")
    return first in root.entries and (not second or second in root.entries[first].entries)
