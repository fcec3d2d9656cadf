"""`python -m sandbox`."""

import argparse
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from sandbox.box import Sandbox
from sandbox.cache import ensure, say
from sandbox.deploy import deploy, needs_karpenter, needs_real_ray, stack_file
from sandbox.errors import SandboxError
from sandbox.languages.programs import FOR_LANGUAGES
from sandbox.programs import KUBERAY_VERSIONS
from sandbox.state import Options, State

CHECKOUT = Path(__file__).resolve().parent.parent


def parser() -> argparse.ArgumentParser:
    # An option that is not given stays out of the result, so that a sandbox keeps the value it has.
    place = argparse.ArgumentParser(add_help=False, argument_default=argparse.SUPPRESS)
    place.add_argument("--dir", type=Path, help="the sandbox's folder (default: $SANDBOX_DIR, or .sandbox)")
    options = argparse.ArgumentParser(add_help=False, argument_default=argparse.SUPPRESS)
    options.add_argument("--kuberay", choices=KUBERAY_VERSIONS, help=f"default: {Options.kuberay}")
    options.add_argument("--multi-host-indexing", choices=("on", "off"), help="default: that version's")
    options.add_argument("--kueue", action="store_true", help="run Kueue's controller and webhook")
    options.add_argument("--karpenter", action="store_true", help="run Karpenter, with its kwok provider")
    options.add_argument("--real-ray", action="store_true", help="run pods as real processes")
    options.add_argument("--jobs-and-services", action="store_true", help="accept RayJob and RayService")
    options.add_argument("--audit", action="store_true", help="log every API request to logs/audit.log")

    root = argparse.ArgumentParser(
        prog="python -m sandbox", description="A local control plane with KubeRay.", parents=[place]
    )
    add = root.add_subparsers(dest="command", required=True).add_parser
    add("up", parents=[place, options], help="build what is missing, and start")
    add("down", parents=[place], help="stop, and remove the cluster and its stacks")
    add("env", parents=[place], help="print the exports that point pulumi and kubectl at the sandbox")
    add("build", parents=[options], help="only build").add_argument(
        "--languages", action="store_true", help="also what runs YAML, TypeScript and Go programs"
    )
    add("exec", parents=[place], help="run a command against the sandbox").add_argument("argv", nargs="+")
    add("deploy", parents=[place, options], help="start, and `pulumi up` a stack").add_argument("stack")
    return root


def chosen_options(args: argparse.Namespace) -> dict[str, Any]:
    chosen = {field.name: getattr(args, field.name) for field in fields(Options) if field.name in args}
    if "multi_host_indexing" in chosen:
        chosen["multi_host_indexing"] = chosen["multi_host_indexing"] == "on"
    return chosen


def default_directory() -> Path:
    return Path(os.environ.get("SANDBOX_DIR") or CHECKOUT / ".sandbox")


def run(args: argparse.Namespace) -> None:
    directory = getattr(args, "dir", None) or default_directory()
    state = State(directory)
    needs_one = args.command in ("env", "exec")
    saved = asdict(state.load().options) if needs_one or (state.exists() and args.command != "build") else {}
    if args.command == "deploy" and needs_real_ray(stack_file(CHECKOUT, args.stack)):
        args.real_ray = True
    if args.command == "deploy" and needs_karpenter(stack_file(CHECKOUT, args.stack)):
        args.karpenter = True
    box = Sandbox(directory, **saved | chosen_options(args))
    match args.command:
        case "build":
            box.build()
            ensure(FOR_LANGUAGES if args.languages else ())
        case "up":
            started = time.monotonic()
            box.up()
            say(f"up in {time.monotonic() - started:.1f} s, in {state.directory}")
        case "down":
            box.down()
        case "env":
            for name, value in box.env.items():
                print(f"export {name}={shlex.quote(value)}")
        case "exec":
            argv = box.command(args.argv)
            try:
                os.execvpe(argv[0], argv, os.environ | box.env)
            except OSError as error:
                raise SandboxError(f"Cannot run {argv[0]}: {error.strerror}.") from error
        case "deploy":
            deploy(box, CHECKOUT, stack_file(CHECKOUT, args.stack))


def exit_status(command: Callable[[], None]) -> int:
    try:
        command()
    except (SandboxError, OSError) as error:
        say(str(error))
        return 1
    except subprocess.CalledProcessError:
        return 1  # the command has said why
    except KeyboardInterrupt:
        return 130
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    return exit_status(lambda: run(parser().parse_args(argv)))


if __name__ == "__main__":
    sys.exit(main())
