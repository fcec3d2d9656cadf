"""The released code, taken from git, for tests that compare today's with it."""

import contextlib
import subprocess
import sys

import pytest

from tests.e2e.harness import CHECKOUT

COMMITS = ("c06af4f", "36e0344")
"""Oldest first. Jobs and services came with the second."""


def git(*argv):
    return subprocess.check_output(["git", *argv], cwd=CHECKOUT)


class Release:
    def __init__(self, commit, folder):
        try:
            archive = git("archive", commit, "components", "__main__.py")
        except subprocess.CalledProcessError:
            if git("rev-parse", "--is-shallow-repository").strip() == b"true":
                pytest.skip(f"this clone lacks {commit}; run `git fetch --unshallow`")
            raise
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        self.folder = folder

    @contextlib.contextmanager
    def running(self, stack):
        """Within this, the stack runs the released package and the program that was shipped with it."""
        env, program = stack.env, (stack.directory / "__main__.py").read_text()
        stack.env = env | {"PYTHONPATH": str(self.folder / "components")}
        stack.program((self.folder / "__main__.py").read_text())
        where = "import importlib.util as u; print(u.find_spec('pulumi_kuberay').origin)"
        assert stack.run(sys.executable, "-c", where).startswith(str(self.folder))
        try:
            yield
        finally:
            stack.env = env
            stack.program(program)
