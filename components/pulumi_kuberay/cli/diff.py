"""The `diff` command."""

import json
import os
import sys
from argparse import Namespace
from pathlib import Path

from ..faults import KubeRayError
from ..files.stack import read_stacks, stack_name
from ..plan import describe, markdown
from .checkouts import NOT_SEEN, compare_checkouts
from .comparison import compare, paired, rendered_kinds
from .loading import read_checked
from .messages import fitted, reading, say, warn


def diff(args: Namespace) -> int:
    """Print the plan between two stack files, or two checkouts. It fails if update.allow forbids it."""
    is_old_folder, is_new_folder = (Path(each).is_dir() and each != "" for each in (args.old, args.new))
    if is_old_folder != is_new_folder:
        folder, other = (args.old, args.new) if is_old_folder else (args.new, args.old)
        raise KubeRayError(f"{folder} is a folder and {other} is not; give two checkouts, or two stack files")
    if failures := (_diff_checkouts if is_old_folder else _diff_files)(args):
        raise KubeRayError("\nerror: ".join(failures))
    return 0


def _diff_checkouts(args: Namespace) -> list[str]:
    report = compare_checkouts(Path(args.old), Path(args.new), args.key)
    for stack in report.changed:
        warn(stack.comparison.warnings, stack.file)
    if args.json:
        print(json.dumps(report.to_json(), indent=2))
    else:
        print(report.markdown() if args.markdown else fitted(str(report), sys.stdout))
    return [f"{stack.file}: {failure}" for stack in report.changed for failure in stack.failures]


def _diff_files(args: Namespace) -> list[str]:
    is_new_stack = _is_absent_stack(args.old)
    with reading(args.old):
        olds = [] if is_new_stack else read_stacks(args.old, args.key)
    with reading(args.new):
        olds, news = paired(olds, read_checked(args.new, args.key))
    with reading(args.old):
        before = rendered_kinds(olds)
    with reading(args.new):
        comparison = compare(before, rendered_kinds(news), os.environ)
    if is_new_stack:
        warn(["there is no such file, so the stack is taken to be new"], args.old)
    warn(comparison.warnings, args.new)

    plans = comparison.plans
    if args.json:
        by_kind = {kind: plan.to_json() for kind, plan in plans.items()}
        print(json.dumps(by_kind if len(plans) > 1 else by_kind.popitem()[1], indent=2))
    elif args.markdown:
        print(
            *(markdown(plan, comparison.refusals_of(kind)) for kind, plan in plans.items()),
            NOT_SEEN,
            sep="\n",
        )
    else:
        print(fitted("\n".join(map(describe, plans.values())), sys.stdout))
    if not args.markdown:
        say(f"note: {NOT_SEEN}")
    return list(comparison.refusals.values())


def _is_absent_stack(source: str) -> bool:
    """A missing folder is a mistyped path, or a checkout that was never made."""
    path = Path(source)
    return bool(stack_name(source)) and path.parent.is_dir() and not path.exists()
