"""What version 0.1.0 wrote must open whole. The archive, of simulated data, is never remade."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import geobn
from geobn import bayes
from geobn.cli.asking import answer
from geobn.demo.expressway import Expressway
from geobn.results.stored import Stored


@pytest.fixture(autouse=True)
def then(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).parent / "fixtures/format_1.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("as_written.json").read_text())


def test_every_layer_opens_with_all_its_rows(then):
    for name, layers in then["rows"].items():
        stored = Stored(name)
        assert {layer: len(stored[layer]) for layer in layers} == layers


def test_the_network_and_the_learned_routes_serve_again(then):
    assert geobn.load_network("network.gpkg").summary["length_km"] == then["length_km"]
    again = geobn.infer_routes("network.gpkg", "cameras.csv", "sightings.csv", model="routes.gpkg")
    assert again.flows.expected_vehicles.sum() == pytest.approx(then["flow"], rel=1e-3)


def test_the_crash_model_gives_the_same_answers(then):
    given = {"crash_type": then["crash_type"]}
    planned = Stored("parking.gpkg")["sites"][["geometry"]]
    scored = geobn.diagnose_parking(sites=planned, model="parking.gpkg")
    for network in (bayes.load("network.json"), scored.network):
        assert network.ask("damage", given).tolist() == pytest.approx(then["damage"])


def test_the_lane_model_gives_the_same_answers(then):
    asked = answer("lanes.gpkg", "conflict", ["room=3"])
    assert asked["probabilities"]["yes"] == pytest.approx(then["conflict"])
    scored = geobn.assess_lanes(Expressway(seconds=60).simulate()[0], model="lanes.gpkg")
    assert scored.summary["risk_basis"] == "network"


def test_the_calibration_places_a_pixel_as_it_did(then):
    view = geobn.project_camera("frame.png", "camera.gpkg")
    np.testing.assert_allclose(view.to_map([[600, 500]]), then["place"], atol=1e-3, rtol=0)
