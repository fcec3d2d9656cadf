"""Random sequences of ordinary steps, for every kind. tests/e2e/test_sequences.py has the real engine."""

import random
import re
from dataclasses import replace
from functools import partial

import pytest

from pulumi_kuberay.kinds.registry import CLUSTER, JOB, SERVICE
from pulumi_kuberay.update.state import name_of
from tests.support.engine import IMPORT_FORBIDS_REPLACING, Stack
from tests.support.model.kueue import FLAVOR
from tests.support.model.program import Program
from tests.support.model.rule import Rule, held_by
from tests.support.model.run import Hazards, Run, play
from tests.support.model.world import World

MOVES = (
    *(
        "edit",
        "edit",
        "edit",
        "edit",
        "revert",
        "new name",
        "new name",
        "alias",
        "no alias",
        "retain",
        "adopt",
    ),
    *("stack rename", "replaced provider", "context", "second stack", "failed run", "killed run", "refresh"),
    "deleted",
)
# Each of these names the steps that lead on.
REFUSALS = (
    *("did not make it", "still has ml/", "would be deleted along with", "has taken it over"),
    *("may still delete it", "is still in the state of the stack", "that Pulumi knows"),
    "was deleted before it was seen to succeed",
)
ADVICE = re.compile(
    r'aliases=\["(?P<alias>.*?)"|(?P<own>Settle that first|Remove it from one stack)'
    r"|adopt: true|To move it here|adopt_from: (?P<owner>\S+)|(?P<job>delete the RayJob)"
)


class History:
    """One stack, a second one now and then, and two Kubernetes clusters."""

    def __init__(self, kind, seed, tally):
        self.kind, self.tally, self.rng = kind, tally, random.Random(seed)
        self.world, rng = World(self.rng, ("east", "west")), self.rng
        # With a path, Pulumi replaces the provider for another context. With KUBECONFIG, it does not.
        provider = {"kubeconfig": rng.choice((None, "/config")), "has_explicit_provider": rng.random() < 0.5}
        self.stack, self.second = (Stack(None, **provider) for _ in range(2))
        self.jobs = {self.stack: [], self.second: []}
        self.green = Program(
            kind,
            identifier=rng.choice((None, 0)),
            retain=rng.random() < 0.2,
            keeps_cluster=rng.random() < 0.5,
            recreates=rng.random() < 0.3,
            drains=rng.random() < 0.3,
            is_queued=kind is not SERVICE and rng.random() < 0.3,
            until=rng.choice(("succeeded", "succeeded", "running", None)),
        )
        self.programs, self.error = [self.green], ""

    def begin(self):
        assert self.up(self.stack, self.green, Hazards()) == "green"

    def step(self):
        rng, old = self.rng, self.programs[-1]
        move = rng.choice(MOVES)
        if old != self.green and rng.random() < 0.6:
            move = rng.choice(("back to green", "again"))
        if advice := ADVICE.search(self.error):
            move = rng.choice((move, "as advised", "as advised", "as advised"))
        self.world.say("MOVE", move)
        old = self.follow(advice, old) if move == "as advised" else old
        new = replace(
            self.moved(move, old),
            allow=rng.choice(("none", "workers", "all", "all", "all")),
            when_busy=rng.choice((None, None, None, "proceed", "proceed", "wait")),
        )
        hazards = Hazards(
            work=rng.choice((0, 0, 0.1, 0.4)),
            kill_at_call=int(rng.expovariate(1 / 8)) if move == "killed run" or rng.random() < 0.2 else None,
            is_write_refused=new.broken == "policy",
            is_operator_down=rng.random() < 0.05,
            is_ray_unreadable=rng.random() < 0.05,
        )
        if move == "second stack":
            return self.second_stack(new, hazards)
        self.by_hand(move)
        self.programs.append(new)
        if self.up(self.stack, new, hazards) == "green":
            self.green = new
        return None

    def follow(self, advice, program):
        """Take the steps that a refusal has given."""
        if advice["alias"]:
            self.let_go(self.stack, program.resource)
            return replace(program, aliases=(*program.aliases, name_of(advice["alias"])))
        if advice["own"]:
            self.let_go(self.stack, program.resource)
            return program
        self.let_go(self.second)
        if advice["job"] and (job := self.stack.server.objects.get(("RayJob", program.name))):
            job.server.remove(job)
            self.jobs[self.stack] = [each for each in self.jobs[self.stack] if each is not job]
        return replace(program, adopt=True, adopt_from=advice["owner"])

    def let_go(self, stack, resource=None):
        """`pulumi state delete --target-dependents`, for one component or for all."""
        urns = [urn for urn in stack.state if resource in (None, name_of(urn).partition("-")[0])]
        if any(urn in stack.held or urn.endswith("-started") for urn in urns):
            self.jobs[stack].clear()
        for urn in urns:
            stack.forget(urn)

    def moved(self, move, old):
        rng, fresh = self.rng, len(self.programs)
        other_name, any_name = "green" if old.name == "blue" else "blue", rng.choice(("blue", "green"))
        edit = rng.choice(
            (
                *({key: fresh} for key in ("worker", "head", "code", "token", "label")),
                *({key: not getattr(old, key)} for key in ("keeps_cluster", "recreates")),
                {"replicas": 3 - old.replicas},
                {"groups": "gh" if old.groups == "g" else "g"},
            )
        )
        change = {
            "edit": edit,
            "again": {"broken": old.broken},
            "revert": vars(rng.choice(self.programs)),
            "back to green": vars(self.green),
            "new name": {"name": other_name},
            "alias": {"resource": f"r{fresh}", "aliases": (old.resource, *old.aliases)},
            "no alias": {"resource": f"r{fresh}", "aliases": (), "name": rng.choice((other_name, any_name))},
            "retain": {"retain": not old.retain},
            "adopt": {"adopt": not old.adopt, "name": any_name},
            "replaced provider": {"identifier": fresh},
            "context": {"context": "west" if old.context == "east" else "east"},
            "second stack": {"name": any_name, "adopt": rng.random() < 0.5},
            "failed run": edit | {"broken": rng.choice(("image", "code", "policy")), "name": any_name},
            "killed run": edit | {"name": any_name},
        }.get(move, {})
        return replace(old, **{"broken": None} | change)

    def by_hand(self, move):
        """What the user does before the next `up`."""
        stack, rng = self.stack, self.rng
        if move == "stack rename":
            stack.rename(self.world.fresh("s"))
        if move == "deleted" and self.kind is JOB:
            for job in (job for job in self.world.all("RayJob") if job.uid in held_by(stack)):
                job.server.remove(job)
        if move == "refresh" or (move == "deleted" and rng.random() < 0.5):
            self.world.say("refresh")
            stack.refresh()
        if rng.random() < 0.5:
            self.destroy_second_stack()

    def second_stack(self, program, hazards):
        """It has the same name in another backend, or another name in the same one."""
        stack, second = self.stack, self.second
        if not second.state:
            second.name = self.rng.choice((stack.name, "second"))
        if second.name == "second":
            stack.others, second.others = {"project/second": second}, {f"project/{stack.name}": stack}
        self.up(second, program, hazards)

    def destroy_second_stack(self):
        ours = [each for each in self.world.all() if each.uid in held_by(self.stack)]
        self.second.destroy()
        self.jobs[self.second].clear()
        assert all(each in self.world.all() for each in ours), "the other stack has deleted it"

    def up(self, stack, program, hazards):
        world, other = self.world, self.second if stack is self.stack else self.stack
        stack.server = world.servers[program.context]
        idle = Run(stack, hazards, Rule(stack, other, program, self.jobs[stack]))
        for _ in range(self.rng.choice((0, 4, 4))):
            idle.pass_time()
        shown = {key: value for key, value in vars(program).items() if value != getattr(Program, key, value)}
        world.say("UP", stack.name, shown, {key: value for key, value in vars(hazards).items() if value})
        rule = Rule(stack, other, program, self.jobs[stack])
        run = Run(stack, hazards, rule)
        outcome = program.up(run)
        world.say("state", *(f"{urn.count('$')}:{name_of(urn)}" for urn in stack.state), held_by(stack))
        rule.check(outcome)
        self.error = run.error if stack is self.stack else ""
        if outcome == "green":
            self.check_green(stack, program)
        elif run.error:
            assert any(each in run.error for each in self.excuses(stack, program, hazards, rule)), "red"
        self.tally[outcome] += 1
        self.tally["pods stopped"] += len(rule.stopped)
        return outcome

    def excuses(self, stack, program, hazards, rule):
        yield from REFUSALS
        if program.allow != "all":
            yield "update.allow"
        if program.when_busy != "proceed":
            yield "it is on the server of the former provider"
            if rule.has_met_work or hazards.is_ray_unreadable:
                yield from ("update.when_busy", "update.busy_timeout_seconds", "work began")
        if program.broken:
            yield from ("cannot become ready", "cannot start", "a policy denies", "the job ml/")
        if hazards.is_operator_down:
            yield from ("operator", "no progress")
        if rule.is_provider_replaced:
            yield IMPORT_FORBIDS_REPLACING
        # Pulumi tells no program that it has begun to replace an object, and one of that name may exist.
        if any(held.awaits_replacement for held in stack.held.values()):
            yield from (IMPORT_FORBIDS_REPLACING, "Pulumi is about to create")

    def check_green(self, stack, program):
        live = stack.server.objects.get((self.kind.name, program.name))
        assert held_by(stack) == ({live.uid} if live else set()), "the state has another object"
        if self.kind is JOB:
            return self.check_job(self.jobs[stack], live, program)
        (cluster,) = [live] if self.kind is CLUSTER else live.clusters
        pods = sorted(
            (pod.group, pod.made_from.env["VALUE"]["value"]) for pod in cluster.staying() if pod.head
        )
        workers = [(name, str(program.worker)) for name in program.groups] * program.replicas
        assert pods == sorted([*workers, ("head", str(program.head))]), "green, and not running"
        assert self.kind is CLUSTER or live.serves(live.active) == program.serve_config, "not serving"
        if program.is_queued:
            assert all(FLAVOR.items() <= pod.made_from.pod["nodeSelector"].items() for pod in cluster.pods)
        return None

    def check_job(self, jobs, live, program):
        """One that has gone counts wherever it ran."""
        if live:
            assert live.asked == program.job, "green, and another job"
            jobs.append(live)
        runs = [live] if live else [job for job in jobs if job.asked[1:] == program.job[1:]]
        reached = {
            None: lambda job: True,
            "running": lambda job: job.starts,
            "succeeded": lambda job: job.stage == "Complete",
        }
        assert any(map(reached[program.until], runs)), "green, and the job has not run"


@pytest.mark.parametrize("kind", [CLUSTER, JOB, SERVICE], ids=lambda kind: kind.key)
def test_no_sequence_of_steps_loses_a_pod(kind, monkeypatch):
    tally = play(partial(History, kind), 1 / 6, monkeypatch)
    assert tally["green"] > tally["edits"] / 3, "too few updates came to an end to prove much"
