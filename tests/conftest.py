import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from geobn.cli.main import main
from geobn.demo.town import simulate_town

os.environ["MPLBACKEND"] = "Agg"
settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data, which is not part of the project."""
    folder = Path(os.environ.get("GEOBN_SHARED", Path(__file__).resolve().parents[2] / "shared"))
    if not (folder / "data").is_dir():
        reason = "needs the real data sets in ../shared or $GEOBN_SHARED"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
    return folder


@pytest.fixture(scope="session")
def porto(shared):
    return shared / "data/porto"


@pytest.fixture(scope="session")
def town():
    return simulate_town(seed=5, blocks=12, cameras=25, trips=1500)


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The folder that ``geobn demo`` wrote. Its name has a space and an accent, as users' do."""
    folder = tmp_path_factory.mktemp("my café ") / "demo-output"
    done = CliRunner().invoke(main, ["demo", "-o", str(folder)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return folder
