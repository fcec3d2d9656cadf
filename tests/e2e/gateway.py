"""What an incremental upgrade needs of the Gateway API. This stand-in routes no request."""

import contextlib
import threading

from sandbox.api import FAILURES, path_of

GROUP = "gateway.networking.k8s.io"


def crd(kind):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": schema,
        "subresources": {"status": {}},
    }
    names = {"kind": kind, "plural": f"{kind.lower()}s"}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{names['plural']}.{GROUP}",
            "annotations": {"api-approved.kubernetes.io": "unapproved, a stand-in"},
        },
        "spec": {"group": GROUP, "scope": "Namespaced", "names": names, "versions": [version]},
    }


def true(*types):
    since = {"lastTransitionTime": "2026-01-01T00:00:00Z"}
    return {"conditions": [{"type": each, "status": "True", "reason": each} | since for each in types]}


@contextlib.contextmanager
def gateway_controller(api):
    """Accepts every Gateway and every HTTPRoute."""
    stop = threading.Event()

    def accept(plural, status_of):
        for each in api.get(f"/apis/{GROUP}/v1/{plural}")["items"]:
            if "status" not in each:
                api.request("PUT", f"{path_of(each)}/status", each | {"status": status_of(each)})

    def parents(route):
        accepted = true("Accepted", "ResolvedRefs")
        return {"parents": [{"parentRef": each} | accepted for each in route["spec"]["parentRefs"]]}

    def run():
        while not stop.wait(0.5):
            with contextlib.suppress(*FAILURES):
                accept("gateways", lambda _: true("Accepted", "Programmed"))
                accept("httproutes", parents)

    for kind in "Gateway", "HTTPRoute":
        api.apply(crd(kind))
    threading.Thread(target=run, daemon=True).start()
    try:
        yield
    finally:
        stop.set()


def steps(**options):
    options = {"gatewayClassName": "any", "stepSizePercent": 50, "intervalSeconds": 1} | options
    return {"upgradeStrategy": {"type": "NewClusterWithIncrementalUpgrade", "clusterUpgradeOptions": options}}
