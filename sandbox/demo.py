"""`python -m sandbox.demo`: a job on real Ray, across a CPU group, a GPU group and a TPU slice."""

import re
import signal
import sys

from sandbox.__main__ import CHECKOUT, default_directory, exit_status
from sandbox.box import Sandbox
from sandbox.cache import say
from sandbox.deploy import deploy
from sandbox.errors import SandboxError
from sandbox.realray.jobs import Jobs

STACK_FILE = CHECKOUT / "examples/demo/Pulumi.demo.yaml"
JOB = CHECKOUT / "examples/demo/job.py"
_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def placements(jobs: Jobs) -> str:
    """Run the job, and return its table without the log of Ray's own around it."""
    log = jobs.run(JOB)
    if not (rows := re.findall(r"^(?:TASK|CPU|\d+ x) .*", log, re.MULTILINE)):
        raise SandboxError(f"The job printed no table.\n{log}")
    return "\n".join(rows)


def demo() -> None:
    box = Sandbox(default_directory() / "demo", real_ray=True)
    for ending in _ENDINGS:
        signal.signal(ending, signal.default_int_handler)
    try:
        say(f"deploying {STACK_FILE.relative_to(CHECKOUT)} on real Ray; its chips are only declared")
        outputs = deploy(box, CHECKOUT, STACK_FILE, disposable=True)
        jobs = Jobs(box, outputs)
        say(
            f"submitting {JOB.name} to {jobs.address}, with the token in Secret {outputs['auth_secret_name']}"
        )
        print(f"\n{placements(jobs)}\n", flush=True)
    finally:
        for ending in _ENDINGS:  # a second Ctrl-C must not leave half a sandbox running
            signal.signal(ending, signal.SIG_IGN)
        box.down()
        say(f"the demo's sandbox is down; its logs are in {box.state.logs}")


if __name__ == "__main__":
    sys.exit(exit_status(demo))
