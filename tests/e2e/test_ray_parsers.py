"""Our verdicts on Serve configs and runtime envs, beside those of Ray's own code."""

import json
import random
import re
import subprocess
from pathlib import Path

import pytest
import yaml

import pulumi_kuberay
from pulumi_kuberay import LLMConfig, RuntimeEnv, ServeConfig
from pulumi_kuberay.kinds.service.serve_edits import serve_edits
from pulumi_kuberay.kinds.workload.check import check_document
from pulumi_kuberay.kinds.workload.document import as_plain
from sandbox import cache, network, programs
from tests.e2e.harness import CHECKOUT
from tests.e2e.real_ray import require_namespaces
from tests.support.documents import APPLICATION, CONFIG, ENV, MODEL, OTHER_ENVS, REMOVED, edited, places

SAMPLES = sorted(CHECKOUT.parent.glob("shared/data/kuberay-job-and-service-samples/*.yaml"))
ODD = [
    REMOVED,
    None,
    True,
    -1,
    0,
    1,
    3,
    101,
    0.5,
    0.00001,
    "",
    "2",
    "auto",
    "a b",
    [],
    ["a"],
    [1],
    {},
    {"a": 1},
]
TEXTS = {
    "import_path": ["a", "a.b", "a:b:c", ":a", "a:", ".a", "a.", ".a.b", "a.b:c.d"],
    "route_prefix": ["/", "a", "/a/", "/{a}", "/a/b"],
    "working_dir": [
        *(".", "/app", "local:///app", "local://app", "local:///a.zip", "file:///a.zip", "gcs://a.zip"),
        *("https://a.com/a.git", "git+https://a.com/a.zip", "ftp://a.com/a.zip", "s3://a/b", "s3://a/b.whl"),
        *("s3://a/b.tgz", "s3://a/b.tar.bz2", "https://a.com/get?file=a.zip", "HTTPS://a.com/a.zip"),
    ],
    "log_level": ["debug", "WARN", 20, 21],
    "example.com/zone": ["in(a, b)", "!in(a)", "(a)", "in()", "-a"],
}
# What we refuse although Ray's parsers take it, since it fails later.
FAILS_LATER = (
    r"^applications: is required",  # KubeRay never calls such a service ready.
    r"_options\.port: .* too small|ssl_certfile: is required",
    r"env_vars: is not a mapping|\.packages\[0\]: .* is not text|setup_timeout_seconds: true",
    r"env_vars\.\w+`|resources\.TPU: true|image_uri: .*is not text|which Ray refuses for GPU",
    r'working_dir: ""|placement_group_strategy: ""',
    r"placement_group_bundles\[\d\]\.\w+: -1 is too small",
)
# What Ray refuses or not, depending on the user's code or on the files in the image.
NOT_KNOWN_OFFLINE = (
    r"is not a valid file|`placement_group_bundles` must also be|`num_cpus` for the actor is 1,"
)
MODELS = {"serve_config": ServeConfig, "runtime_env": RuntimeEnv, "llm_config": LLMConfig}


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    require_namespaces()
    cache.ensure([programs.RAY])
    home = tmp_path_factory.mktemp("home")
    network.prepare_home(home)
    argv = [*network.ISOLATE, programs.RAY.bin / "python", Path(__file__).with_name("ray_parsers.py")]

    def run(questions):
        env = {"PATH": network.SYSTEM_PATH, "HOME": str(home), "RAY_USAGE_STATS_ENABLED": "0"}
        done = subprocess.run(
            argv, input=json.dumps(questions), env=env, cwd=home, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr[-3000:]
        return json.loads(done.stdout)

    return run


def variants(document, rng, under=()):
    """Every single edit below a path, a further key in every mapping, and some edits two at a time."""
    paths = [path for path in places(document) if path[: len(under)] == under]
    edits = [(path, value) for path in paths for value in (*ODD, *TEXTS.get(path[-1], ()))]
    edits += [((*path[:-1], "port"), 1) for path in paths if isinstance(path[-1], str)]
    singles = {json.dumps(each): each for each in (edited(document, *edit) for edit in edits)}
    yield from (document, *singles.values())
    for once in rng.sample(list(singles.values()), len(singles) // 10):
        yield edited(once, rng.choice([*places(once), ("port",)]), rng.choice(ODD))


def our_errors(question, document):
    """With the document as Ray would get it."""
    try:
        document = as_plain(document)
    except ValueError as error:
        return document, [" ".join(str(error).split())]
    return document, [str(f) for f in check_document(MODELS[question], document, None)[1] if not f.warning]


def disagreements(ask, cases):
    verdicts = [(question, *our_errors(question, document)) for question, document in cases]
    answers = ask([(question, document) for question, document, _ in verdicts])
    found = []
    for (_, document, ours), rays in zip(verdicts, answers, strict=True):
        why = rays.get("schema") or rays.get("deploy")
        if why and not ours and not re.search(NOT_KNOWN_OFFLINE, why):
            found.append(f"only Ray refuses: {' '.join(why.split())[:200]} in {document}"[:900])
        elif not why:
            found += (f"only we refuse: {e}" for e in ours if not re.search("|".join(FAILS_LATER), e))
    print(f"{len(cases)} documents, of which Ray refuses {sum(map(bool, answers))}", end="")
    print(f", and we {sum(bool(ours) for _, _, ours in verdicts)}")
    return sorted(set(found))


def test_we_refuse_what_ray_refuses(ask):
    rng = random.Random(1)
    plain = {"import_path": "app:first"}
    configs = [CONFIG, *variants(CONFIG | {"applications": [plain]}, rng)]
    configs += variants({"applications": [APPLICATION | {"deployments": []}, plain | {"name": "b"}]}, rng)
    for deployment in APPLICATION["deployments"]:
        one = {"applications": [plain | {"deployments": [deployment]}]}
        configs += variants(one, rng, ("applications", 0, "deployments"))
    cases = [("serve_config", each) for each in configs]
    cases += [("runtime_env", each) for env in (ENV, *OTHER_ENVS) for each in variants(env, rng)]
    cases += [("runtime_env", one | other) for one in (ENV, *OTHER_ENVS) for other in OTHER_ENVS]
    cases += [("llm_config", each) for each in variants(MODEL, rng)]
    found = disagreements(ask, cases)
    assert not found, "\n".join(found)


@pytest.mark.skipif(not SAMPLES, reason="KubeRay's samples are not beside the checkout")
def test_kuberays_samples_pass_both(ask):
    specs = [
        each.get("spec", {}) for path in SAMPLES for each in yaml.safe_load_all(path.read_text()) if each
    ]
    fields = {"serveConfigV2": "serve_config", "runtimeEnvYAML": "runtime_env"}
    cases = [
        (fields[key], yaml.safe_load(spec[key])) for spec in specs for key in fields.keys() & spec.keys()
    ]
    assert cases
    assert [our_errors(*case)[1] for case in cases] == [[]] * len(cases)
    assert ask(cases) == [{}] * len(cases)


def test_the_models_have_rays_keys(ask):
    names = {
        "ServeConfig": "ServeDeploySchema",
        "ServeApplication": "ServeApplicationSchema",
        "ServeDeployment": "DeploymentSchema",
        "RayActorOptions": "RayActorOptionsSchema",
        "HttpOptions": "HTTPOptionsSchema",
        "GrpcOptions": "gRPCOptionsSchema",
    }
    same = "AutoscalingConfig AutoscalingPolicy BackpressureConfig ControllerOptions DeploymentActorConfig"
    same += " GangSchedulingConfig LoggingConfig RequestRouterConfig TracingConfig RuntimeEnv"
    names |= {name: name for name in same.split()}
    for name, keys in zip(names, ask([("keys", each) for each in names.values()]), strict=True):
        refused = {"host", "port"} if name == "ServeApplication" else set()
        public = {key.removeprefix("_") for key in keys if not key.startswith(("_ray", "_inject"))}
        assert set(getattr(pulumi_kuberay, name).model_fields) == public - refused


def test_the_plan_names_the_replicas_that_serve_restarts(ask):
    names = [each["name"] for each in APPLICATION["deployments"]]
    bare = edited(APPLICATION, ("runtime_env",), REMOVED)
    pairs = []
    for before in (APPLICATION, bare):
        changes = (edited(before, path, value) for path in places(before) for value in (REMOVED, 2, "/b.c"))
        pairs += [(before, after) for after in changes if after.get("name") == before["name"]]
    answers = ask([("serve_config", {"applications": [after]}) for _, after in pairs])
    pairs = [
        pair
        for (before, after), refused in zip(pairs, answers, strict=True)
        if not refused and {each["name"] for each in after.get("deployments", ())} <= set(names)
        for pair in ((before, after), (after, before))
    ]
    wrong, unsure = [], 0
    for (before, after), restarted in zip(
        pairs, ask([("restarted", (*p, names)) for p in pairs]), strict=True
    ):
        edits = serve_edits({"applications": [before]}, {"applications": [after]}, (2, 61, 0))
        sure, perhaps = (
            {
                name
                for edit in edits
                if edit.effect == effect
                for name in names
                if edit.deployment in (None, name)
            }
            for effect in ("restarts", "may restart")
        )
        unsure += bool(perhaps)
        if not sure <= set(restarted) <= sure | perhaps:
            wrong.append((restarted, list(map(str, edits))))
    print(f"{len(pairs)} edits, of which {unsure} depend on the code")
    assert len(pairs) > 200
    assert wrong == []
