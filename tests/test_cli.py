import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from geobn.cli.main import main
from geobn.cli.running import JOBS
from geobn.cli.worker import describe_jobs

ROOT = Path(__file__).resolve().parents[1]


def geobn(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def files(town, tmp_path):
    town.roads.to_file(tmp_path / "roads.gpkg")
    town.cameras.to_csv(tmp_path / "cameras.csv", index=False)
    town.sightings.to_csv(tmp_path / "reads.csv", index=False)
    return [tmp_path / name for name in ("roads.gpkg", "cameras.csv", "reads.csv")]


def test_demo_links_every_result_and_says_that_it_is_simulated(demo):
    links = re.findall('href="(.*?)"', (demo / "index.html").read_text(encoding="utf-8"))
    assert sorted(links) == sorted(f"{job}.{kind}" for job in JOBS for kind in ("html", "gpkg"))
    for job in JOBS:
        assert "are simulated" in (demo / f"{job}.html").read_text(encoding="utf-8")
        assert (demo / f"{job}.gpkg").stat().st_size
    assert geobn("demo", "-o", demo).exit_code == 2


def test_network_feeds_routes_and_json_is_one_object(files, tmp_path):
    direct = geobn("routes", *files, "-o", tmp_path / "a.gpkg", "--json")
    assert "segments" in geobn("network", files[0], "-o", tmp_path / "net.gpkg").stdout
    chained = geobn(
        "routes", tmp_path / "net.gpkg", *files[1:], "-o", tmp_path / "b.gpkg", "--json"
    )
    assert json.loads(direct.stdout) == json.loads(chained.stdout)
    assert json.loads(direct.stdout)["status"]["routed"] > 500


@pytest.mark.parametrize(
    ("which", "damage", "message"),
    [
        (0, lambda data: data[: len(data) // 2], "cut off"),
        (1, lambda data: data.replace(b"lon,lat", b"lat,lon"), "swapped"),
        (1, lambda data: data.replace(b"lon,lat", b"x,y"), "--crs"),
        (1, lambda data: data.replace(b"lat", b"other"), "no column for lat"),
        (2, lambda data: b"", "empty"),
        (2, lambda data: data[:-15], "cut off"),
        (2, lambda data: data.replace(b"time", b"when"), "--time-column"),
        (2, lambda data: data.replace(b",C", b",X"), "unknown camera"),
    ],
)
def test_bad_input_exits_2_with_one_message_and_no_output(which, damage, message, files, tmp_path):
    files[which].write_bytes(damage(files[which].read_bytes()))
    done = geobn("routes", *files, "-o", tmp_path / "out.gpkg")
    assert done.exit_code == 2
    (line,) = done.stderr.splitlines()
    assert files[which].name in line
    assert message in line
    assert set(tmp_path.iterdir()) == set(files)


@pytest.mark.parametrize(
    "option",
    [("--timezone", "Mars"), ("--peak-hours", "noon"), ("--snap-m", "-1"), ("--snap-m", "nan")],
)
def test_bad_options_are_named(option, files, tmp_path):
    done = geobn("routes", *files, "-o", tmp_path / "out.gpkg", *option)
    assert done.exit_code == 2
    assert option[0] in done.stderr


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "geobn", "routes", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--keep-ids" in done.stdout
    assert "numpy" not in done.stderr


def test_the_plugins_copy_of_the_jobs_is_current():
    assert (ROOT / "qgis_plugin/jobs.json").read_text() == describe_jobs(), "run `make jobs`"
