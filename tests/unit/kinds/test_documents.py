"""Runtime envs and Serve configs. `tests/e2e/test_ray_parsers.py` holds every rule against Ray's own."""

import json

import jsonschema
import pytest
import yaml

from pulumi_kuberay import (
    AutoscalingConfig,
    JobSpec,
    LLMArgs,
    LLMConfig,
    Pip,
    RuntimeEnv,
    SecretRef,
    ServeApplication,
    ServeConfig,
    ServeDeployment,
    SpecError,
)
from pulumi_kuberay.kinds.schema import stack_schema
from pulumi_kuberay.kinds.workload.check import check_document
from pulumi_kuberay.objects import UNKNOWN
from pulumi_kuberay.spec.layers import merge_layer
from tests.support.documents import CONFIG, ENV, MODEL, edited, places
from tests.support.workloads import APP, CLUSTER, job, only_error, service

OPENAI = {"import_path": "ray.serve.llm:build_openai_app"}
CHAT = {"model_loading_config": {"model_id": "chat"}}


def with_application(**keys):
    return {"serve_config": {"applications": [APP | keys]}}


def with_deployment(**keys):
    return with_application(deployments=[{"name": "Chat"} | keys])


def test_a_model_renders_as_its_mapping_does():
    scaling = {"min_replicas": 0, "max_replicas": 2, "upscale_delay_s": 5}
    deployment = ServeDeployment(
        name="Chat", autoscaling_config=AutoscalingConfig(**scaling), user_config=None
    )
    typed = ServeConfig(applications=[ServeApplication(**APP, route_prefix=None, deployments=[deployment])])
    plain = with_application(route_prefix=None, deployments=[{"name": "Chat", "autoscaling_config": scaling}])
    assert service(serve_config=typed).cr == service(**plain).cr

    env = RuntimeEnv(pip=Pip(packages=["a"]), env_vars={"N": 3}, plugin={"a": 1})
    same = {"pip": {"packages": ["a"]}, "env_vars": {"N": "3"}, "plugin": {"a": 1}}
    assert job(runtime_env=env).cr == job(runtime_env=same).cr

    models = service(**with_application(**OPENAI, args=LLMArgs(llm_configs=[LLMConfig(**CHAT)])))
    assert models.cr == service(**with_application(**OPENAI, args={"llm_configs": [CHAT]})).cr


def test_a_mapping_reaches_ray_as_it_was_written():
    keys = with_deployment(user_config={"a": [None, "1"]}, max_ongoing_requests="5", from_a_later_ray=1)
    assert json.loads(service(**keys).cr["spec"]["serveConfigV2"]) == keys["serve_config"]


def test_a_model_merges_into_a_layer_as_a_mapping_does():
    merged = merge_layer({"runtime_env": {"pip": ["a"]}}, {"runtime_env": RuntimeEnv(env_vars={"A": "1"})})
    assert merged == {"runtime_env": {"pip": ["a"], "env_vars": {"A": "1"}}}


def test_a_constructor_refuses_at_once():
    with pytest.raises(SpecError, match=r"ServeApplication\.import_path: .* module:app"):
        ServeApplication(import_path="app")
    with pytest.raises(SpecError, match="cluster's env"):
        RuntimeEnv(env_vars={"T": SecretRef(secret="a", key="b")})
    with pytest.raises(SpecError, match="runtime_env: is not a mapping"):
        JobSpec(runtime_env=["pandas"])


@pytest.mark.parametrize(
    ("model", "document"), [(ServeConfig, CONFIG), (RuntimeEnv, ENV), (LLMConfig, MODEL)]
)
def test_any_value_may_be_unknown(model, document):
    for path in [(), *places(document)]:
        partial = edited(document, path, UNKNOWN) if path else document
        assert check_document(model, partial, None)[1] == [], path


def test_the_schema_knows_the_keys_and_lets_others_pass():
    valid = jsonschema.Draft202012Validator(stack_schema()).is_valid
    assert valid({"cluster": CLUSTER, "serve_config": CONFIG | {"later": 1}})
    assert valid({"cluster": CLUSTER, "entrypoint": "a", "runtime_env": ENV})
    assert not valid({"cluster": CLUSTER, **with_deployment(ray_actor_options={"num_cpus": []})})


@pytest.mark.parametrize(
    ("env", "path", "words"),
    [
        ({"env_vars": ["A=1"]}, "env_vars", "NAME: value"),
        ({"pip": ["a"], "uv": ["b"]}, "uv", "beside pip"),
        ({"pip": {"package": ["a"]}}, "pip.packages", "required"),
        ({"pip": {"packages": ["a"], "check": True}}, "pip.check", "did you mean pip_check?"),
        ({"working_dir": "https://example.com/a.git"}, "working_dir", "URL of an archive"),
        ({"working_dir": "git@example.com:a/b"}, "working_dir", "clones none"),
        ({"working_dir": "s3://bucket/app/"}, "working_dir", ".tar.gz"),
        ({"py_modules": ["ftp://a/b.zip"]}, "py_modules[0]", "use one of https"),
        ({"image_uri": "a", "pip": ["a"]}, "pip", "beside image_uri"),
    ],
)
def test_a_runtime_env_that_ray_refuses_is_refused_wherever_it_stands(env, path, words):
    for fault, prefix in (
        (only_error(job, runtime_env=env), ""),
        (only_error(service, **with_application(runtime_env=env)), "serve_config.applications[llm]."),
        (
            only_error(
                service, **with_application(**OPENAI, args={"llm_configs": [CHAT | {"runtime_env": env}]})
            ),
            "serve_config.applications[llm].args.llm_configs[0].",
        ),
    ):
        assert (fault.path, words in fault.message) == (f"{prefix}runtime_env.{path}", True)


@pytest.mark.parametrize(
    ("keys", "path", "words"),
    [
        (with_application(import_path="app"), "import_path", '"app" does not name'),
        (with_application(route_prefix="v1/a"), "route_prefix", "start with a slash"),
        (with_application(port=80), "port", "move it to http_options"),
        (with_application(**OPENAI), "args.llm_configs", "required"),
        (with_application(**OPENAI, args={"llm_configs": [CHAT, CHAT]}), "args.llm_configs", "model_id of 2"),
        (with_deployment(num_replicas="2"), "deployments[Chat].num_replicas", "without quotes"),
        (with_deployment(num_replicas=2, autoscaling_config={}), "deployments[Chat].num_replicas", "auto"),
        (
            with_deployment(autoscaling_config={"min_replicas": 2}),
            "deployments[Chat].autoscaling_config.min_replicas",
            "above max_replicas (1, unless it is set)",
        ),
        (with_deployment(ray_actor_options=None), "deployments[Chat].ray_actor_options", "is empty"),
        (
            with_deployment(ray_actor_options={"memory": "2Gi"}),
            "deployments[Chat].ray_actor_options.memory",
            "not a number",
        ),
    ],
)
def test_what_serve_refuses_is_refused_at_its_path(keys, path, words):
    fault = only_error(service, **keys)
    assert (fault.path, words in fault.message) == (f"serve_config.applications[llm].{path}", True)


@pytest.mark.parametrize(
    ("keys", "path", "fix"),
    [
        (with_deployment(num_replica=4), "num_replica", "did you mean num_replicas?"),
        (with_deployment(numReplicas=4), "numReplicas", "did you mean num_replicas?"),
        (
            with_deployment(max_concurrent_queries=4),
            "max_concurrent_queries",
            "did you mean max_ongoing_requests?",
        ),
        (with_deployment(num_gpus=1), "num_gpus", "it belongs under ray_actor_options"),
        (with_deployment(min_replicas=1), "min_replicas", "it belongs under autoscaling_config"),
        (with_deployment(route_prefix="/a"), "route_prefix", "it belongs on the application"),
        (with_application(env_vars={}), "env_vars", "it belongs under runtime_env"),
        (with_application(zzz=1), "zzz", "remove it, unless"),
        (with_application(runtime_env={"pip": ["requirements.txt"]}), "pip", '_DIR}/requirements.txt"'),
        (with_application(runtime_env={"uv": ["-r ./a/b.txt"]}), "uv", '_DIR}/a/b.txt"'),
        (with_application(runtime_env={"pip": "a.txt", "working_dir": "s3://a/b.zip"}), "pip", "-r ${RAY_"),
    ],
)
def test_what_ray_drops_or_fails_on_later_warns(keys, path, fix):
    [warning] = service(**keys).warnings
    assert (warning.path.rpartition(".")[2], fix in warning.fix) == (path, True)


def test_arguments_of_the_users_own_builder_are_not_read():
    assert not service(**with_application(args={"llm_configs": [{"name": 1}], "num_replica": 0})).warnings


def test_another_ray_may_know_other_keys():
    keys = with_application(**OPENAI, args={"llm_configs": [CHAT | {"resources_per_bundle": {"TPU": 1}}]})
    assert "Ray 2.61 refuses" in only_error(service, **keys).problem
    [warning] = service(**keys, cluster=CLUSTER | {"ray_version": "2.52.0"}).warnings
    assert warning.path.endswith("resources_per_bundle")


def test_raw_text_is_the_way_out_under_a_later_ray():
    raw = {"raw_spec": {"runtimeEnvYAML": "{pip: [a], uv: [b]}"}}
    assert only_error(job, **raw).path == "raw_spec.runtimeEnvYAML.uv"
    assert len(job(**raw, cluster=CLUSTER | {"ray_version": "2.70.0"}).warnings) == 1


def test_very_many_unknown_keys_make_few_warnings():
    warnings = job(runtime_env={f"option{number}": 1 for number in range(500)}).warnings
    assert (len(warnings), warnings[-1].problem) == (21, "has 480 more keys that Ray ignores")


def test_a_control_character_reaches_the_operator_as_an_escape():
    env = {"env_vars": {"A": "é\x7f\x9b"}}
    assert yaml.safe_load(job(runtime_env=env).cr["spec"]["runtimeEnvYAML"]) == env
