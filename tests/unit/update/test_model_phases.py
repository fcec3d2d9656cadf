"""One plain case for each safeguard of the flow, in the simulated world. None hangs on a lucky seed."""

import random
from dataclasses import replace

import pytest

from pulumi_kuberay.kinds.registry import CLUSTER, JOB, SERVICE
from tests.support.engine import Stack
from tests.support.model.program import Program
from tests.support.model.run import Hazards, Run, Witness, simulate
from tests.support.model.world import World

every_kind = pytest.mark.parametrize("kind", [CLUSTER, JOB, SERVICE], ids=lambda kind: kind.key)


class Deployed(Witness):
    """An idle object with running pods. A job has ended, and has kept its cluster."""

    def __init__(self, kind):
        self.world, self.program = World(random.Random(0)), Program(kind, keeps_cluster=True, allow="all")
        self.server = self.world.servers["east"]
        self.stack = Stack(self.server)
        assert self.program.up(Run(self.stack, Hazards(), Witness())) == "green"
        self.object, self.pods = self.server.objects[kind.name, "blue"], self.world.staying()

    def error_of(self, hazards=None, **edit):
        run = Run(self.stack, hazards or Hazards(), self)
        assert replace(self.program, **edit).up(run) != "green"
        return run.error

    def start_work(self, *_):
        for pod in self.pods & self.world.staying():
            pod.busy_until = self.world.now + 1000

    def restore_from_a_backup(self):
        """The copy has all that the object had, but for its uid."""
        self.server.remove(self.object)
        self.object = self.server.create({key: self.object.cr[key] for key in ("kind", "metadata", "spec")})

    @property
    def stopped(self):
        return self.pods - self.world.staying()


@pytest.fixture(autouse=True)
def _simulated(monkeypatch):
    simulate(monkeypatch)


@every_kind
def test_the_guard_refuses_before_any_pod_stops(kind):
    deployed = Deployed(kind)
    assert "update.allow" in deployed.error_of(worker=1, allow="none")
    deployed.start_work()
    assert "update.when_busy" in deployed.error_of(name="green")
    assert not deployed.stopped


def test_the_guard_is_asked_again_for_each_slice_of_a_rollout():
    deployed = Deployed(CLUSTER)
    deployed.on_stop = deployed.start_work
    assert "update.when_busy" in deployed.error_of(worker=1)
    assert len(deployed.stopped) == 1


@every_kind
def test_the_second_decision_sees_work_that_began_after_the_plan(kind):
    deployed = Deployed(kind)
    deployed.time_passed = deployed.start_work
    assert "update.when_busy" in deployed.error_of(name="green")
    assert not deployed.stopped


@every_kind
def test_work_that_began_while_its_successor_started_keeps_an_object(kind):
    deployed = Deployed(kind)
    deployed.on_create = deployed.start_work
    assert "runs on: update.when_busy" in deployed.error_of(name="green", resource="new")
    assert not deployed.stopped


def test_a_service_that_was_written_since_its_last_green_update_is_waited_for():
    deployed = Deployed(SERVICE)
    green = next(each["input"] for urn, each in deployed.stack.state.items() if urn.endswith("-rollout"))
    written = green["generation"]
    green["generation"] -= 1  # As after an edit and its revert, if both were killed before they were green.
    assert deployed.program.up(Run(deployed.stack, Hazards(), Witness())) == "green"
    green = next(each["input"] for urn, each in deployed.stack.state.items() if urn.endswith("-rollout"))
    assert green["generation"] == written
    assert not deployed.stopped


@every_kind
def test_without_an_operator_nothing_is_replaced(kind):
    deployed = Deployed(kind)
    assert "no operator has answered" in deployed.error_of(Hazards(is_operator_down=True), name="green")
    assert not deployed.stopped


@every_kind
@pytest.mark.parametrize("edit", [{"label": 1}, {"name": "green"}], ids=["write", "delete"])
def test_the_proof_by_uid_spares_a_copy_of_the_object(kind, edit):
    deployed = Deployed(kind)
    deployed.restore_from_a_backup()
    copy = deployed.object.cr["metadata"]
    assert "has another of that name" in deployed.error_of(**edit)
    now = deployed.server.find(kind.name, "ml/blue")["metadata"]
    assert (now["uid"], now["labels"]) == (copy["uid"], copy["labels"])


@every_kind
def test_the_proof_by_uid_is_repeated_before_the_rollout(kind, monkeypatch):
    deployed = Deployed(kind)
    apply = deployed.server.apply

    def apply_and_restore(desired):
        written = apply(desired)
        deployed.restore_from_a_backup()
        return written

    monkeypatch.setattr(deployed.server, "apply", apply_and_restore)
    assert "has another of that name" in deployed.error_of(label=1)
