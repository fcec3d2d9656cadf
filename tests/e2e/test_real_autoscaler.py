"""Ray's own autoscaler beside `pulumi up`. Detached actors and placement groups are the demand."""

import pytest

from tests.e2e.harness import cluster, eventually, group
from tests.e2e.real_ray import ONE_AT_A_TIME, PATIENCE, WAIT, RayStack, real_sandbox

pytestmark = ONE_AT_A_TIME

FROM_ZERO = {"min_replicas": 0, "max_replicas": 2}
# The autoscaler reads neither a MIG nor a Neuron limit, so those two scale only by what we tell it.
GROUPS = [
    group("mig", accelerator={"kind": "nvidia", "model": "A100-80GB", "mig": "1g.10gb"}, **FROM_ZERO),
    group("cpu", cpu=2, **FROM_ZERO),
    group("h100", accelerator={"kind": "nvidia", "model": "H100"}, **FROM_ZERO),
    group("neuron", accelerator={"kind": "neuron", "model": "Trainium"}, **FROM_ZERO),
]
TPU = group("tpu", accelerator={"kind": "tpu", "model": "v5p", "topology": "2x2x2"}, **FROM_ZERO)
PROCEED = {"when_busy": "proceed"}  # The group that is removed has an actor.
# Only the group of that name can meet each one.
DEMANDS = {
    "mig": {"num_gpus": 1, "accelerator_type": "A100"},
    "cpu": {"num_cpus": 2},
    "h100": {"num_gpus": 1, "accelerator_type": "H100"},
    "neuron": {"resources": {"neuron_cores": 2}},
}


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    with real_sandbox(tmp_path_factory) as box:
        yield box


def occupy(stack, demands):
    """Start an actor for each demand, and return the pod that each came to run in."""
    hosts = stack.evaluate(f"""
        @ray.remote(lifetime="detached")
        class Tenant:
            def host(self):
                return socket.gethostname()

        tenants = {{name: Tenant.options(name=name, **wish).remote() for name, wish in {demands}.items()}}
        answer({{name: ray.get(tenant.host.remote()) for name, tenant in tenants.items()}})
    """)
    pods = {pod.name: pod for pod in stack.pods()}
    return {name: pods[host] for name, host in hosts.items()}


def replicas(stack):
    return {name: section["replicas"] for name, section in stack.groups().items()}


class EitherAutoscaler:
    """The tests of a class share one cluster, in which an actor holds one worker of each of `GROUPS`."""

    version = None
    more_groups = ()

    @classmethod
    def config(cls, groups=GROUPS, **keys):
        return cluster(
            *groups,
            *cls.more_groups,
            platform="generic",
            head={"cpu": 1, "memory": "2Gi", "ray_resources": {"CPU": 0}},
            autoscaler={"version": cls.version, "idle_timeout_seconds": 10},
            wait=WAIT,
            **keys,
        )

    @pytest.fixture(scope="class")
    @classmethod
    def stack(cls, box, tmp_path_factory):
        stack = RayStack(box, tmp_path_factory.mktemp("stack"))
        try:
            stack.up(cls.config())
            assert [pod.group for pod in stack.pods()] == ["head"]
            yield stack
        finally:
            stack.clean_up()

    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def tenants(cls, stack):
        return occupy(stack, DEMANDS)

    def test_demand_scales_each_group_from_zero(self, stack, tenants):
        assert {name: pod.group for name, pod in tenants.items()} == {name: name for name in DEMANDS}
        [head] = stack.pods("head")
        log = stack.sandbox.state.logs / f"pods/{stack.namespace}_{head.name}/autoscaler.log"
        assert ("instance_manager.py" in log.read_text()) == (self.version == "v2")

    def test_up_resets_nothing(self, stack, tenants):
        # A surplus that the autoscaler started while Ray was slow to come up goes by itself.
        held = {each["name"]: 0 for each in self.more_groups} | dict.fromkeys(DEMANDS, 1)
        eventually(lambda: replicas(stack) == held and len(stack.pods()) == len(DEMANDS) + 1, PATIENCE)
        pods = stack.uids()
        stack.assert_settled()

        # The autoscaler patches by position, and this moves every group.
        stack.up(self.config([group("new", cpu=1, **FROM_ZERO), *GROUPS], labels={"edited": "yes"}))

        assert replicas(stack) == held | {"new": 0}
        assert stack.uids() == pods >= {pod.uid for pod in tenants.values()}

    def test_it_outlives_the_removal_of_a_group_and_still_scales(self, stack, tenants):
        head = stack.uids("head")
        stack.up(self.config(GROUPS[1:], update=PROCEED))
        assert not stack.pods("mig")

        stack.submit('ray.kill(ray.get_actor("neuron"))')
        second = occupy(stack, {"second": DEMANDS["h100"]})["second"]
        eventually(lambda: not stack.pods("neuron"), PATIENCE)

        assert second.group == "h100"
        assert tenants["h100"].uid in stack.uids("h100") - {second.uid}
        assert stack.uids("head") == head
        assert stack.pods("head")[0].ready
        assert stack.restarts() == 0


class TestV2(EitherAutoscaler):
    version = "v2"
    more_groups = (TPU,)

    @pytest.mark.ci
    def test_a_multi_host_group_grows_and_shrinks_by_whole_slices(self, stack):
        # A bundle for every host: the autoscaler adds no slice for less.
        names = stack.evaluate("""
            on = ray.util.scheduling_strategies.PlacementGroupSchedulingStrategy

            def reserve(name):
                group = ray.util.placement_group([{"TPU": 4}] * 2, name=name, lifetime="detached")
                tasks = (call.options(resources={"TPU": 4}, scheduling_strategy=on(group, i)) for i in (0, 1))
                return ray.get([task.remote(socket.gethostname) for task in tasks])

            answer([reserve("first"), reserve("second")])
        """)
        pods = {pod.name: pod for pod in stack.pods("tpu")}
        assert (replicas(stack)["tpu"], stack.slice_sizes("tpu")) == (2, [2, 2])
        assert [len({pods[name].slice for name in hosts}) for hosts in names] == [1, 1]

        stack.up(self.config(GROUPS[1:], labels={"edited": "again"}, update=PROCEED))
        assert (replicas(stack)["tpu"], stack.uids("tpu")) == (2, {pod.uid for pod in pods.values()})

        stack.submit('ray.util.remove_placement_group(ray.util.get_placement_group("first"))')
        eventually(lambda: len(stack.pods("tpu")) <= 2, PATIENCE)
        assert (replicas(stack)["tpu"], stack.uids("tpu")) == (1, {pods[name].uid for name in names[1]})


class TestV1(EitherAutoscaler):
    version = "v1"
