"""The ZIP against the plugin repository's rules, and the plugin's code against old and new QGIS."""

import ast
import configparser
import json
import re
import runpy
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import geobn

ROOT = Path(__file__).resolve().parents[1]
PLUGIN = sorted((ROOT / "qgis_plugin").rglob("*.py"))
DETAILS = {
    "email": "someone@example.org",
    "repository": "https://example.org/code",
    "tracker": "https://example.org/issues",
}


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zip")
    options = [f"--{name}={value}" for name, value in DETAILS.items()]
    command = [sys.executable, ROOT / "tools/package_plugin.py", "-o", folder / "a.zip", *options]
    subprocess.run(command, check=True)
    zipfile.ZipFile(folder / "a.zip").extractall(folder / "plugins")
    (plugin,) = (folder / "plugins").iterdir()
    return plugin


def test_zip_has_the_metadata_the_licence_the_source_and_no_binaries(unpacked):
    metadata = configparser.ConfigParser()
    metadata.read(unpacked / "metadata.txt")
    general = metadata["general"]
    assert all(
        general[key] for key in ("name", "description", "about", "author", "qgisMinimumVersion")
    )
    assert {key: general[key] for key in DETAILS} == DETAILS
    assert (general["version"], general["qgisMaximumVersion"]) == (geobn.__version__, "4.99")
    assert unpacked.name.isidentifier()
    for name in ("LICENSE", "__init__.py", general["icon"], "source/geobn/cli/worker.py"):
        assert (unpacked / name).exists()
    for file in filter(Path.is_file, unpacked.rglob("*")):
        assert "\0" not in file.read_text(encoding="utf-8")
        assert not file.name.startswith(".")


def test_the_repositorys_scanners_find_nothing(unpacked):
    def findings(*command):
        done = subprocess.run([sys.executable, "-m", *command], cwd=unpacked, capture_output=True)
        return json.loads(done.stdout)["results"]

    assert not findings("bandit", "--quiet", "--recursive", "--format", "json", ".")
    assert not findings("detect_secrets", "scan", "--all-files", "--no-verify")


def test_pins_meet_the_projects_requirements():
    text = (ROOT / "qgis_plugin/requirements.txt").read_text()
    pins = re.findall(r"^([\w.-]+)==(\S+).*\\\n +--hash=", text, re.MULTILINE)
    assert len(pins) == text.count("==") - text.count(" == ")
    assert not any(name.startswith("geobn") for name, _ in pins)
    for wanted in map(Requirement, runpy.run_path(ROOT / "tools/pin_requirements.py")["wanted"]()):
        versions = [version for name, version in pins if name == canonicalize_name(wanted.name)]
        assert versions, f"{wanted}: run `make pins`"
        assert all(each in wanted.specifier for each in versions), f"{wanted}: run `make pins`"


@pytest.mark.parametrize("file", PLUGIN, ids=lambda file: file.name)
def test_plugin_code_suits_python_3_9_and_qt_6(file):
    source = file.read_text(encoding="utf-8")
    tree = ast.parse(source, feature_version=(3, 9))
    modules = [
        node.module
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and not node.level
    ]
    modules += [
        a.name for node in ast.walk(tree) if isinstance(node, ast.Import) for a in node.names
    ]
    assert {each.split(".")[0] for each in modules} <= {"qgis", *sys.stdlib_module_names}
    if any(isinstance(node, ast.BinOp) for node in ast.walk(tree)) and "| None" in source:
        assert "from __future__ import annotations" in source
    # Qt 6 has only scoped enums.
    assert not re.findall(r"\bQt\.[A-Z]\w+\b(?!\.)|\.exec_\(", source)
