"""The manual's commands and examples run, and its links lead somewhere."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from stand_ins import write_stand_ins

from geobn.cli.main import main
from geobn.cli.running import JOBS
from geobn.jobs import flag

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# These need a server, so here they are only parsed. Other tests run them against local ones.
ONLINE = re.compile("place:|bbox:|--scheduler")


@pytest.fixture(scope="module")
def folder(demo, tmp_path_factory):
    write_stand_ins(demo, folder := tmp_path_factory.mktemp("manual"))
    return folder


def run(line):
    name, *arguments = shlex.split(line, comments=True)[1:]
    if ONLINE.search(line):
        main.commands[name].make_context(name, arguments)
        return
    again = ["--overwrite"] if "-o" in arguments else []
    done = CliRunner().invoke(main, [name, *arguments, *again], catch_exceptions=False)
    assert done.exit_code == 0, f"{line}: {done.output}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_and_examples_run(page, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "own"))
    for language, block in re.findall(r"(?sm)^```(\w*)\n(.*?)^```", page.read_text("utf-8")):
        if language == "python":
            exec(block, {})
        for line in re.findall(r"(?m)^geobn .*", block):
            run(line)


def test_links_lead_to_files_and_headings_that_exist():
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
                slugs = [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
                assert anchor in slugs, f"{page.name}: {name}#{anchor}"


def test_the_manual_names_only_options_that_exist():
    known = {flag(each.name) for job in JOBS.values() for each in job.options.parameters()}
    named = {
        name for page in PAGES for name in re.findall(r"`(--[a-z0-9-]+)", page.read_text("utf-8"))
    }
    # The last two belong to the plugin's build tool and its test runner.
    assert named - known <= {"--overwrite", "--json", "--help", "--index", "--only"}


def test_the_reference_is_current():
    reference = runpy.run_path(str(ROOT / "tools/write_reference.py"))["reference"]()
    assert (ROOT / "docs/reference.md").read_text("utf-8") == reference, "run `make jobs`"
