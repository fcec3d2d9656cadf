"""What the import of a RayJob and that of a RayService have in common."""

from ...faults import Fault
from ...importer.merge_patch import looks_encrypted
from ...importer.notes import note
from ...objects import Json
from .document import as_plain
from .render import from_text


def take_document(rest: Json, field: str, notes: list[Fault]) -> Json | None:
    """A field of YAML text as a mapping, if a stack file can hold that. Otherwise it stays in `rest`."""
    document = from_text(rest.get(field, ""))
    if document is None:  # Rendering says what is wrong with it.
        return None
    if looks_encrypted(document) or not _is_plain(document):
        notes.append(note(f"raw_spec.{field}", "stays text, as it is no plain mapping", "check its YAML"))
        return None
    rest.pop(field, None)
    return document


def _is_plain(document: Json) -> bool:
    try:
        return as_plain(document) == document
    except ValueError:
        return False
