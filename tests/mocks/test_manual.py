"""The manual's examples that need no cluster. tests/e2e/test_manual.py runs the others."""

import ast
import inspect
import re

import pytest

from pulumi_kuberay.cli import main
from tests.support.configs import config
from tests.support.docs import CHECKOUT, PAGES, block, blocks


def examples(language, pages):
    return [
        pytest.param(text, id=f"{page}-{place}")
        for page in pages
        for place, text in enumerate(blocks(page, language))
        if "kind: Role" not in text
    ]


@pytest.mark.parametrize("text", examples("yaml", PAGES))
def test_a_config_is_valid_and_draws_no_warning(text, tmp_path, capsys):
    (file := tmp_path / "example.yaml").write_text(text)
    assert (main(["validate", str(file)]), capsys.readouterr().err) == (0, "")


@pytest.mark.parametrize("text", examples("python", ["README.md", "docs/getting-started.md"]))
def test_a_program_declares_its_cluster(text, kuberay):
    kuberay.run(lambda: exec(text, {}), config={"cluster": config()})
    assert kuberay.cluster("train").manifest["spec"]["rayVersion"] == "2.61.0"


@pytest.mark.parametrize(
    "text", examples("python", ["docs/guides/test-your-program.md", "docs/reference/testing.md"])
)
def test_a_test_passes(text, request):
    exec(text, module := {})
    (test,) = (value for name, value in module.items() if name.startswith("test_"))
    test(*map(request.getfixturevalue, inspect.signature(test).parameters))


def test_the_plan_is_what_diff_prints(tmp_path, capsys):
    files = [tmp_path / "old.yaml", tmp_path / "new.yaml"]
    for file, text in zip(files, blocks("docs/concepts/updates.md", "yaml"), strict=False):
        file.write_text(text)
    assert main(["diff", *map(str, files)]) == 0
    shown = {block(page, "text", "ml/train") for page in ("README.md", "docs/concepts/updates.md")}
    assert shown == {capsys.readouterr().out}


def prose(file):
    return re.sub(r"^```.*?^```", "", file.read_text(), flags=re.MULTILINE | re.DOTALL)


def links(page):
    """The file and the anchor of each link that stays in the repository."""
    source = CHECKOUT / page
    found = re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(source))
    return [((source.parent / path).resolve() if path else source, anchor) for path, anchor in found]


@pytest.mark.parametrize("page", [*PAGES, "CHANGELOG.md"])
def test_every_link_and_anchor_resolves(page):
    for target, anchor in links(page):
        assert target.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
            anchors = {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}
            assert anchor in anchors, target


def test_the_readme_lists_every_page():
    listed = {target for target, _ in links("README.md")}
    assert [page for page in PAGES[1:] if (CHECKOUT / page).resolve() not in listed] == []


def source_texts():
    """Every string of the package. Python has joined those that stand side by side."""
    trees = (ast.parse(file.read_text()) for file in CHECKOUT.glob("components/pulumi_kuberay/**/*.py"))
    constants = (node.value for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return "\n".join(value for value in constants if isinstance(value, str))


def test_the_messages_and_the_manual_cite_each_other_rightly():
    source = source_texts()
    cells = re.findall(r'^\| (".*?") \|', prose(CHECKOUT / "docs/troubleshooting.md"), re.MULTILINE)
    messages, pages = re.findall(r'"(.*?)"', " ".join(cells)), re.findall(r"docs/[\w/-]+\.md", source)
    assert messages
    assert [message for message in messages if message not in source] == []
    assert pages
    assert set(pages) <= set(PAGES)
