"""Files as people save them."""

import io
import json
import subprocess
import sys

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from pulumi_kuberay.faults import SpecError
from pulumi_kuberay.files import dump, dump_all, events, read_documents, read_stack
from pulumi_kuberay.files.delivered import as_written, read_config
from pulumi_kuberay.spec.values import Respelt

CLUSTER = {"ray_version": "2.61.0", "env": {"CITY": "Zürich 🚀"}, "workers": {"replicas": 2}}
STACK = {"config": {"kuberay:cluster": CLUSTER}}
CLEAN = yaml.safe_dump(STACK, allow_unicode=True)


@pytest.fixture(params=["libyaml", "python"])
def save(request, tmp_path, monkeypatch):
    """Write a file and return its path. Each test runs with both of PyYAML's parsers."""
    if request.param == "python":
        monkeypatch.setattr(events, "_LOADER", yaml.SafeLoader)

    def save(content, name="Pulumi.dev.yaml"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    return save


def refusal(read, *arguments):
    with pytest.raises(SpecError) as caught:
        read(*arguments)
    return str(caught.value)


SAVED = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    **{name: CLEAN.encode(name) for name in ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be")},
    "comments": "# top\n" + CLEAN.replace("\n", "  # why\n"),
    "markers": f"---\n{CLEAN}...\n---\n",
    "json": json.dumps(STACK),
    "json with tabs": json.dumps(STACK, indent="\t"),
    "json in a string": yaml.safe_dump({"config": {"p:cluster": json.dumps(CLUSTER)}}),
    "no namespace": yaml.safe_dump({"config": {"cluster": CLUSTER}}),
    "old namespace": yaml.safe_dump({"config": {"p:config:cluster": CLUSTER}}),
    "provider's cluster": CLEAN + "  kubernetes:cluster: prod\n",
    "project value": yaml.safe_dump({"runtime": "python", "config": {"cluster": {"value": CLUSTER}}}),
    "project default": yaml.safe_dump({"runtime": "python", "config": {"cluster": {"default": CLUSTER}}}),
    "bare": yaml.safe_dump(CLUSTER),
    "merged": f"config:\n  p:base: &b {json.dumps(CLUSTER, ensure_ascii=False)}\n  p:cluster: {{<<: *b}}",
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_every_way_of_saving_reads_the_same(save, content):
    assert read_stack(save(content)).cluster == CLUSTER


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode("utf-16"))))
    stack = read_stack("-")
    assert (stack.cluster, stack.default_name) == (CLUSTER, "ray")


def test_what_surrounds_the_cluster(save):
    others = "  kubernetes:namespace: ml\n  kuberay:token: {secure: v1:abc}\n  port: 80\n  aws:region: x\n"
    stack = read_stack(save(CLEAN + others.replace("v1:abc", "'v1:abc'"), "Pulumi.eu.prod.yaml"))
    assert (stack.default_name, stack.namespace) == ("eu.prod", "ml")
    assert [stack.config.get(key).text for key in ("token", "kuberay:port", "aws:region")] == [
        "v1:abc",
        "80",
        "x",
    ]
    assert stack.config.get("region") is None


def test_a_bare_mapping_has_no_surroundings(save):
    stack = read_stack(save("head: {}\nenvironment: {}", "cluster.yaml"))
    assert (stack.default_name, stack.namespace, stack.config) == ("ray", None, None)


def test_another_key(save):
    path = save("config:\n  a:eval: {name: a}\n  b:eval: {name: b}\n  a:train: {name: t}\n")
    assert read_stack(path, "train").cluster == {"name": "t"}
    assert read_stack(path, "b:eval").cluster == {"name": "b"}
    assert "both a:eval and b:eval are set" in refusal(read_stack, path, "eval")
    assert "--key: use one of eval, train" in refusal(read_stack, path)


@pytest.mark.parametrize(
    ("text", "number"),
    [
        *{"007": 7, "0644": 420, "089": 89, "0o17": 15, "0x1F": 31, "0b11": 3, "1_000": 1000}.items(),
        *{"+1": 1, "-0": 0, "1e3": 1000, "1.0": 1, "1.": 1, "9" * 23: int(1e23)}.items(),
    ],
)
def test_a_respelt_number_keeps_its_text(save, text, number):
    value = read_stack(save(f"a: {text}")).cluster["a"]
    assert isinstance(value, Respelt)
    assert (value, value.text) == (number, text)


@pytest.mark.parametrize(
    ("text", "pulumi", "kubectl"),
    [
        ("yes", "yes", True),
        ("Off", "Off", False),
        ("n", "n", False),
        ("True", True, True),
        ("-12", -12, -12),
        ("1.10", 1.1, 1.1),
        ("1:30", "1:30", "1:30"),
        ("1e400", "1e400", "1e400"),
        ("2026-13-45", "2026-13-45", "2026-13-45"),
        ("=", "=", "="),
        ("", None, None),
        ("'007'", "007", "007"),
        ("!!str 007", "007", "007"),
        ("{b: 1, <<: {b: 2}}", {"b": 1}, {"b": 2}),
        ("{<<: [{b: 1}, {b: 2, c: 3}], c: 4}", {"b": 1, "c": 4}, {"b": 1, "c": 4}),
        ("{'<<': 1, 2: 3, on: 4}", {"<<": 1, "2": 3, "on": 4}, {"<<": 1, "2": 3, "true": 4}),
    ],
)
def test_each_file_is_read_as_its_own_tool_reads_it(save, text, pulumi, kubectl):
    path = save(f"a: {text}")
    assert repr(read_stack(path).cluster) == repr({"a": pulumi})
    assert repr(read_documents(path)) == repr([{"a": kubectl}])


def test_a_manifest_stream(save):
    text = "---\n# Source: chart\n---\nat: 2026-01-02T03:04:05Z\n---\n\ufeffmode: 0777\n"
    assert read_documents(save(text)) == [{"at": "2026-01-02T03:04:05Z"}, {"mode": 511}]
    assert read_documents(save('{"a": 1}\n{"a": [2]}')) == [{"a": 1}, {"a": [2]}]


LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
STACKED = "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(70))
REFUSED = {
    "line 2: is indented with a tab": "a:\n\tb: hunter2\n",
    "line 3: is indented with a tab": "a:\n  b: hunter2\n\tc: 1\n",
    'line 3: duplicate key "a", first on line 1': "a: hunter2\nb: 1\na: hunter2\n",
    'line 2: duplicate key "a", first on line 1': '{"a": "hunter2",\n\t"a": 2}',
    "is not valid YAML or JSON": 'a: "hunter2\nb: 1\n',
    "line 1: has an alias (*)": "a: *hunter2",
    "line 2: has an alias (*)": "a: &loop\n  b: *loop",
    "line 1: has a tag (!)": "a: !hunter2",
    "line 1: has a mapping or a list as a key": "a: {{ hunter2 }}",
    "line 1: has a key whose text YAML loses": "007: hunter2",
    "line 1: has an unquoted ?": "a: [hunter2?]",
    "line 1: is merged (<<) but is not a mapping": "<<: hunter2",
    "line 1: .inf is not a number": "a: .inf",
    "line 1: escapes half of a character": '{"a": "\\ud83d"}',
    "line 2: is a merge conflict marker": "a: 1\n<<<<<<< HEAD\nb: 2\n",
    "line 2: has a no-break or wide space": "a:\n  b:\xa0hunter2\n  c: 1\n",
    "line 1: is a comment that neither": '// why\n{"a": 1}',
    "line 2: the text is not UTF-8": "a: 1\nb: Zürich".encode("cp1252"),
    "line 2: has the control character U+001B": "a: 1\nb: \x1b[0m",
    "give a YAML or JSON file": b"\x1f\x8b\x08\0\0\0",
    "the file is larger than 8 MiB": "#" * (8 * 2**20 + 1),
    "line 1: is nested more than 64": "[" * 100_000,
    "line 64: is nested more than 64": STACKED,
    "aliases expand the file beyond 8 MiB": LAUGHS,
    "the file is empty": "# nothing\n",
    "line 1: the cluster is not a mapping": "- hunter2",
    "line 2: the cluster is empty": "config:\n  p:cluster:\n",
    "line 2: the cluster is a string, and not valid JSON": "config:\n  p:cluster: '{a: hunter2}'\n",
    'in this string of JSON, line 1: duplicate key "a"': 'config:\n  cluster: \'{"a": 1, "a": 2}\'',
    "line 3: starts a second document": "a: 1\n---\nb: 2\n",
    "line 2: Pulumi rewrites the unquoted date 2026-01-02; quote it": "a: 1\nrestart_token: 2026-01-02",
    "line 4: an encrypted (secure:) value": "config:\n  p:cluster:\n    env:\n      A: {secure: hunter2}",
    "write {config_secret: KEY}": "config:\n  p:cluster:\n    secure: hunter2",
    "p:cluster is at the top of the file; indent it under `config:`": "config:\np:cluster: {}",
    "`config` has no key cluster": "encryptionsalt: hunter2",
    "convert it with `pulumi-kuberay import": "apiVersion: ray.io/v1\nkind: RayCluster\n",
}


@pytest.mark.parametrize(("expected", "content"), REFUSED.items(), ids=REFUSED)
def test_a_refusal_names_the_cause_and_never_the_content(save, expected, content):
    message = refusal(read_stack, save(content))
    assert expected in message
    assert "hunter2" not in message


def test_nesting_up_to_the_limit_is_read(save):
    text = "[" * 64 + "]" * 64
    assert read_documents(save(text)) == [json.loads(text)]


def test_paths_that_are_not_files(tmp_path):
    assert "no such file" in refusal(read_documents, str(tmp_path / "absent"))
    assert "this is a folder" in refusal(read_documents, str(tmp_path))


def written(received, folder):
    return as_written(received, read_config(folder, "p", "dev"), "p:cluster").value


class TestAsWritten:
    @pytest.fixture
    def deliver(self, save, tmp_path):
        def deliver(received, text, extension="yaml"):
            save('{"name": "p", "runtime": "python", "stackConfigDir": "stacks"}', f"Pulumi.{extension}")
            save(f'{{"config": {{"p:cluster": {text}}}}}', f"stacks/Pulumi.dev.{extension}")
            return written(received, tmp_path)

        return deliver

    @pytest.mark.parametrize("extension", ["yaml", "yml", "json"])
    def test_the_files_spelling_and_order_come_back(self, deliver, extension):
        cluster = deliver({"a": [1000], "b": 1}, '{"b": 1, "a": [1e3]}', extension)
        assert (list(cluster), cluster["a"][0].text) == (["b", "a"], "1e3")

    def test_a_line_break_that_pulumi_dropped_comes_back(self, deliver):
        assert deliver({"run": "ls"}, r'{"run": "\nls"}') == {"run": "\nls"}

    def test_keys_from_an_environment_stay(self, deliver):
        cluster = deliver({"env": {"A": 7, "B": "x"}}, "{env: {A: 007}}")
        assert (cluster["env"]["A"].text, cluster["env"]["B"]) == ("007", "x")

    @pytest.mark.parametrize("received", [{"a": 8}, {"b": 7}, {"a": [7]}])
    def test_a_value_from_elsewhere_is_left_alone(self, deliver, received):
        assert deliver(received, "{a: 007}") is received

    def test_a_decrypted_value_is_refused(self, deliver):
        message = refusal(deliver, {"a": "hunter2"}, "{a: {secure: abc}}")
        assert "Pulumi.dev.yaml line 1: an encrypted" in message
        assert "hunter2" not in message

    def test_the_project_file_can_be_the_source(self, save, tmp_path):
        save("name: p\nruntime: python\nconfig:\n  cluster:\n    value: {a: 007}", "Pulumi.yaml")
        assert written({"a": 7}, tmp_path / "main")["a"].text == "007"

    def test_without_a_project(self, tmp_path):
        assert written({"a": 7}, tmp_path) == {"a": 7}


def test_dump_is_short_and_ordered():
    shared = {"request": "500m", "limit": 1}
    document = {
        "z": shared,
        "groups": [{"name": "n", "cpu": shared}],
        "run": "a\nb\n",
        "mode": Respelt(8, "010"),
    }
    assert dump(document) == (
        "z: {request: 500m, limit: 1}\n"
        'groups:\n  - name: "n"\n    cpu: {request: 500m, limit: 1}\n'
        "run: |\n  a\n  b\n"
        "mode: 8\n"
    )


TRICKY = [
    "y",
    "No",
    "1e3",
    "089",
    "0o7",
    "1:30",
    "2026-1-2",
    "<<",
    "=",
    "",
    "~",
    "a?b",
    " a\nb",
    "a\n\n",
    "1_",
]
TEXT = st.sampled_from(TRICKY) | st.text() | st.text("01e.+-_x: \n\t#?'\"\x85\u2028\ufeff", max_size=6)
VALUES = st.recursive(
    TEXT | st.none() | st.booleans() | st.integers(-(2**53), 2**53) | st.floats(-1e9, 1e9),
    lambda values: st.lists(values, max_size=3) | st.dictionaries(TEXT, values, max_size=3),
    max_leaves=8,
)


@given(VALUES)
@settings(derandomize=True, database=None, deadline=None, max_examples=200)
def test_what_is_dumped_reads_back(tmp_path_factory, value):
    path, document = tmp_path_factory.getbasetemp() / "dumped.yaml", {"a": value}
    path.write_text(dump_all([document, document]), encoding="utf-8")
    assert read_documents(str(path)) == list(yaml.safe_load_all(path.read_bytes())) == [document, document]
    path.write_text(dump(document), encoding="utf-8")
    assert read_stack(str(path)).cluster == document


def test_reading_files_imports_neither_pulumi_nor_kubernetes():
    program = "import sys, pulumi_kuberay.files; print({'pulumi', 'kubernetes'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
