"""The manual's examples that need no cluster. tests/e2e/test_manual.py runs the others."""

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


@pytest.mark.parametrize("text", examples("python", ["docs/testing.md"]))
def test_a_test_passes(text, request):
    exec(text, module := {})
    (test,) = (value for name, value in module.items() if name.startswith("test_"))
    test(*map(request.getfixturevalue, inspect.signature(test).parameters))


def test_the_plan_is_what_diff_prints(tmp_path, capsys):
    files = [tmp_path / "old.yaml", tmp_path / "new.yaml"]
    for file, text in zip(files, blocks("docs/updates.md", "yaml"), strict=False):
        file.write_text(text)
    assert main(["diff", *map(str, files)]) == 0
    shown = {block(page, "text", "ml/train") for page in ("README.md", "docs/updates.md")}
    assert shown == {capsys.readouterr().out}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    source = CHECKOUT / page
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", source.read_text()):
        target = source.parent / path if path else source
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}
