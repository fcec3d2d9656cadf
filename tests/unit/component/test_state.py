"""The engine may be writing the state while we read it."""

import pulumi
import pytest

from pulumi_kuberay import KubeRayError
from pulumi_kuberay.component import sdk_compat, state


@pytest.fixture
def answers(monkeypatch):
    queue = []

    def stack_outputs(_name):
        if isinstance(answer := queue.pop(0), Exception):
            raise answer
        return answer

    monkeypatch.setattr(sdk_compat, "stack_outputs", stack_outputs)
    monkeypatch.setattr(state, "_PAUSES_BETWEEN_READS", (0, 0))
    for getter in ("get_project", "get_stack", "get_organization"):
        monkeypatch.setattr(pulumi, getter, lambda: "organization")
    return queue


def test_a_read_that_finds_half_of_the_state_is_repeated(answers):
    answers += [KubeRayError("unexpected EOF"), {"urn": {}}]
    assert state.read_state(None) == {"urn": {}}


def test_a_state_that_stays_unreadable_is_never_taken_for_an_empty_one(answers):
    answers += [KubeRayError("unexpected EOF")] * 3
    with pytest.raises(KubeRayError, match=r"cannot be read.*unexpected EOF"):
        state.read_state(None)


def test_a_stack_that_does_not_exist_is_asked_for_once(answers):
    answers += [KubeRayError('unknown stack "other"'), {}]
    with pytest.raises(KubeRayError, match="unknown stack"):
        state.read_state("ml/other")
