"""The `status` command."""

import json
import os
import re
import sys
from argparse import Namespace

from ..sensitive import redact, redact_all
from ..text import escaped
from .messages import fitted

_CLEAR_SCREEN = "\x1b[H\x1b[2J"
_RED, _GREEN, _YELLOW, _PLAIN = (f"\x1b[{code}m" for code in (31, 32, 33, 0))
_COLOURS = {
    **dict.fromkeys(("ready", "running", "succeeded"), _GREEN),
    **dict.fromkeys(("pending", "updating", "stale", "orphaned", "stopping", "queued", "suspended"), _YELLOW),
    **dict.fromkeys(("edited", "failed"), _RED),
}
# A line's state follows the name in a headline, and starts the last column of a row.
_STATE = re.compile(rf"^(\S+(?: \S+)?: |.*?\S  +(?:\d+ )?)({'|'.join(_COLOURS)})\b", re.MULTILINE)


def show_status(args: Namespace) -> int:
    """Print a live cluster, job or service, with the state of each group and slice."""
    from ..kinds.status import WorkloadStatus, inspect  # Late, so that no offline command loads the client.

    name, namespace = args.cluster
    inspector = inspect(name, namespace, args.kubeconfig, args.context, args.kind)
    if args.watch:
        clear = _CLEAR_SCREEN if sys.stdout.isatty() else ""
        for each in inspector.statuses(work=args.work):
            print(
                json.dumps(redact_all(each.to_json())) if args.json else f"{clear}{_text(each)}\n", flush=True
            )
        return 0
    status = inspector.status(work=args.work)
    print(json.dumps(redact_all(status.to_json()), indent=2) if args.json else _text(status))
    clusters = status.clusters if isinstance(status, WorkloadStatus) else [status]
    is_unreadable = any(each.work and each.work.unreadable is not None for each in clusters)
    return 1 if is_unreadable or (args.check and status.state not in ("ready", "running", "succeeded")) else 0


def _text(status: object) -> str:
    """A status quotes the kubelet, the operator and Ray, which may quote the user's values."""
    return _coloured(fitted("\n".join(map(escaped, redact(str(status)).split("\n"))), sys.stdout))


def _coloured(text: str) -> str:
    if not sys.stdout.isatty() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return text
    return _STATE.sub(lambda match: f"{match[1]}{_COLOURS[match[2]]}{match[2]}{_PLAIN}", text)
