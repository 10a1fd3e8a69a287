"""Folders, parts and clusters give the result of one table in one process."""

import os
import signal

import numpy as np
import pandas as pd
import pyogrio
import pytest
from builders import cameras, grid, sightings, two_ways
from clusters import local_cluster
from hypothesis import given
from hypothesis import strategies as st

from geobn import InputError, assess_coverage, infer_routes
from geobn.io import cells, spool
from geobn.io.parts import Parts
from geobn.io.table import Column
from geobn.routes import chain, search

ENDS = cameras(A=(-100, 0, 90), B=(700, 0, 90))
OPTIONS = {"windows": "day", "through_segment": "Simulated Street 3", "skip_check": True}
LAYERS = ("flows", "paths", "cameras", "matrix", "trip_matrix", "outages", "window_flows")


@pytest.fixture(scope="module")
def reads(town):
    """With repeats, and the busiest camera down on the first afternoon."""
    table = pd.concat([town.sightings, town.sightings.head(30)]).sort_values("time", kind="stable")
    lost = table.time.between("2030-05-14 11:00", "2030-05-14 20:00")
    return table[~(lost & (table.camera_id == table.camera_id.mode()[0]))].reset_index(drop=True)


@pytest.fixture(scope="module")
def whole(town, reads):
    return infer_routes(town.roads, town.cameras, reads, keep_ids=True, **OPTIONS)


def assert_alike(found, expected, names):
    for name in names:
        pd.testing.assert_frame_equal(getattr(found, name), getattr(expected, name), obj=name)


def test_a_folder_worked_through_in_small_parts(town, reads, whole, tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "ROWS_AT_ONCE", 150)
    monkeypatch.setattr(spool, "IN_MEMORY_BYTES", 1000)
    monkeypatch.setattr(cells, "BLOCK_BYTES", 4000)
    (folder := tmp_path / "reads/may").mkdir(parents=True)
    reads[0::3].to_parquet(folder / "a.parquet")
    reads[1::3].to_csv(folder / "b.CSV", sep=";", index=False)
    reads[2::3].rename(columns={"vehicle_id": "Plate"}).to_csv(folder / "c.csv.gz")
    reads[:0].to_csv(folder / "holiday.csv")
    (folder / "_SUCCESS").touch()
    (folder / "notes.docx").write_text("?")
    result = infer_routes(town.roads, town.cameras, folder.parent, keep_ids=True, **OPTIONS)
    path = result.to_file(tmp_path / "out.gpkg")

    assert len(result.inference.demand.parts) > 5
    assert len(whole.outages)
    assert result.summary == whole.summary
    assert_alike(result, whole, [*LAYERS, "through_flows", "through_trips"])
    key = ["vehicle_id", "from_time"]
    gaps = [each.gaps.sort_values(key, ignore_index=True) for each in (result, whole)]
    pd.testing.assert_frame_equal(*gaps)
    assert result.gaps.groupby("vehicle_id", sort=False).from_time.min().is_monotonic_increasing
    unread = result.rejected.query("input == 'may/b.CSV' and reason == 'plate not read'").row
    assert unread.tolist() == list(np.flatnonzero(reads[1::3].vehicle_id == "NOREAD") + 2)
    assert any("may/notes.docx" in notice for notice in result.notices)
    assert pyogrio.read_info(path, layer="gaps")["features"] == len(whole.gaps)


def test_a_column_may_be_in_the_folders_names(town, reads, whole, tmp_path):
    reads.to_parquet(tmp_path / "reads", partition_cols=["camera_id"])
    result = infer_routes(town.roads, town.cameras, tmp_path / "reads", **OPTIONS)
    assert_alike(result, whole, LAYERS)


def test_plates_in_folder_names_are_not_written(tmp_path):
    reads = sightings(("SECRET", "A", 0), ("SECRET", "B", 99), ("SECRET", "retired", 200))
    reads.to_parquet(tmp_path / "reads", partition_cols=["vehicle_id"])
    result = infer_routes(two_ways(), ENDS, tmp_path / "reads")
    assert len(result.rejected) == 1
    assert "SECRET" not in result.report() + result.rejected.to_csv()


def write_days(folder, *days):
    for number, day in enumerate(days):
        rows = f"plate,camera,time\nV{number},A,{day.format('08:00')}\n"
        (folder / f"{number}.csv").write_text(f"{rows}V{number},B,{day.format('08:01')}\n")
    return folder


def test_one_files_dates_settle_those_of_the_others(tmp_path):
    write_days(tmp_path, "05/06/2024 {}", "05/13/2024 {}")
    gaps = infer_routes(two_ways(), ENDS, tmp_path).gaps
    assert gaps.from_time.dt.strftime("%b %d").tolist() == ["May 06", "May 13"]


@pytest.mark.parametrize(
    ("days", "message"),
    [
        ((), "no .csv or .parquet"),
        (("05/06/2024 {}", "05/07/2024 {}"), "--date-order"),
        (("13/05/2024 {}", "05/14/2024 {}"), "0.csv has the day first and 1.csv the month"),
        (("2024-05-13 {}Z", "2024-05-14 {}"), "0.csv and 1.csv.*--timezone"),
        (("{}", "{}"), "no date"),
    ],
)
def test_files_that_do_not_agree_are_refused(days, message, tmp_path):
    with pytest.raises(InputError, match=message):
        infer_routes(two_ways(), ENDS, write_days(tmp_path, *days))


def test_long_numbers_for_plates_stay_apart(tmp_path):
    plates = pd.array([2**60, 2**60, 2**60 + 1, 2**60 + 1, None], "Int64")
    reads = sightings(*[(0, at, 99 * i) for i, at in enumerate("ABABA")]).assign(vehicle_id=plates)
    reads.to_parquet(tmp_path / "reads.parquet")
    assert infer_routes(two_ways(), ENDS, tmp_path).summary["vehicles"] == 2


@given(
    st.lists(st.sampled_from(["a", "São", "x\ny", 'q"', "p,q", "São Tomé à noite"]), min_size=30),
    st.integers(200, 300),
    st.sampled_from(["utf-8", "utf-16"]),
)
def test_blocks_may_end_anywhere(tmp_path_factory, values, block_bytes, encoding):
    path = tmp_path_factory.mktemp("blocks") / "a.csv"
    frame = pd.DataFrame({"id": range(len(values)), "name": values})
    frame.to_csv(path, index=False, encoding=encoding, quoting=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cells, "BLOCK_BYTES", block_bytes)
        tables = list(Parts(path, "things", [Column("id", "id"), Column("name", "name")], None))
    names = pd.concat(table.text("name") for table in tables)
    assert (names.tolist(), names.index.tolist()) == (values, list(range(2, len(values) + 2)))


@pytest.mark.parametrize("large", [False, True])
def test_searching_a_cut_out_equals_searching_everything(large, monkeypatch):
    random = np.random.default_rng(0)
    places = {f"C{i}": (100 * i + 50, 100 * random.integers(4), 90) for i in range(0, 300, 6)}
    names, roads = list(places), grid(301, 4).assign(speed=lambda r: random.uniform(20, 60, len(r)))
    pairs = [*zip(names, names[2:], strict=False), (names[0], names[-1])]
    reads = sightings(
        *[(n, at, 4000 * i) for n, pair in enumerate(pairs) for i, at in enumerate(pair)]
    )
    results = []
    for views in (1000, 3):
        monkeypatch.setattr(search, "VIEWS_AT_ONCE", views)
        results.append(infer_routes(roads, cameras(**places), reads, stop_minutes=1000))
        # On a large network the last pair, 29 km apart, is sought by way of the whole batch.
        for module in [chain, search] * large:
            monkeypatch.setattr(module, "LARGE", 0)
    assert results[1].summary["status"]["routed"] == len(pairs)
    assert_alike(*results, ["paths"] if not large else [])
    exact, cut_out = (each.flows.expected_vehicles.fillna(0) for each in results)
    assert cut_out.to_numpy() == pytest.approx(exact, abs=0.01 if large else 1e-9)


def test_a_cluster_gives_the_same_result_even_if_a_worker_dies(town, reads, monkeypatch):
    monkeypatch.setattr(search, "VIEWS_AT_ONCE", 1)
    inputs, options = (town.roads, town.cameras, reads), OPTIONS | {"skip_check": False}
    options["history"] = town.known_routes.head(9)
    alone = infer_routes(*inputs, **options)
    with local_cluster() as cluster:
        address, ended = cluster.scheduler_address, []

        def end_a_worker(fraction, step):
            if step == "Weighing routes" and not ended:
                ended.append(cluster.workers[0])
                os.kill(ended[0].pid, signal.SIGTERM)

        for progress in (lambda *_: None, end_a_worker):
            shared = infer_routes(*inputs, **options, scheduler=address, progress=progress)
            assert shared.summary == alone.summary
            for name in [*LAYERS, "gaps", "through_flows"]:
                assert getattr(shared, name).equals(getattr(alone, name)), name
        assert ended
        coverage = assess_coverage(*inputs, add=3, scheduler=address)
    assert_alike(coverage, assess_coverage(*inputs, add=3), ["blind_zones", "proposed_cameras"])
