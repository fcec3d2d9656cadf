"""One rule says what looks like a secret, and every place that prints values follows it."""

import json

import pytest

from pulumi_kuberay.cli import main
from pulumi_kuberay.component.console import PulumiConsole
from pulumi_kuberay.faults import KubeRayError
from pulumi_kuberay.importer import import_cluster
from pulumi_kuberay.kinds.job.progress import job_wait_status
from pulumi_kuberay.manifest import render
from pulumi_kuberay.plan.changes import Change, Plan
from pulumi_kuberay.sensitive import redact
from pulumi_kuberay.update.request import Member, Program
from tests.support.configs import errors, one, warnings
from tests.support.workloads import APP, CLUSTER, job, job_at, service

SECRET = "hunter2hunter2hunter2"
NAMES = "WANDB_APIKEY SSH_PASSPHRASE HF_TOKEN_2 DB_PASS MYSQL_PWD PGPASSWORD openaiApiKey GITHUB_PAT"
CREDENTIALS = [
    text.replace("*", SECRET)
    for text in (
        "https://b.s3.amazonaws.com/a.zip?X-Amz-Expires=60&X-Amz-Signature=*",
        "https://b.s3.amazonaws.com/a.zip?AWSAccessKeyId=*&Expires=1",
        "https://storage.googleapis.com/b/a.zip?x-goog-signature=*",
        "https://storage.googleapis.com/b/a.zip?GoogleAccessId=me&Signature=*",
        "https://a.blob.core.windows.net/c/a.zip?sv=2022-11-02&sig=*%3D",
        "https://cdn.example.com/a.zip?Policy=*&Key-Pair-Id=K2&Signature=abc",
        "https://example.com/a.zip?temp_url_sig=*",
        "https://example.com/a.zip?" + "x=1&" * 200 + "sig=*",
        "https://aws:" + "a" * 1500 + "*@example.com/simple",
        "s3://id:a/b+*@bucket/a.zip",
        "postgres://*@db/runs",
        "postgres://app:p@ss*@db/runs",
        "curl -u me:* https://example.com",
        "curl 'https://example.com/?a&b' -sSfu 'me:a *'",
        "curl \\\n  -ume:* https://example.com",
        "curl --user=me:* https://example.com",
        "curl -H 'Authorization: Basic *' https://example.com",
        'curl -H "X-Api-Key: *" https://example.com',
        '["curl","-u","me:*"]',
        "python etl.py --password *",
        "python etl.py --db-password  'a *'",
        "python etl.py --password=a&*",
        "PGPASSWORD=* psql",
        "cd /app && mysql -h db -uroot -p* < seed.sql",
        "sshpass -p * scp a b:",
        "redis-cli -h cache -a * ping",
        "docker login -u me -p * example.com",
        "echo * | docker login -u me --password-stdin",
        "wandb login * && python train.py",
        "aws configure set aws_secret_access_key *",
        'core.EnvVar{Name:"HF_TOKEN", Value:"*"}',
    )
]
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
    ("OPENAI_KEY", SECRET),
    ("COSMOS_PRIMARY_KEY", SECRET),
    ("MAX_TOKENS", SECRET),
    ("MODEL_API_KEY", SECRET),
    *(("SOURCE", text) for text in CREDENTIALS),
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
    ("CHUNK_SIZE_TOKENS", "512"),
    ("TOKEN_TTL", "30m"),
    ("model_key", "small-en"),
    ("SORT_KEY", "created_at"),
    ("PRIMARY_KEY", "id"),
    ("EOS_TOKEN", "</s>"),
    ("REPO", "git+https://example.com:8443/team/repo.git@v1"),
    ("DATA", "abfss://container@account.dfs.core.windows.net/a.zip"),
    ("DATA", "https://example.com/a.zip?ref=main&sort_key=name"),
    ("RUN", "python -u etl.py --sort-key day --max-tokens 512 --password $DB_PASSWORD"),
    ("RUN", "mysql -h db -P 3306 && mkdir -pv out; curl -u me:$TOKEN example.com"),
    ("RUN", "docker run -u 1000:1000 --user 1000:1000 -p 80:80 app"),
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


@pytest.mark.parametrize("text", CREDENTIALS)
def test_a_jobs_plan_says_that_a_credential_changed_and_does_not_show_it(text, tmp_path, capsys):
    for name, value in {"old": "s3://bucket/a.zip", "new": text}.items():
        config = {"entrypoint": value, "runtime_env": {"env_vars": {"FROM": value}}, "cluster": CLUSTER}
        (tmp_path / name).write_text(json.dumps(config))
    for form in ([], ["--json"], ["--markdown"]):
        assert main(["diff", str(tmp_path / "old"), str(tmp_path / "new"), *form]) == 0
    printed = "".join(capsys.readouterr())
    assert SECRET not in printed
    assert "entrypoint: changed" in printed
    assert "FROM: changed" in printed


@pytest.mark.parametrize("text", CREDENTIALS)
def test_a_message_that_quotes_a_credential_keeps_its_other_words(text):
    message = str(KubeRayError(f"the webhook denied {text} as too long"))
    assert SECRET not in message
    assert message.startswith("the webhook denied ")
    assert message.endswith(" as too long")


@pytest.mark.parametrize(
    "message",
    [
        "env.HF_TOKEN: changed",
        "run `pulumi config set --secret hub`, or write {config_secret: KEY}",
        "couldn't find key tokn in Secret ml/hub",
        "failed to fetch oauth token: unexpected status from GET request to https://example.com/v2: 403",
        "cannot pull the image example.com:5000/ray:2.61.0@sha256:0a1b",
    ],
)
def test_a_message_about_a_secret_stays_whole(message):
    assert redact(message) == message


def test_a_plan_file_and_a_failed_jobs_log_show_no_credential(tmp_path, monkeypatch):
    monkeypatch.setenv("PULUMI_KUBERAY_PLAN_DIR", str(tmp_path))
    said = f"cannot fetch https://{'a' * 1000}:{SECRET}@example.com/a.zip"
    plan = Plan("ml/etl", "update", [Change("g", "restart", [said])], [said], [said], headline=said)
    PulumiConsole(Program(dict), Member("etl", "RayJob", "etl"), "job").save(plan, [said])
    failed = job_wait_status(job_at(job(), "Failed", "FAILED", reason="AppFailed", message=said))
    texts = [str(failed), *(file.read_text() for file in tmp_path.iterdir())]
    assert len(texts) == 3
    assert all("https://[hidden]@example.com" in text and "aaaa" not in text for text in texts)


def test_a_size_and_a_models_name_draw_no_warning():
    def warned(**keys):
        application = APP | {"args": keys, "runtime_env": {"env_vars": {"CHUNK_SIZE_TOKENS": "512"}}}
        found = service(serve_config={"applications": [application]}).warnings
        return [each.path.rpartition(".")[2] for each in found if "secret" in each.problem]

    assert warned(model_key="small-en", sort_key="day") == []
    assert warned(api_key="small-en", HF_TOKEN="abc") == ["api_key", "HF_TOKEN"]
    assert not job(entrypoint="python etl.py --sort-key day").warnings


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
