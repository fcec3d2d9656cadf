"""Validates and renders a config that the importer is still building."""

from collections.abc import Callable

from pydantic import ValidationError

from ..faults import SpecError
from ..manifest.cluster import assemble
from ..manifest.fields import FieldCheck
from ..manifest.slices import Slices
from ..objects import Json
from ..spec import ClusterSpec, KubeRay
from ..spec.collect_errors import ErrorCollector
from .merge_patch import looks_encrypted

UNNAMED = "ray"
# The models demand an image, which a config has only once its pods are added.
_SOME_IMAGE = {"image": "ray"}


def is_valid(config: Json) -> bool:
    try:
        ClusterSpec.model_validate(_SOME_IMAGE | config)
    except ValidationError:
        return False
    return not looks_encrypted(config)


def accepted(proposal: Json, accepts: Callable[[Json], bool]) -> Json:
    """As much of a proposal as is accepted, key by key, and within a mapping entry by entry."""
    if accepts(proposal):
        return proposal
    kept: Json = {}
    for key, value in proposal.items():

        def fits(part: object, key: str = key) -> bool:
            return accepts(kept | {key: part})

        part = accepted(value, fits) if isinstance(value, dict) else value
        if part != {} and fits(part):
            kept[key] = part
    return kept


def spec_of(config: Json) -> ClusterSpec:
    """The model of a config, without the rules across its fields."""
    collector = ErrorCollector()
    spec = collector.read(ClusterSpec, config)
    if (errors := collector.errors(())) or spec is None:
        raise SpecError(errors)
    return spec


def slices_of(spec: ClusterSpec) -> list[Slices]:
    return [Slices(spec, spec.name or UNNAMED, group, spec.hardware_of(group)) for group in spec.groups]


def render_draft(config: Json) -> Json:
    """The RayCluster of a config, without stamps, even if the operator would reject it."""
    spec = spec_of(config)
    return assemble(spec, spec.name or UNNAMED, slices_of(spec), FieldCheck(KubeRay().release))
