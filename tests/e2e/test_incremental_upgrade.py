"""A service that shifts its traffic in steps, on real Ray."""

import time

import pytest

from tests.e2e.gateway import gateway_controller, steps
from tests.e2e.harness import eventually
from tests.e2e.real_ray import PATIENCE, real_sandbox
from tests.e2e.test_real_services import service
from tests.e2e.workloads import owner_stack, written_for

pytestmark = [pytest.mark.versions, pytest.mark.xdist_group("versions")]


def in_steps(stack, token, **keys):
    cluster = written_for(stack) | {"autoscaler": True, "restart_token": token}
    return service(cluster=cluster, raw_spec=steps(stepSizePercent=20, intervalSeconds=15), **keys)


def test_without_its_gate_the_operator_makes_no_second_cluster_as_we_warn(tmp_path_factory, quick_env):
    with (
        real_sandbox(tmp_path_factory, kuberay="1.5.1") as box,
        owner_stack(box, tmp_path_factory, quick_env) as stack,
    ):
        assert "RayServiceIncrementalUpgrade gate" in stack.up(in_steps(stack, "1"))
        first = stack.clusters()
        stack.up(in_steps(stack, "2", wait={"timeout_seconds": 20}), fails=True)
        assert stack.clusters() == first


def test_a_revert_moves_the_traffic_back_in_steps(tmp_path_factory, quick_env):
    def percent():
        return stack.get("rayservices", "hello")["status"]["pendingServiceStatus"].get(
            "trafficRoutedPercent", 0
        )

    with (
        real_sandbox(tmp_path_factory) as box,
        gateway_controller(box.api),
        owner_stack(box, tmp_path_factory, quick_env) as stack,
    ):
        box.restart("operator")  # It has to find the Gateway's kinds.
        stack.up(in_steps(stack, "1"))
        first, pods = stack.clusters(), stack.uids()
        stack.up(in_steps(stack, "2", wait=False))
        eventually(lambda: percent() >= 40, PATIENCE)

        up, seen = stack.start_up(in_steps(stack, "1")), set()
        while up.poll() is None:
            seen |= {percent()}
            time.sleep(0.5)
        assert "is rolled back" in stack.finish(up)
        assert {0, 20, 40} <= seen
        assert (stack.clusters(), stack.running()) == (first, pods)
        stack.assert_settled()
