"""Gets an entrypoint whole past a submitter, which would run all but its first command itself.

Under `K8sJobMode` and `SidecarMode` KubeRay pastes the entrypoint into a bash line. `ray job submit` then
joins the words that bash has left, and a second shell runs the result on the head.
"""

import base64
import contextlib
import re

from ...objects import UNKNOWN

PASTED_MODES = ("K8sJobMode", "SidecarMode")

_WORD = r"[\w@%+=:,./-]+"
# Ray quotes a word again only if it has a space, and then in double quotes, within which $ ` \ still act.
_QUOTED = r"""(?:'(?=[^']* )[^'$`\\]*'|"(?=[^"]* )[^"$`\\]*")"""
_SURVIVES = re.compile(rf"{_WORD}(?:[ \t]+(?:{_WORD}|{_QUOTED}))*")
_BEFORE, _AFTER = "bash -c 'bash <(echo ", " | base64 -d)'"


def survives_pasting(entrypoint: str) -> bool:
    return bool(_SURVIVES.fullmatch(entrypoint.strip()))


def for_pasting(entrypoint: str) -> str:
    if UNKNOWN in entrypoint or survives_pasting(entrypoint):
        return entrypoint
    encoded = base64.b64encode(entrypoint.encode()).decode()
    return f"{_BEFORE}{encoded}{_AFTER}"


def as_written(entrypoint: str) -> str:
    """Undoes `for_pasting`."""
    if entrypoint.startswith(_BEFORE) and entrypoint.endswith(_AFTER):
        with contextlib.suppress(ValueError):
            return base64.b64decode(entrypoint[len(_BEFORE) : -len(_AFTER)], validate=True).decode()
    return entrypoint


def is_expanded(text: str) -> bool:
    """Whether the submitter's shell changes a runtime env, which KubeRay pastes within double quotes."""
    return "$" in text or "`" in text
