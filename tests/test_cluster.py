import operator
import socket
import subprocess
import sys

import pytest
from clusters import local_cluster

from geobn import InputError, cluster
from geobn.io.layers import parse_crs


@pytest.fixture(scope="module")
def two_workers():
    with local_cluster() as running:
        yield running


def test_results_come_in_order_here_and_on_a_cluster(two_workers):
    for address in (None, two_workers.scheduler_address):
        with cluster.connect(address) as workers:
            assert list(workers.map(operator.sub, range(30), 100)) == list(range(100, 70, -1))


def test_a_workers_message_reaches_the_user(two_workers):
    with (
        cluster.connect(two_workers.scheduler_address) as workers,
        pytest.raises(InputError, match="is not a CRS"),
    ):
        list(workers.map(parse_crs, ["nowhere"]))


def test_an_absent_scheduler_gets_one_message(monkeypatch):
    monkeypatch.setattr(cluster, "WAIT_S", 0.3)
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{own.getsockname()[1]}"
        with pytest.raises(InputError, match="no Dask scheduler answers"), cluster.connect(address):
            pass


def test_nothing_imports_dask_without_a_scheduler():
    script = (
        "import sys, geobn; from geobn.demo.town import simulate_town;"
        "town = simulate_town(blocks=6, trips=100);"
        "geobn.infer_routes(town.roads, town.cameras, town.sightings);"
        "assert not {'dask', 'distributed'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
