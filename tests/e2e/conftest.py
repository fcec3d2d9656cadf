import pytest

from sandbox import Sandbox
from tests.e2e.harness import Stack
from tests.e2e.release import COMMITS, Release
from tests.e2e.shortcuts import shortcuts


@pytest.fixture(scope="session")
def sandbox(tmp_path_factory):
    """One control plane for each pytest worker. A test that stops a part of it starts it again."""
    with Sandbox(tmp_path_factory.mktemp("sandbox")) as box:
        yield box


@pytest.fixture(scope="session")
def quick_env(tmp_path_factory):
    with shortcuts(tmp_path_factory.mktemp("shortcuts")) as env:
        yield env


@pytest.fixture(params=COMMITS)
def release(request, tmp_path_factory):
    return Release(request.param, tmp_path_factory.mktemp("release"))


@pytest.fixture
def new_stack(sandbox, quick_env, tmp_path_factory):
    stacks = []

    def make(box=sandbox, name="test", env=quick_env):
        stacks.append(Stack(box, tmp_path_factory.mktemp("stack"), name, env))
        return stacks[-1]

    yield make
    for stack in stacks:
        stack.clean_up()


@pytest.fixture
def stack(new_stack):
    return new_stack()


@pytest.fixture(scope="session")
def other_sandbox(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("other")) as box:
        yield box


@pytest.fixture
def elsewhere(stack, new_stack, other_sandbox):
    """The namespace of the same name on the other control plane."""
    view = new_stack(other_sandbox)
    view.namespace = stack.namespace
    view.api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": view.namespace}})
    return view
