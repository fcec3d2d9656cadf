"""One rule says what looks like a secret, and every place that prints values follows it."""

import json

import pytest

from pulumi_kuberay.cli import main
from pulumi_kuberay.importer import import_cluster
from pulumi_kuberay.manifest import render
from tests.support.configs import errors, one, warnings

SECRET = "hunter2hunter2hunter2"
NAMES = "WANDB_APIKEY SSH_PASSPHRASE HF_TOKEN_2 DB_PASS MYSQL_PWD PGPASSWORD openaiApiKey GITHUB_PAT"
SECRETS = [
    *((name, SECRET) for name in NAMES.split()),
    ("DATABASE", f"postgres://app:{SECRET}@db/runs"),
    ("CACHE", f":{SECRET}@redis:6379"),
    ("REPO", f"https://{SECRET}@example.com/team/repo.git"),
    ("DATA", f"https://example.com/blob?sv=1&sig={SECRET}"),
    ("HOOK", f"url=https://example.com/?access_token={SECRET}"),
    ("ODBC", f"Server=db;Password={SECRET};"),
    ("OPTIONS", f'{{"api_key": "{SECRET}"}}'),
    ("ARGS", f"--verbose --api-key {SECRET}"),
    ("AWS_SECRET_ACCESS_KEY", f"/a/{SECRET}"),
    ("GOOGLE_APPLICATION_CREDENTIALS", f'{{"private_key": "{SECRET}"}}'),
    ("HUB", f"hf_{SECRET}"),
]
PLAIN = [
    ("TOKENIZERS_PARALLELISM", "no"),
    ("MAX_NEW_TOKENS", "4096"),
    ("TOKEN_FILE", "/var/run/token"),
    ("GOOGLE_APPLICATION_CREDENTIALS", "/var/secrets/google/adc"),
    ("SIGNING_KEY", "/etc/keys/signing.pem"),
    ("PYTHONPATH", "/app"),
    ("MONKEY", "capuchin"),
    ("REPO", "ssh://git@example.com/team/repo.git"),
    ("BASE", "ray:2.61.0@sha256:0a1b"),
    ("HF_TOKEN", "$(OTHER)"),
]


@pytest.mark.parametrize(("name", "value"), SECRETS + PLAIN)
def test_plans_warnings_and_imports_agree(name, value, tmp_path, capsys):
    before, after = one(env={name: "0"}), one(env={name: value})
    (old := tmp_path / "old.json").write_text(json.dumps(before))
    (new := tmp_path / "new.json").write_text(json.dumps(after))
    main(["diff", str(old), str(new)])
    plan = capsys.readouterr().out
    template = {"spec": {"containers": [{"name": "ray", "env": [{"name": name, "value": value}]}]}}
    (warning,) = warnings(
        before | {"raw_spec": {"workerGroupSpecs": [{"groupName": "g", "template": template}]}}
    )
    notes = " ".join(map(str, import_cluster(render(after, "ray").objects).notes))

    assert f"env.{name}: " in plan
    if (name, value) in SECRETS:
        assert SECRET not in plan + warning + notes
        assert "plain text" in notes
    else:
        assert value in plan
        assert value in warning
        assert "plain text" not in notes


def test_a_refused_value_does_not_show_its_password():
    (fault,) = errors(one(pod_labels={"db": f"postgres://app:{SECRET}@db"}))
    assert fault.startswith("worker_groups[g].pod_labels.db: is not a label value")


def test_a_fault_does_not_turn_an_output_into_text():
    class Output:
        def __str__(self):
            raise AssertionError("Pulumi warns of this")

    assert errors(one(env=Output())) == [
        'worker_groups[g].env: "<Output>" is not a mapping; write key: value pairs'
    ]
