"""Finds what Ray would refuse in a document, and what it would drop without a word."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, TypeVar

from pydantic import ValidationError

from ...faults import NO_VALUE, Fault, nearest
from ...spec.base import fault_of, snake_case
from ...versions import Version
from .document import RayModel, is_known
from .runtime_env import RuntimeEnv

M = TypeVar("M", bound=RayModel)

RAY = (2, 61)
"""The release whose schemas the models follow."""
_MOST_UNKNOWN_KEYS = 20


def check_document(
    model: type[M], document: Mapping[str, Any], ray: Version | None, *, uploads: bool = False
) -> tuple[M | None, list[Fault]]:
    """The document as a model, if it is one, and its faults. `uploads` says that a client submits it."""
    try:
        root = model.model_validate(document)
    except ValidationError as error:
        return None, [fault_of(detail, document) for detail in error.errors()]
    faults: list[Fault] = []
    for path, part in walk(root):
        found = [*_unknown_keys(part), *part.doubts()]
        if not is_described(ray):
            found = [fault.as_warning() for fault in found]
        if isinstance(part, RuntimeEnv) and not uploads:
            found += part.local_paths()
        faults += (fault.under(path) for fault in found)
    return root, faults


def is_described(ray: Version | None) -> bool:
    """Whether the models describe this Ray. One of unknown version is taken to be theirs."""
    return ray is None or ray[:2] == RAY


def walk(value: object, path: str = "") -> Iterator[tuple[str, RayModel]]:
    """Each model at any depth, with its path."""
    if isinstance(value, RayModel):
        yield path, value
        for name, inner in value.parts().items():
            yield from walk(inner, f"{path}.{name}".lstrip("."))
    elif isinstance(value, list | tuple):
        for place, inner in enumerate(value):
            own = getattr(inner, "name", None) if isinstance(inner, RayModel) else None
            yield from walk(inner, f"{path}[{own if is_known(own, str) and own else place}]")


def _unknown_keys(part: RayModel) -> Iterator[Fault]:
    verb = "refuses" if part.is_closed else "ignores"
    problem = f"is a key that Ray {RAY[0]}.{RAY[1]} {verb}"
    is_warning = not part.is_closed
    # A runtime env has some keys of Ray's own that start with an underscore.
    names = [name for name in part.model_extra or () if part.is_closed or not name.startswith("_")]
    for name in islice(names, _MOST_UNKNOWN_KEYS):
        yield Fault(name, NO_VALUE, problem, _hint(name, type(part)), is_warning)
    if len(names) > _MOST_UNKNOWN_KEYS:
        more = f"has {len(names) - _MOST_UNKNOWN_KEYS} more keys that Ray {verb}"
        yield Fault("", NO_VALUE, more, "remove them", is_warning)


def _hint(written: str, model: type[RayModel]) -> str:
    name = snake_case(written).replace("-", "_")
    if name in model.model_fields or name in model.other_words:
        return f"did you mean {model.other_words.get(name, name)}?"
    places = [other.place for other in _models(RayModel) if other.place and name in other.model_fields]
    if places:
        return f"it belongs {' or '.join(list(dict.fromkeys(places))[:2])}"
    if meant := nearest(name, model.model_fields):
        return f"did you mean {meant}?"
    return "remove it, unless your Ray or a plugin knows it"


def _models(base: type[RayModel]) -> Iterator[type[RayModel]]:
    for model in base.__subclasses__():
        yield model
        yield from _models(model)
