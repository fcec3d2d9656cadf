"""The keys that take a piece of Kubernetes: as in a manifest, or as pulumi-kubernetes's Args class or dict.

`manifest.fields` checks each piece against the declared version's CRD.
"""

import sys
from collections.abc import Mapping
from typing import Annotated, Any, get_args

from pydantic import BeforeValidator

from .base import camel_case
from .values import InPython, KubeObject

FREE_MAPS = frozenset(
    {"annotations", "labels", "limits", "matchLabels", "nodeSelector", "options", "overhead", "requests"}
    | {"userAnnotations", "volumeAttributes"}
)
"""The fields of a pod template whose keys are the user's own, and so stay as they are written."""

_IRREGULAR = {
    "dataset_uuid": "datasetUUID",
    "disk_uri": "diskURI",
    "downward_api": "downwardAPI",
    "exec_": "exec",
    "host_ip": "hostIP",
    "host_ipc": "hostIPC",
    "host_pid": "hostPID",
    "pd_id": "pdID",
    "scale_io": "scaleIO",
    "set_hostname_as_fqdn": "setHostnameAsFQDN",
    "storage_policy_id": "storagePolicyID",
    "target_wwns": "targetWWNs",
    "volume_id": "volumeID",
}


def as_in_manifest(value: Any) -> Any:
    """The value with mappings for its Args objects, and with Kubernetes' names for their Python ones."""
    # Whoever holds an Args object has imported Pulumi already; the offline commands never do.
    types = sys.modules.get("pulumi._types")
    if types is not None and types.is_input_type(type(value)):
        value = types.input_type_to_dict(value)
    if isinstance(value, list | tuple):
        return [as_in_manifest(item) for item in value]
    if not isinstance(value, Mapping):
        return value
    fields = {}
    for key, inner in value.items():
        name = _IRREGULAR.get(key) or camel_case(key) if isinstance(key, str) else key
        # A field in both spellings keeps the Python one, which is then refused as unknown.
        fields[key if name in value else name] = inner if name in FREE_MAPS else as_in_manifest(inner)
    return fields


_READ = BeforeValidator(as_in_manifest)


def holds_piece(annotation: object) -> bool:
    """Whether a field's annotation is one of the types below or a list of one."""
    return annotation is _READ or any(map(holds_piece, get_args(annotation)))


def _args(name: str) -> InPython:
    return InPython(f"core.{name}Args | core.{name}ArgsDict")


Affinity = Annotated[KubeObject, _READ, _args("Affinity")]
Container = Annotated[KubeObject, _READ, _args("Container")]
ContainerPort = Annotated[KubeObject, _READ, _args("ContainerPort")]
EnvFromSource = Annotated[KubeObject, _READ, _args("EnvFromSource")]
EnvVarSource = Annotated[KubeObject, _READ, _args("EnvVarSource")]
HostAlias = Annotated[KubeObject, _READ, _args("HostAlias")]
Lifecycle = Annotated[KubeObject, _READ, _args("Lifecycle")]
PodDNSConfig = Annotated[KubeObject, _READ, _args("PodDNSConfig")]
PodResourceClaim = Annotated[KubeObject, _READ, _args("PodResourceClaim")]
PodSecurityContext = Annotated[KubeObject, _READ, _args("PodSecurityContext")]
# It is a patch, so the class that requires no field suits it too.
PodTemplateSpec = Annotated[KubeObject, _READ, _args("PodTemplateSpec"), _args("PodTemplateSpecPatch")]
PodSchedulingGate = Annotated[KubeObject, _READ, _args("PodSchedulingGate")]
Probe = Annotated[KubeObject, _READ, _args("Probe")]
SecurityContext = Annotated[KubeObject, _READ, _args("SecurityContext")]
ServicePort = Annotated[KubeObject, _READ, _args("ServicePort")]
Toleration = Annotated[KubeObject, _READ, _args("Toleration")]
TopologySpreadConstraint = Annotated[KubeObject, _READ, _args("TopologySpreadConstraint")]
Volume = Annotated[KubeObject, _READ, _args("Volume")]
VolumeMount = Annotated[KubeObject, _READ, _args("VolumeMount")]
