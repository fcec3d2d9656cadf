"""The `status` command."""

import json
import sys
from argparse import Namespace

from ..sensitive import redact, redact_all
from ..text import escaped

_CLEAR_SCREEN = "\x1b[H\x1b[2J"


def show_status(args: Namespace) -> int:
    """Print a live cluster, job or service, with its slices: ready, pending, stale or orphaned."""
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
    return "\n".join(map(escaped, redact(str(status)).split("\n")))
