"""How a program ends when the engine stops it."""

import subprocess
import sys

import pytest

PROGRAM = """\
import signal
from pulumi_kuberay.component.engine import hush_shutdown

signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits it as ignored.
hush_shutdown()
"""


@pytest.mark.parametrize(
    ("ending", "reported"), [("signal.raise_signal(signal.SIGINT)", False), ("raise ValueError", True)]
)
def test_an_interrupt_fails_the_program_quietly_and_an_error_keeps_its_traceback(ending, reported):
    ended = subprocess.run([sys.executable, "-c", PROGRAM + ending], capture_output=True, text=True)
    assert ended.returncode
    assert ("Traceback" in ended.stderr) == reported
