"""A group's `node_pool` key."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Unpack

from pydantic import Field

from .base import Model
from .options import read_switch, shorthand
from .values import KubeObject, LateName

if TYPE_CHECKING:
    from .. import keywords


class NodePool(Model):
    """Nodes for one group alone. Their hardware, capacity type and limits follow from the group."""

    node_class: LateName | None = Field(
        default=None,
        description="The EC2NodeClass, which `eks-karpenter` requires. On `eks-auto` the NodeClass, "
        "by default `default`.",
    )
    raw_spec: KubeObject = Field(
        default={}, description="Escape hatch: merged last over the NodePool's or ComputeClass's `spec`."
    )

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.NodePoolKeys]) -> None: ...


if TYPE_CHECKING:
    NodePoolSetting = bool | NodePool | Mapping[str, Any]
else:
    NodePoolSetting = Annotated[Any, shorthand(NodePool, bool, read_switch)]
