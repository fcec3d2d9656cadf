"""`ClusterSpec`: the whole of what a user declares."""

import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self, Unpack

from pydantic import Field, ModelWrapValidatorHandler, ValidationInfo, field_validator, model_validator

from ..accelerators import Hardware, Platform
from ..faults import NO_VALUE, SpecError, program_error
from ..versions import Version, image_versions, parse_version
from . import rules
from .base import refuse, refuse_all
from .collect_errors import ErrorCollector
from .groups import HEAD, Head, PodDefaults, RayPod, WorkerGroup
from .layers import for_validation, merge_layer
from .options import (
    Auth,
    AuthSetting,
    Autoscaler,
    AutoscalerSetting,
    FaultTolerance,
    KubeRay,
    Queue,
    QueueSetting,
    WaitSetting,
)
from .update import Update
from .values import Annotations, InPython, KubeObject, Labels, LateNamespace, Text, VersionText

if TYPE_CHECKING:
    from .. import keywords

_BY_NAME = InPython("Mapping[str, WorkerGroup | WorkerGroupKeys | Mapping[str, Any]]")


class ClusterSpec(PodDefaults):
    """A RayCluster, its companions, and how it is updated."""

    never_blank = ("worker_groups", "workers", "fault_tolerance", "queue")

    name: Text | None = Field(
        default=None, description="The RayCluster's name. Default: the Pulumi resource's."
    )
    namespace: LateNamespace | None = Field(
        default=None, description="Its namespace. Default: the provider's."
    )
    create_namespace: bool = Field(default=False, description="Make the namespace. `destroy` leaves it.")
    ray_version: VersionText | None = Field(
        default=None,
        description="Ray's version, from which images derive. Default: the one in the head image's tag.",
    )
    python_version: VersionText | None = Field(
        default=None,
        description="Python's version in derived images, 3.9 to 3.14. Default: that of Ray's plain tag.",
    )
    platform: Platform | None = Field(
        default=None, description="Whose node labels to use. Required with accelerators."
    )
    kuberay: KubeRay = Field(default_factory=KubeRay, description="The operator that this is written for.")
    labels: Labels = Field(default={}, description="Labels of the RayCluster. They do not reach the pods.")
    annotations: Annotations = Field(default={}, description="Annotations of the RayCluster.")
    head: Head = Field(default_factory=Head, description="The head.")
    worker_groups: Annotated[Sequence[WorkerGroup], _BY_NAME] | None = Field(
        default=None, description="The groups: a list, or a mapping by name."
    )
    workers: WorkerGroup | None = Field(default=None, description="Shorthand for a list of one group.")
    autoscaler: AutoscalerSetting = Field(
        default=False, description="`true`, `false`, or the autoscaler's options."
    )
    auth: AuthSetting | None = Field(
        default=None, description="`token` (default), `disabled`, or `{mode, secret_name}`."
    )
    fault_tolerance: FaultTolerance | None = Field(
        default=None, description="GCS fault tolerance, through Redis."
    )
    queue: QueueSetting | None = Field(
        default=None, description="Kueue's LocalQueue: a name, or a mapping with `name`."
    )
    suspend: bool | None = Field(default=None, description="Stop every pod and keep the RayCluster.")
    update: Update = Field(default_factory=Update, description="How changes reach running pods.")
    wait: WaitSetting = Field(
        default=True, description="`{timeout_seconds}`, or `false` to skip the last wait."
    )
    adopt: bool = Field(default=False, description="Take over an existing RayCluster of this name.")
    adopt_from: Text | None = Field(
        default=None,
        description="The same, from a former owner whose state cannot be read. A refusal names it.",
    )
    defaults: bool = Field(
        default=True, description="`false` renders only what is written here, as `import` needs."
    )
    raw_spec: KubeObject = Field(
        default={},
        description="Escape hatch: merged last over the RayCluster's `spec`, groups by `groupName`.",
    )

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.ClusterSpecKeys]) -> None: ...

    @classmethod
    def _own_path(cls, data: Mapping[str, Any]) -> str:
        return ""

    @field_validator("ray_version")
    @classmethod
    def _fits_a_tag(cls, version: str | None) -> str | None:
        if version is not None and not re.fullmatch(r"\d+\.\d+\.\d+[\w.-]*|nightly[\w.-]*", version):
            refuse(version, "is not a version of Ray", 'write all three parts, as in "2.61.0"')
        if version and (suffix := re.search(r"-(py3\d+|[cgt]pu|cu\d+|aarch64)\b", version)):
            fix = f'write "{version[: suffix.start()]}"; python_version and the accelerator choose the rest'
            refuse(version, "is an image's tag, not a version", fix)
        return version

    @field_validator("python_version")
    @classmethod
    def _has_images(cls, version: str | None) -> str | None:
        if version is not None and not re.fullmatch(r"3\.(9|1[0-4])", version):
            refuse(version, "is not a Python that Ray publishes images for", 'write "3.9" to "3.14"')
        return version

    @field_validator("worker_groups")
    @classmethod
    def _not_empty(cls, groups: Sequence[WorkerGroup] | None) -> Sequence[WorkerGroup] | None:
        if groups is not None and not groups:
            refuse(NO_VALUE, "is empty", "add a group, or remove the key for a head-only cluster")
        return groups

    @model_validator(mode="wrap")
    @classmethod
    def _all_faults_at_once(
        cls, data: Any, handler: ModelWrapValidatorHandler[Self], info: ValidationInfo
    ) -> Self:
        if not isinstance(data, Mapping):
            return handler(data)
        written = data
        try:
            data = for_validation(written)
        except SpecError as error:
            refuse_all(cls.model_construct(), error.faults)
        # An outer collector cannot follow an error's location into a mapping that has become a list.
        if isinstance(info.context, ErrorCollector) and data is written:
            return handler(data)
        collector = ErrorCollector()
        # Inside __init__ the handler fills the instance under construction, so it runs just once.
        try:
            spec = handler(data)
        except ValueError:
            rest = collector.read(cls, data)
            refuse_all(cls.model_construct(), collector.errors(rules.check(rest) if rest else ()))
            raise
        refuse_all(spec, collector.errors(rules.check(spec)))
        return spec

    @classmethod
    def from_manifest(
        cls,
        manifest: Mapping[str, Any] | Sequence[Mapping[str, Any]] | str | Path,
        *,
        name: str | None = None,
    ) -> "ClusterSpec":
        """The spec that renders a RayCluster: a mapping, a list of objects, YAML text or a `Path`.

        `name` picks one of several. What could not be carried over is reported through `warnings.warn`.
        """
        # Imported here, because the importer builds on this module.
        from ..importer import import_cluster

        documents = _documents(manifest) if isinstance(manifest, str | Path) else manifest
        imported = import_cluster([documents] if isinstance(documents, Mapping) else documents, name=name)
        for note in imported.notes:
            warnings.warn(str(note), stacklevel=2)
        return imported.spec

    @classmethod
    def from_config(cls, key: str = "cluster", *, overrides: Mapping[str, Any] | None = None) -> Self:
        """The spec that `RayCluster.from_config` would deploy, for a program that needs it beforehand."""
        # Imported here, because only a Pulumi program has a stack config.
        from ..component.config import read_layers
        from ..files.layers import located

        try:
            merged = read_layers(key, overrides)
            with located(merged.locate):
                return cls(**merged.value)
        except SpecError as error:
            raise program_error(error.faults) from None

    def merged(self, overrides: Mapping[str, Any]) -> Self:
        """A new spec, with `overrides` as a layer over this one. They may hold Outputs."""
        try:
            return type(self)(**merge_layer(self, overrides))
        except SpecError as error:
            raise program_error(error.faults) from None

    @property
    def groups(self) -> Sequence[WorkerGroup]:
        """The worker groups, in whichever way they were written."""
        return self.worker_groups or ((self.workers,) if self.workers else ())

    @property
    def autoscaler_options(self) -> Autoscaler | None:
        """None unless an autoscaler runs."""
        if not self.autoscaler:
            return None
        return self.autoscaler if isinstance(self.autoscaler, Autoscaler) else Autoscaler()

    @property
    def auth_options(self) -> Auth | None:
        if self.auth is None:
            return Auth() if self.defaults else None
        return self.auth if isinstance(self.auth, Auth) else Auth.model_validate({"mode": self.auth})

    @property
    def queue_options(self) -> Queue | None:
        if self.queue is None or isinstance(self.queue, Queue):
            return self.queue
        return Queue.model_validate({"name": self.queue})

    @property
    def ray_release(self) -> Version | None:
        """Ray's version as declared, or else as the head's image names it."""
        image = self.image if self.head.image is None else self.head.image
        if self.ray_version is None and isinstance(image, str):
            return image_versions(image)[0]
        return parse_version(self.ray_version)

    def update_of(self, group: WorkerGroup) -> Update:
        """The cluster's `update`, with the group's own keys over it."""
        own = {key: value for key, value in group.update or () if value is not None}
        return self.update.model_copy(update=own) if own else self.update

    def defaults_of(self, pod: RayPod) -> bool:
        """Whether the head or a group gets derived values."""
        return self.defaults if pod.defaults is None else pod.defaults

    def path_of(self, pod: RayPod) -> str:
        if not isinstance(pod, WorkerGroup):
            return HEAD
        return f"worker_groups[{pod.name}]" if self.worker_groups else "workers"

    def hardware_of(self, pod: RayPod) -> Hardware | None:
        if pod.accelerator is None:
            return None
        return pod.accelerator.hardware(
            platform=self.platform or "generic",
            ray_version=self.ray_release,
            hosts=pod.num_of_hosts if isinstance(pod, WorkerGroup) else None,
            autoscaled=bool(self.autoscaler),
        )


def _documents(source: str | Path) -> list[object]:
    # Imported here, because only `from_manifest` needs them, and `files` builds on this package.
    from ..files import parse_documents, read_documents

    return read_documents(str(source.absolute())) if isinstance(source, Path) else parse_documents(source)
