import re
from pathlib import Path

import pytest

from geobn.cli.running import JOBS
from geobn.demo.job import run_demo
from geobn.jobs import flag, no_progress

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    run_demo(folder / "demo-output", False, no_progress)
    return folder


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, folder, monkeypatch):
    monkeypatch.chdir(folder)
    text = page.read_text(encoding="utf-8")
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(example, {})
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists()


def test_the_manual_names_only_options_that_exist():
    known = {flag(each.name) for job in JOBS.values() for each in job.options.parameters()}
    named = {
        name for page in PAGES for name in re.findall(r"`(--[a-z-]+)", page.read_text("utf-8"))
    }
    assert named - known <= {"--overwrite", "--json"}
