"""`python -m benchmarks [NAME...]` prints a Markdown table for each benchmark."""

import argparse
import contextlib
import io
import tempfile
from pathlib import Path

from benchmarks import core, create, edits, files, fit, package, preview, reads, work

BENCHMARKS = {
    "core": core,
    "files": files,
    "fit": fit,
    "preview": preview,
    "package": package,
    "create": create,
    "reads": reads,
    "edits": edits,
    "work": work,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(BENCHMARKS)}")
    names = parser.parse_args().names or list(BENCHMARKS)
    if unknown := set(names) - BENCHMARKS.keys():
        parser.error(f"there is no benchmark {', '.join(sorted(unknown))}")
    for name in names:
        print(f"\n{BENCHMARKS[name].__doc__}\n", flush=True)
        # The harness echoes every Pulumi run, and a failed one is in its exception too.
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
            header, *rows = BENCHMARKS[name].measure(Path(folder))
        for row in (header, ["---"] * len(header), *rows):
            print(f"| {' | '.join(row)} |", flush=True)


main()
