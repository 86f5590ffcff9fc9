"""The manual's links, and the README's commands for your own data."""

import json
import re
import shlex
from pathlib import Path

import pytest

from helpers import ROOT, umauc

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("notebooks/*.ipynb"))]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_loop_in_the_readme_runs():
    loop = re.search(r"```sh\n(umauc example.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.S)[1]
    for command in filter(None, loop.replace("\\\n", "").splitlines()):
        result = umauc(*shlex.split(command, comments=True)[1:])
        assert result.code == 0, result.text
    assert json.loads(Path("evaluation/evaluation.json").read_text())["verdict"] == "use"
    assert Path("estimates/estimates.csv").exists()
