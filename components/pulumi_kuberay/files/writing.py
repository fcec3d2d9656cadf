"""Short YAML that PyYAML, kubectl and Pulumi all read back to the same values."""

import re
from collections.abc import Iterable, Mapping

import yaml
from yaml.representer import SafeRepresenter

from ..spec.values import Respelt
from .scalars import KUBECTL, PULUMI

_CORE = "tag:yaml.org,2002:"
_LONGEST_FLOW = 72
_NEVER_FOLD = 2**30
# Readers disagree about blocks that start with white space, and about Unicode's other line breaks.
_UNFIT_FOR_BLOCK = re.compile(r"\A\s|\n\n\Z|[\x85\u2028\u2029\ufeff]")


def dump(document: object) -> str:
    return dump_all([document])


def dump_all(documents: Iterable[object]) -> str:
    """A YAML stream, with keys in the order given and no aliases."""
    return yaml.serialize_all(map(_node, documents), Dumper=_Dumper, allow_unicode=True, width=_NEVER_FOLD)


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        """Indent a list under its key, as Pulumi does when it edits a stack file."""
        super().increase_indent(flow, indentless=False)


def _node(value: object) -> yaml.Node:
    if isinstance(value, Mapping):
        pairs = [(_node(key), _node(item)) for key, item in value.items()]
        return yaml.MappingNode(f"{_CORE}map", pairs, flow_style=_fits([n for pair in pairs for n in pair]))
    if isinstance(value, list | tuple):
        items = [_node(item) for item in value]
        return yaml.SequenceNode(f"{_CORE}seq", items, flow_style=_fits(items))
    if isinstance(value, str):
        return yaml.ScalarNode(f"{_CORE}str", str(value), style=_style(value))
    node: yaml.Node = SafeRepresenter().represent_data(int(value) if isinstance(value, Respelt) else value)
    return node


def _fits(children: list[yaml.Node]) -> bool:
    """Whether these make a leaf that is small enough for one line."""
    return (
        all(isinstance(child, yaml.ScalarNode) and "\n" not in child.value for child in children)
        and sum(len(child.value) + 2 for child in children) <= _LONGEST_FLOW
    )


def _style(text: str) -> str | None:
    if re.search("[\n\x85\u2028\u2029]", text):
        return '"' if _UNFIT_FOR_BLOCK.search(text) else "|"
    stays_text = all(type(dialect.resolve(str(text))) is str for dialect in (PULUMI, KUBECTL))
    return None if stays_text else '"'
