"""What preflight asks the API server, and what it makes of the answers."""

import pytest

from pulumi_kuberay.k8s.errors import ApiError, ForbiddenError
from pulumi_kuberay.kinds.cluster.decide import decide
from pulumi_kuberay.manifest import render
from pulumi_kuberay.manifest.raycluster import worker_specs_of
from pulumi_kuberay.observed.snapshot import Snapshot
from pulumi_kuberay.plan import Policy
from pulumi_kuberay.plan.preflight import references
from pulumi_kuberay.update.preflight import Trial, preflight
from tests.support.configs import one


class Server:
    def __init__(self, pod=lambda pod: None, exists=lambda: True, write=None):
        self._pod, self._exists, self._write = pod, exists, write

    def try_apply(self, *_):
        if self._write:
            raise self._write

    def try_create(self, _, pod):
        if error := self._pod(pod):
            raise error

    def exists(self, *_):
        return self._exists()

    def get(self, *_):
        return {"data": {"k": ""}} if self._exists() else None

    def pages(self, plural, _):
        raise ForbiddenError("", "", "list", plural)


def findings(server, **keys):
    old, new = render(one(), "c"), render(one(**{"image": "new"} | keys), "c")
    decision = decide(new.cr, None, Snapshot.assumed(old.cr), Policy.of(new.spec, {}))
    return preflight(
        Trial(server, "rayclusters", new.cr, decision.plan, new.cr, decision.desired, old.cr, old.cr)
    )


def denied(detail, status=403):
    return ApiError(status, detail, "Forbidden", detail)


def test_references_leave_out_what_is_optional_or_made_by_kuberay():
    volumes = [
        {"name": "a", "secret": {"secretName": "mounted"}},
        {"name": "b", "persistentVolumeClaim": {"claimName": "data"}},
        {
            "name": "c",
            "projected": {
                "sources": [
                    {"secret": {"name": "projected"}},
                    {"configMap": {"name": "map", "items": [{"key": "file", "path": "f"}]}},
                ]
            },
        },
        {"name": "d", "configMap": {"name": "maybe", "optional": True}},
    ]
    env = {
        "A": {"secret": "read", "key": "k"},
        "KUBERAYS": {"secret": "train", "key": "auth_token"},
    }
    cr = render(one(volumes=volumes, env=env, env_from=[{"configMapRef": {"name": "all"}}]), "c").cr
    assert references(cr, worker_specs_of(cr)[0]) == {
        **{("secrets", name): set() for name in ("mounted", "projected")},
        ("secrets", "read"): {"k"},
        ("configmaps", "map"): {"file"},
        ("configmaps", "all"): set(),
        ("persistentvolumeclaims", "data"): set(),
    }


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (lambda _: denied('pods "x" is forbidden: exceeded quota: cpu'), []),
        (lambda _: denied('pods "x" is forbidden: only the operator may create pods'), []),
        (lambda _: denied('pods "x" is forbidden: violates PodSecurity "restricted:latest"'), [False]),
        (lambda _: denied("failed calling webhook", 500), [False]),
        (lambda _: denied('webhook "w" does not support dry run', 400), []),
        (lambda _: denied('pods "x" is forbidden: no PriorityClass with name p was found'), [True]),
        (lambda pod: pod["spec"]["containers"][0]["image"] == "new" and denied("unsigned image"), [False]),
    ],
    ids=["quota", "the caller", "any caller", "webhook down", "no dry run", "missing", "the edit"],
)
def test_a_refused_pod_is_a_problem_only_if_the_operators_would_be_refused_too(answer, expected):
    assert [
        problem.may_be_created for problem in findings(Server(pod=answer)).problems if problem.is_certain
    ] == expected


@pytest.mark.parametrize(("memory", "is_refused"), [("8Gi", False), ("8193Mi", True)])
def test_a_full_quota_is_a_problem_only_for_a_pod_that_is_larger_than_all_of_it(memory, is_refused):
    error = denied(
        f'pods "x" is forbidden: exceeded quota: team, requested: pods=1,requests.memory={memory}, '
        "used: pods=4,requests.memory=8Gi, limited: pods=4,requests.memory=8Gi"
    )
    assert bool(findings(Server(pod=lambda _: error)).problems) == is_refused


def test_a_denied_write_is_a_refusal_and_a_missing_verb_is_not():
    assert "no GPUs on Fridays" in findings(Server(write=denied("no GPUs on Fridays"))).denial

    def forbidden():
        raise ForbiddenError("", "", "get", "secrets")

    server = Server(pod=lambda _: ForbiddenError("", "", "create", "pods"), exists=forbidden)
    found = findings(server, env={"A": {"secret": "s", "key": "k"}})
    assert (found.denial, found.problems) == (None, [])
    assert "create on pods, get on secrets" in found.skipped


def test_a_namespace_that_is_yet_to_be_made_has_no_service_account():
    class Empty(Server):
        def try_create(self, *_):
            raise ApiError(404, "not found", "NotFound", 'namespaces "new" not found')

    new = render(one(service_account="ray"), "c")
    plan = decide(new.cr, None, None, Policy.of(new.spec, {})).plan
    found = preflight(Trial(Empty(), "rayclusters", new.cr, plan, new.cr, new.cr))
    assert list(map(str, found.problems)) == ["g: the ServiceAccount ray does not exist"]
