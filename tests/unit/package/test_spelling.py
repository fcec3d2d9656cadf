import pytest

from pulumi_kuberay.package.spelling import respell


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "worker_groups[g].min_replicas: 2 needs max_replicas",
            "workerGroups[g].minReplicas: 2 needs maxReplicas",
        ),
        (
            "write {config_secret: KEY}, or set retain_on_delete",
            "write {configSecret: KEY}, or set retainOnDelete",
        ),
        ('ray_version: "ray_version" is not a version', 'rayVersion: "ray_version" is not a version'),
        (
            "runtime_env.working_dir: is a git URL\nworking_dir",
            "runtimeEnv.working_dir: is a git URL\nworkingDir",
        ),
    ],
)
def test_keys_are_in_camel_case(text, expected):
    assert respell(text) == expected


@pytest.mark.parametrize(
    "text",
    ["env.working_dir: 1 -> 2", "/srv/working_dir/a", "the key auth_token", "RAY_ray_version", "my_label"],
)
def test_other_names_stay(text):
    assert respell(text) == text
