"""The `pulumi-kuberay` command. Exit status: 0 fine, 1 bad input or a refused change, 2 wrong usage."""

import argparse
import io
import os
import sys
from collections.abc import Callable, Sequence

from ..faults import KubeRayError
from ..files.workloads import KEYS
from ..names import dns_label_problem, object_name_problem
from . import commands
from .connect import connect, split_command
from .diff import diff
from .logs import show_logs
from .messages import report
from .status import show_status

_FILE = "a stack file or the bare cluster mapping, YAML or JSON; - is standard input"


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    own, command = split_command(sys.argv[1:] if argv is None else argv)
    args = parser.parse_args(own, argparse.Namespace(command=command))
    if getattr(args, "old", None) == "-" == getattr(args, "new", None):
        parser.error("only one of OLD and NEW can be standard input")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # YAML and JSON are UTF-8, whatever the locale.
    try:
        status: int = args.run(args)
        sys.stdout.flush()
    except KubeRayError as error:
        report(error)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader, `head` perhaps, has had enough. Python would flush once more on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    return status


class _Version(argparse.Action):
    """Unlike argparse's own, it looks the version up only when asked."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(parser.prog, version("pulumi-kuberay"))
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pulumi-kuberay", description="Check, plan and inspect KubeRay clusters."
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version and exit")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        name: str,
        run: Callable[[argparse.Namespace], int],
        *,
        key: bool = False,
        live: bool = False,
        kind: str | None = None,
    ) -> argparse.ArgumentParser:
        sub = subparsers.add_parser(name, help=run.__doc__, description=run.__doc__)
        sub.set_defaults(run=run, kind=kind)
        if key:
            sub.add_argument(
                "--key", help="the config key to read (default: each of cluster, job and service that is set)"
            )
        if live and not kind:
            sub.add_argument("--kind", choices=KEYS, help="which, if objects of several kinds share the name")
        if live:
            sub.add_argument("--kubeconfig", metavar="PATH", help="default: the one that kubectl would use")
            sub.add_argument("--context", metavar="NAME", help="default: the current one")
        return sub

    render = command("render", commands.render_file, key=True)
    render.add_argument("file", metavar="FILE", help=_FILE)
    render.add_argument("--resolved", action="store_true", help="print the config, with its layers merged")

    validate = command("validate", commands.validate, key=True)
    validate.add_argument("files", metavar="FILE", nargs="+", help=_FILE)
    validate.add_argument("--json", action="store_true", help="print the faults and warnings as JSON")

    differ = command("diff", diff, key=True)
    differ.add_argument("old", metavar="OLD", help=f"a checkout's folder, or {_FILE}")
    differ.add_argument("new", metavar="NEW")
    form = differ.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print JSON")
    form.add_argument("--markdown", action="store_true", help="print a comment for a pull request")

    importer = command("import", commands.import_manifest, live=True)
    source = importer.add_mutually_exclusive_group(required=True)
    source.add_argument("file", metavar="FILE", nargs="?", help="a manifest; - is standard input")
    source.add_argument("--live", metavar="NAMESPACE/NAME", type=_reference, help="read it from the cluster")
    importer.add_argument("--name", help="which object, if the file has several")
    importer.add_argument(
        "--key",
        help="the config key to write (default: PROJECT:cluster, PROJECT:job or PROJECT:service)",
    )

    status = command("status", show_status, live=True)
    status.add_argument("cluster", metavar="NAMESPACE/NAME", type=_reference)
    status.add_argument(
        "--json", action="store_true", help="print JSON; with --watch, one line for each change"
    )
    status.add_argument("--work", action="store_true", help="ask Ray which slices are busy, and with what")
    mode = status.add_mutually_exclusive_group()
    mode.add_argument("--watch", action="store_true", help="print it again whenever it changes")
    mode.add_argument(
        "--check", action="store_true", help="exit with 1 unless it is ready, running or has succeeded"
    )

    connector = command("connect", connect, live=True)
    connector.usage = "%(prog)s [options] [NAMESPACE/NAME] [-- COMMAND...]"
    which = connector.add_mutually_exclusive_group()
    which.add_argument(
        "cluster", metavar="NAMESPACE/NAME", type=_reference, nargs="?", help="default: the stack's cluster"
    )
    which.add_argument("--stack", "-s", metavar="NAME", help="default: the selected one")
    connector.add_argument("--port", type=int, default=0, help="the local port (default: any free one)")

    logs = command("logs", show_logs, live=True, kind="job")
    job = logs.add_mutually_exclusive_group()
    job.add_argument(
        "cluster", metavar="NAMESPACE/NAME", type=_reference, nargs="?", help="default: the stack's job"
    )
    job.add_argument("--stack", "-s", metavar="NAME", help="default: the selected one")
    logs.add_argument("--follow", "-f", action="store_true", help="go on until the job ends")

    command("accelerators", commands.accelerators)
    command("schema", commands.schema)
    return parser


def _reference(text: str) -> tuple[str, str | None]:
    namespace, slash, name = text.rpartition("/")
    if object_name_problem(name) or (slash and dns_label_problem(namespace)):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAMESPACE/NAME")
    return name, namespace or None
