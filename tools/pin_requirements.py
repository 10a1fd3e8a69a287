"""Pin the libraries that the QGIS plugin installs, and uv itself, by version and hash."""

import itertools
import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PINS = ROOT / "qgis_plugin/requirements.txt"
#: The extras that a form can call on.
EXTRAS = ("video",)
#: Every pin must have a wheel for each of these.
PLATFORMS = (
    "x86_64-apple-darwin",
    "aarch64-apple-darwin",
    "x86_64-pc-windows-msvc",
    "x86_64-manylinux_2_28",
)
PYTHONS = ("3.11", "3.12", "3.13")
OLDEST_MACOS = "14.0"


def wanted() -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = [each for name in EXTRAS for each in project["optional-dependencies"].get(name, ())]
    return [*project["dependencies"], *extras, "uv"]


def uv(*arguments: object, given: str = "") -> None:
    command = [sys.executable, "-m", "uv", "pip", *map(str, arguments), "--quiet", "--no-build"]
    environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": OLDEST_MACOS}
    subprocess.run(command, input=given, text=True, check=True, env=environment)


def main() -> None:
    """Pins that still fit are kept, unless ``--upgrade`` is given."""
    compiling = ("compile", "-", "--output-file", PINS, "--python-version", PYTHONS[0])
    plain = ("--generate-hashes", "--no-header", "--no-annotate")
    # Intel Macs have the fewest wheels, so their versions are chosen first and then preferred.
    for scope in (("--python-platform", PLATFORMS[0], *sys.argv[1:]), ("--universal",)):
        uv(*compiling, *plain, *scope, given="\n".join(wanted()))
    with tempfile.TemporaryDirectory() as empty:
        for platform, python in itertools.product(PLATFORMS, PYTHONS):
            where = ("--python-platform", platform, "--python-version", python)
            uv("sync", PINS, "--dry-run", "--require-hashes", "--target", empty, *where)


if __name__ == "__main__":
    main()
