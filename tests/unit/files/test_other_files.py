"""A file of another tool gets one line, which says what it is and what to do with it."""

import pytest

from pulumi_kuberay.cli import main

FILES = [
    ("values.yaml", "image: {tag: 2.61.0}\nservice: {type: ClusterIP}", "Helm values", "helm template"),
    ("values.yaml", "head: {}\nworker: {replicas: 3}", "Helm values", "helm get manifest"),
    ("values.yaml", "image: {tag: v1.8.0}\nfeatureGates: []", "of the KubeRay operator", "Helm release"),
    ("Chart.yaml", "apiVersion: v2\nname: ray\nversion: 1.0.0", "a Helm chart", "helm template"),
    ("serve.yaml", "applications: [{import_path: 'a:b'}]", "a Serve config", "serve_config"),
    ("app.yaml", "name: a\nimport_path: a:b", "one application", "serve_config.applications"),
    ("llm.yaml", "model_loading_config: {model_id: a}", "Ray Serve LLM", "llm_configs"),
    ("aws.yaml", "cluster_name: a\nprovider: {type: aws}", "cluster launcher", "worker_groups"),
    ("job.yaml", "entrypoint: a\ncompute_config: b\nworking_dir: .", "Anyscale", "`job`"),
    ("env.json", '{"pip": ["pandas"], "env_vars": {}}', "a runtime env", "runtime_env"),
    ("environment.yml", "name: a\ndependencies: [numpy]", "a conda environment", "runtime_env.conda"),
    ("requirements.txt", "pandas==2.2\nray[serve]>=2\n", "a requirements file", "runtime_env.pip"),
    ("requirements-dev.txt", "pandas  # why\n-e .\nray\n", "a requirements file", "runtime_env.pip"),
    ("__main__.py", "import pulumi\nif a:\n    b = {'a': 1}\n", "a program", "pulumi preview"),
    ("a.yaml", "apiVersion: ray.io/v1\nkind: RayService", "a Kubernetes manifest", "pulumi-kuberay import"),
    ("a.yaml", "apiVersion: v1\nkind: Pod", "no RayCluster, RayJob or RayService (Pod)", "Pulumi program"),
    ("a.yaml", "headGroupSpec: {}\nrayVersion: 2.61.0", "a part of a Kubernetes manifest", "import"),
    ("config", "apiVersion: v1\nkind: Config\nusers: []", "a kubeconfig", "kubernetes:kubeconfig"),
    ("compose.yaml", "services: {ray: {}}", "a Compose file", "Pulumi.STACK.yaml"),
    ("Pulumi.yaml", "name: a\nruntime: python", "a project file", "Pulumi.STACK.yaml"),
]


@pytest.mark.parametrize(("name", "text", "what", "fix"), FILES, ids=[each[2] for each in FILES])
def test_a_file_is_recognised(tmp_path, capsys, name, text, what, fix):
    (file := tmp_path / name).write_text(text)
    assert main(["validate", str(file)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    problem, _, advice = line.partition("; ")
    assert what in problem
    assert fix in advice


def test_a_project_file_points_to_its_stacks(tmp_path, capsys):
    (file := tmp_path / "Pulumi.yaml").write_text("name: a\nruntime: python")
    (stack := tmp_path / "Pulumi.dev.yaml").write_text("config: {}")
    assert main(["validate", str(file)]) == 1
    assert f"give a stack file: {stack}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("ray_version: 2.61.0\nworker: {}", "worker: unknown key; did you mean workers?"),
        ("image: rayproject/ray:2.61.0\nenv_vars: {}", "env_vars: unknown key; did you mean env?"),
        ("entrypoint: a\non_cluster: b\npip: []", "pip: unknown key"),
    ],
)
def test_our_own_mapping_with_another_tools_key_is_still_ours(tmp_path, capsys, text, fault):
    (file := tmp_path / "a.yaml").write_text(text)
    assert main(["validate", str(file)]) == 1
    assert fault in capsys.readouterr().err
