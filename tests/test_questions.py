"""What the plugin's panels ask, answered from GeoPackages alone."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import geobn
from geobn.cli.main import main
from geobn.cli.queries import QUESTIONS
from geobn.demo.crashes import simulate_crashes, simulate_lots
from geobn.demo.expressway import Expressway
from geobn.lanes.diagnosis import find
from geobn.routes.turns import Place, SavedTurns, turn_table


def ask(name, path, **values):
    return json.loads(json.dumps(QUESTIONS[name](str(path), **values)))


def table_of(drawing):
    table = pd.DataFrame(drawing["rows"], columns=list(drawing["fields"]))
    return table.assign(shape=shapely.from_wkb(drawing["shapes"]))


@pytest.fixture(scope="module")
def traced(town, tmp_path_factory):
    routes = geobn.infer_routes(town.roads, town.cameras, town.sightings)
    routes.layers.setdefault(
        "turns", turn_table(routes.inference.chain, routes.inference.rates.silence_cost)
    )
    return routes, routes.to_file(tmp_path_factory.mktemp("routes") / "routes.gpkg")


@pytest.fixture(scope="module")
def diagnosed(town, tmp_path_factory):
    lots = simulate_lots(town.roads)
    diagnosis = geobn.diagnose_parking(simulate_crashes(lots, lots.index.to_numpy() < 4), lots)
    return diagnosis, diagnosis.to_file(tmp_path_factory.mktemp("parking") / "parking.gpkg")


def test_a_trace_between_cameras_equals_the_live_models(traced):
    routes, path = traced
    spots = routes.cameras[~routes.cameras.direction_inferred].set_index("camera_id").geometry
    pairs = routes.paths.query("rank == 2 and expected_vehicles > 0")
    pairs = pairs[pairs.from_camera.isin(spots.index) & pairs.to_camera.isin(spots.index)]
    assert len(pairs) >= 5
    for pair in pairs.head(5).itertuples():
        start, end = (spots[each].coords[0] for each in (pair.from_camera, pair.to_camera))
        drawn = table_of(ask("routes", path, start=start, end=end, reach=1e-3)["drawing"])
        live = routes.segment_probabilities(pair.from_camera, pair.to_camera).probability
        assert sorted(drawn.probability) == pytest.approx(sorted(live[live >= 0.005]), abs=1e-3)


def test_saved_turns_match_enumerating_every_route():
    # Two ways from link 0 to link 3, and a third that only a copy of link 1 could take.
    moves = [(0, 0, 1, 0, 1.0), (0, 0, 2, 0, 1.5), (1, 0, 3, 0, 1.0), (2, 0, 3, 0, 1.2)]
    moves += [(1, 1, 2, 0, 0.1)]
    table = pd.DataFrame(
        moves, columns=["from_segment", "from_copy", "to_segment", "to_copy", "cost"]
    )
    table = table.assign(
        from_direction=1, to_direction=1, silence_cost=2.0 * (table.to_segment == 1)
    )
    links = pd.DataFrame({"segment_id": range(4), "direction": 1})
    turns = SavedTurns(table, links, np.full(4, 100.0))
    start, end = (Place(np.array([link]), np.array([50.0])) for link in (0, 3))
    for unseen, costs in ((False, [2.0, 2.7]), (True, [4.0, 2.7])):
        chances = np.exp(-np.array(costs)) / np.exp(-np.array(costs)).sum()
        fan = turns.between(start, end, unseen=unseen)
        assert fan.of_link == pytest.approx([1, *chances, 1])
        assert fan.probability == pytest.approx(sorted(chances, reverse=True))
    assert turns.between(end, start, unseen=False) is None


@given(st.integers(0, 10_000), st.integers(0, 10_000), st.floats(0.05, 0.45))
def test_routes_between_any_two_places_join_them_along_the_roads(traced, first, second, along):
    routes, path = traced
    roads = routes.network.segments.query("reach == 'main'").geometry
    start = roads.iloc[first % len(roads)].interpolate(along, normalized=True)
    end = roads.iloc[second % len(roads)].interpolate(1 - along, normalized=True)
    answer = ask("routes", path, start=start.coords[0], end=end.coords[0], reach=0)
    lines = shapely.from_wkb(answer["table"]["shapes"])
    assert shapely.distance(shapely.get_point(lines, 0), start).max() < 0.01
    assert shapely.distance(shapely.get_point(lines, -1), end).max() < 0.01
    km = [float(row[1]) for row in answer["table"]["rows"]]
    assert km == pytest.approx(shapely.length(lines) / 1000, abs=0.01)
    drawn = table_of(answer["drawing"])
    # Every vehicle leaves by one of the first road's two directions.
    assert drawn.probability[shapely.dwithin(drawn["shape"], start, 0.01)].sum() > 0.99


def test_a_roads_pairs_are_those_whose_paths_cover_it(traced):
    routes, path = traced
    road = routes.flows.nlargest(1, "expected_vehicles").geometry.iloc[0]
    spot = road.interpolate(0.4, normalized=True)
    passing = routes.paths[routes.paths.dwithin(spot, 1e-4) & (routes.paths.expected_vehicles > 0)]
    expected = passing.groupby(["from_camera", "to_camera"]).expected_vehicles.sum()
    rows = ask("through", path, at=spot.coords[0])["table"]["rows"]
    found = {(start, end): float(vehicles) for start, end, vehicles, _ in rows}
    assert found == pytest.approx(expected.to_dict(), abs=0.51)


def test_a_journey_follows_the_gaps_and_no_plate_is_offered(traced, town):
    routes, path = traced
    vehicles = ask("vehicles", path)
    assert set(vehicles).isdisjoint(town.sightings.vehicle_id)
    gaps = routes.gaps[routes.gaps.vehicle_id == vehicles[0]]
    shapes = shapely.from_wkb(ask("journey", path, vehicle=vehicles[0].upper())["table"]["shapes"])
    assert list(shapes) == list(routes.paths.set_index("path_id").geometry[gaps.path_id])


def test_without_evidence_the_map_is_the_results_own(diagnosed):
    diagnosis, path = diagnosed
    scenario = table_of(ask("what_if", path, given={}, shapes=True)["drawing"])
    assert list(scenario.expected_cost) == pytest.approx(list(diagnosis.sites.expected_cost))
    assert list(scenario.priority) == list(diagnosis.sites.priority)


def test_darkness_ranks_the_planted_unlit_lots_higher_and_states_add_up(diagnosed):
    diagnosis, path = diagnosed
    dark, day = (
        table_of(ask("what_if", path, given={"light": state}, shapes=True)["drawing"])
        for state in ("Dark", "Daylight")
    )
    busy = dark[dark.site_id.isin(diagnosis.sites.query("crashes >= 30").site_id)]
    unlit = busy.site_id.isin(["L1", "L2", "L3", "L4"])
    assert busy.share[unlit].min() > busy.share[~unlit].max()
    both = dark.expected_crashes + day.expected_crashes
    assert list(both) == pytest.approx(list(diagnosis.sites.expected_crashes))


def test_bars_and_the_command_agree_with_pgmpy(diagnosed):
    from pgmpy.inference import VariableElimination

    diagnosis, path = diagnosed
    peer = VariableElimination(diagnosis.network.to_pgmpy())
    expected = peer.query(["damage"], {"light": "Dark"}, show_progress=False).values
    nodes = ask("what_if", path, given={"light": "Dark"}, shapes=False)["nodes"]
    assert next(n["chances"] for n in nodes if n["name"] == "damage") == pytest.approx(expected)
    command = ["ask", str(path), "--target", "damage", "--given", "light=dark", "--json"]
    said = json.loads(CliRunner().invoke(main, command).stdout)
    assert list(said["probabilities"].values()) == pytest.approx(expected)


def test_asking_a_result_without_a_network_says_so(traced):
    done = CliRunner().invoke(main, ["ask", str(traced[1]), "--target", "damage"])
    assert done.exit_code == 2
    assert "holds no network" in done.stderr


def test_a_scenario_never_replaces_its_result(diagnosed, tmp_path):
    path, evidence = diagnosed[1], {"light": "Dark"}
    with pytest.raises(geobn.OutputError, match="one of the inputs"):
        ask("save_scenario", path, given=evidence, output=str(path))
    ask("save_scenario", path, given=evidence, output=str(tmp_path / "dark.gpkg"))
    saved = pyogrio.read_dataframe(tmp_path / "dark.gpkg", layer="scenario")
    assert set(saved.given) == {"light=Dark"}


def test_the_worker_outlives_bad_questions(diagnosed, tmp_path):
    questions = [
        {"ask": "inspect", "values": {"path": str(tmp_path / "gone.gpkg"), "fids": [1]}},
        {"ask": "nothing", "values": {}},
        {"ask": "inspect", "values": {"path": str(diagnosed[1]), "fids": [1]}},
    ]
    lines = "".join(json.dumps(each) + "\n" for each in questions)
    command = [sys.executable, "-m", "geobn.cli.worker"]
    done = subprocess.run(command, input=lines, capture_output=True, text=True, check=True)
    gone, unknown, answered = map(json.loads, done.stdout.splitlines())
    assert "no such file" in gone["error"]
    assert "error" in unknown
    assert answered["result"][0][0]["paragraphs"][0].startswith("Ranked 1 of")


@pytest.fixture(scope="module")
def assessed(tmp_path_factory):
    risk = geobn.assess_lanes(Expressway(seconds=240).simulate()[0])
    return risk, risk.to_file(tmp_path_factory.mktemp("lanes") / "lanes.gpkg")


def test_every_piece_of_road_can_be_inspected_and_a_short_gap_raises_the_risk(assessed, tmp_path):
    risk, path = assessed
    answers = ask("inspect", path, fids=list(range(1, len(risk.risk) + 1)))
    worst = int(risk.risk["rank"].idxmin())
    assert answers[worst][0]["paragraphs"][0].startswith("Ranked 1 of")
    assert f"{risk.risk.attempts[worst]} attempts" in answers[worst][1]["paragraphs"][0]
    states = risk.network.states("room")
    usual, short, long = (
        table_of(ask("what_if", path, given=evidence, shapes=True)["drawing"]).risk
        for evidence in ({}, {"room": states[0]}, {"room": states[-2]})
    )
    assert list(usual) == pytest.approx(list(risk.risk.risk), nan_ok=True)
    assert short.mean() > usual.mean() > long.mean()
    ask("save_scenario", path, given={"room": states[0]}, output=str(tmp_path / "short.gpkg"))
    saved = pyogrio.read_dataframe(tmp_path / "short.gpkg", layer="scenario")
    assert list(saved.risk) == pytest.approx(list(short), nan_ok=True)


def test_only_the_piece_with_planted_short_gaps_gets_a_countermeasure():
    random = np.random.default_rng(0)
    attempts = pd.DataFrame(random.gamma(4, 3, (900, 2)), columns=["room", "angle"])
    attempts["piece_id"] = np.arange(900) % 30
    risk = pd.DataFrame({"piece_id": range(30), "attempts": 30, "vehicle_km": 10.0})
    assert find(attempts, risk).empty
    attempts.loc[attempts.piece_id == 7, "room"] /= 3
    ((piece, evidence),) = find(attempts, risk)[["piece_id", "evidence"]].to_numpy()
    assert piece == 7
    assert "of room" in evidence
    risk.loc[3, "vehicle_km"] = 3
    assert (
        "10.0 attempts per vehicle-km here"
        in find(attempts, risk).set_index("piece_id").evidence[3]
    )


def test_a_result_of_another_method_is_traced_as_it_lists_its_routes(town, tmp_path):
    routes = geobn.infer_routes(town.roads, town.cameras, town.sightings, method="paper")
    best = routes.paths.nlargest(1, "expected_vehicles").iloc[0]
    spots = routes.cameras.set_index("camera_id").geometry
    start, end = (spots[each].coords[0] for each in (best.from_camera, best.to_camera))
    answer = ask("routes", routes.to_file(tmp_path / "paper.gpkg"), start=start, end=end, reach=0.1)
    assert shapely.from_wkb(answer["table"]["shapes"][0]) == best.geometry
