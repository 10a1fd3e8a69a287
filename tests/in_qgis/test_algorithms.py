"""The algorithms through Processing, on every kind of layer."""

import json
import re
import threading
import time
from pathlib import Path

import pytest
from qgis import processing
from qgis.core import (
    QgsApplication,
    QgsExpression,
    QgsFeature,
    QgsFeatureRequest,
    QgsGeometry,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildParameterSource,
    QgsRenderContext,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import Qt, QUrl


def run(algorithm, parameters, **more):
    results = processing.run(algorithm, {"OUTPUT": "TEMPORARY_OUTPUT", **parameters}, **more)
    return results, json.loads(results["SUMMARY"])


def in_memory(source, project):
    layer = QgsVectorLayer(source).materialize(QgsFeatureRequest())
    project.addMapLayer(layer)
    return layer


def test_result_equals_the_command_lines(town, geobn, tmp_path):
    expected = json.loads(geobn("routes", *town.values(), "-o", tmp_path / "cli.gpkg", "--json"))
    feedback, progress = QgsProcessingFeedback(), []
    feedback.progressChanged.connect(progress.append)
    assert run("geobn:routes", town, feedback=feedback)[1] == expected
    assert len(progress) > 5
    assert progress == sorted(progress)


def test_temporary_and_delimited_layers_give_the_same_gaps(town, project):
    def delimited(name, more):
        address = QUrl.fromLocalFile(town[name]).toString()
        return QgsVectorLayer(f"{address}?type=csv&{more}", name, "delimitedtext")

    sightings = delimited("SIGHTINGS", "geomType=none").materialize(QgsFeatureRequest())
    assert sightings.fields().field("time").isDateOrTime()
    layers = {
        "ROADS": in_memory(town["ROADS"], project),
        "CAMERAS": delimited("CAMERAS", "xField=lon&yField=lat&crs=EPSG:4326"),
        "SIGHTINGS": sightings,
    }
    assert run("geobn:routes", layers)[1] == run("geobn:routes", town)[1]


def test_a_folder_stands_in_for_a_file(town, tmp_path):
    header, *rows = Path(town["SIGHTINGS"]).read_text().splitlines()
    for half in (0, 1):
        (tmp_path / f"{half}.csv").write_text("\n".join([header, *rows[half::2], ""]))
    values = town | {"SIGHTINGS": None}
    assert run("geobn:routes", values | {"SIGHTINGS_FOLDER": str(tmp_path)})[1]["sightings"] == len(
        rows
    )
    with pytest.raises(QgsProcessingException, match="Sightings: choose a file or a folder"):
        run("geobn:routes", values)


def test_filters_selections_and_unsaved_edits_count(town, project):
    roads = QgsVectorLayer(town["ROADS"])
    project.addMapLayer(roads)
    everything = roads.featureCount()
    roads.selectByIds([1, 2, 3])
    selected = QgsProcessingFeatureSourceDefinition(roads.id(), True)
    assert run("geobn:network", {"ROADS": selected})[1]["segments"] == 3

    roads.setSubsetString("highway = 'secondary'")
    assert run("geobn:network", {"ROADS": roads.id()})[1]["segments"] == roads.featureCount()
    assert roads.featureCount() < everything

    roads.setSubsetString("")
    roads.startEditing()
    roads.deleteFeature(5)
    assert run("geobn:network", {"ROADS": roads})[1]["segments"] == everything - 1
    roads.rollBack()


def test_a_filtered_network_keeps_the_ban_drawn_on_a_scratch_layer(town, project):
    roads = QgsVectorLayer(town["ROADS"])
    first, second = (roads.getFeature(i).geometry().asPolyline() for i in (1, 2))
    assert first[0] == second[0]
    bans = QgsVectorLayer(f"LineString?crs={roads.crs().authid()}", "bans", "memory")
    turn = QgsFeature()
    turn.setGeometry(QgsGeometry.fromPolylineXY([first[1], first[0], second[1]]))
    bans.dataProvider().addFeatures([turn])
    results, summary = run("geobn:network", {"ROADS": roads, "TURN_BANS": bans})
    assert summary["banned_turns"] == 1

    segments = QgsVectorLayer(results["SEGMENTS_LAYER"])
    segments.setSubsetString("segment_id <= 40")
    summary = run("geobn:network", {"ROADS": segments})[1]
    assert (summary["segments"], summary["banned_turns"]) == (40, 1)


@pytest.mark.parametrize("algorithm", ["network", "routes", "parking"])
def test_every_loaded_feature_has_a_symbol_and_fields_have_aliases(algorithm, town, project):
    plate = re.search(r"SIM\d+", Path(town["SIGHTINGS"]).read_text())[0]
    values = town | {"VEHICLE": plate} if algorithm == "routes" else {"ROADS": town["ROADS"]}
    if algorithm == "parking":
        folder = Path(town["ROADS"]).parent
        lots = in_memory(str(folder / "simulated_lots.gpkg"), project)
        values = {"CRASHES": str(folder / "simulated_crashes.csv"), "SITES": lots}
    processing.runAndLoadResults(f"geobn:{algorithm}", values | {"OUTPUT": "TEMPORARY_OUTPUT"})
    layers = [each for each in project.mapLayers().values() if each.providerType() == "ogr"]
    assert len(layers) == {"network": 3, "routes": 7, "parking": 5}[algorithm]
    for layer in layers:
        assert all(field.alias() for field in layer.fields() if field.name() != "fid")
        if not layer.isSpatial():
            continue
        renderer, context = layer.renderer().clone(), QgsRenderContext()
        assert renderer.type() == "RuleRenderer"
        renderer.startRender(context, layer.fields())
        for feature in layer.getFeatures():
            context.expressionContext().setFeature(feature)
            assert len(renderer.symbolsForFeature(feature, context)) == 1
        renderer.stopRender(context)


def test_map_tip_shows_a_sites_name_as_text_and_a_saved_model_is_taken(town):
    folder = Path(town["ROADS"]).parent
    lots = QgsVectorLayer(str(folder / "simulated_lots.gpkg")).materialize(QgsFeatureRequest())
    renamed = {lots.fields().indexOf("name"): "<img src=x> [% 1 + 1 %]"}
    lots.dataProvider().changeAttributeValues(dict.fromkeys(lots.allFeatureIds(), renamed))
    crashes = {"CRASHES": str(folder / "simulated_crashes.csv"), "SITES": lots}
    model = run("geobn:parking", crashes)[0]["OUTPUT"]
    results, _ = run("geobn:parking", {"SITES": lots, "MODEL": model})
    sites = QgsVectorLayer(results["SITES_LAYER"])
    context = sites.createExpressionContext()
    context.setFeature(next(sites.getFeatures()))
    tip = QgsExpression.replaceExpressionText(sites.mapTipTemplate(), context)
    assert "<b>Name</b>: &lt;img src=x> [% 1 + 1 %]<br>" in tip


def test_model_feeds_a_network_into_routes(town, project, tmp_path):
    source = QgsProcessingModelChildParameterSource
    model = QgsProcessingModelAlgorithm("chain")
    steps = {
        "network": {"ROADS": source.fromStaticValue(town["ROADS"])},
        "routes": {
            "ROADS": source.fromChildOutput("network", "SEGMENTS_LAYER"),
            "CAMERAS": source.fromStaticValue(town["CAMERAS"]),
            "SIGHTINGS": source.fromStaticValue(town["SIGHTINGS"]),
        },
    }
    for name, sources in steps.items():
        child = QgsProcessingModelChildAlgorithm(f"geobn:{name}")
        child.setChildId(name)
        for parameter, value in sources.items():
            child.addParameterSources(parameter, [value])
        model.addChildAlgorithm(child)
    count = QgsProcessingModelChildAlgorithm("native:extractbyexpression")
    count.setChildId("stops")
    count.addParameterSources("INPUT", [source.fromChildOutput("routes", "CAMERAS_LAYER")])
    count.addParameterSources("EXPRESSION", [source.fromStaticValue("reads > 0")])
    model.addChildAlgorithm(count)
    context = QgsProcessingContext()
    context.setProject(project)
    results, succeeded = model.run({}, context, QgsProcessingFeedback())
    assert succeeded
    assert json.loads(results["CHILD_RESULTS"]["routes"]["SUMMARY"])["status"]["routed"] > 1000


def test_batch_dialog_runs_each_row(town, tmp_path, project):
    from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog

    if not hasattr(BatchAlgorithmDialog, "execute"):
        pytest.skip("this QGIS's batch dialog cannot be given rows by a script")
    algorithm = QgsApplication.processingRegistry().createAlgorithmById("geobn:routes")
    rows = [town | {"METHOD": i, "OUTPUT": str(tmp_path / f"{i}.gpkg")} for i in (0, 1)]
    dialog = BatchAlgorithmDialog(algorithm, None)
    dialog.execute(rows)
    deadline = time.monotonic() + 60
    while not (tmp_path / "1.html").exists() and time.monotonic() < deadline:
        QgsApplication.processEvents()
    assert "published weights" not in (tmp_path / "0.html").read_text()
    assert "published weights" in (tmp_path / "1.html").read_text()


@pytest.mark.parametrize("percent", [10, 80])
def test_cancelling_from_another_thread_leaves_nothing(percent, town, tmp_path):
    feedback = QgsProcessingFeedback()

    def cancel(progress):
        if progress >= percent:
            threading.Timer(0.05, feedback.cancel).start()

    feedback.progressChanged.connect(cancel, Qt.ConnectionType.DirectConnection)
    results = processing.run(
        "geobn:routes", town | {"OUTPUT": str(tmp_path / "out.gpkg")}, feedback=feedback
    )
    assert feedback.isCanceled()
    assert not results
    assert not list(tmp_path.iterdir())


def test_bad_input_is_one_plain_message(town):
    with pytest.raises(QgsProcessingException, match="no column for vehicle_id") as raised:
        run("geobn:routes", town | {"SIGHTINGS": town["CAMERAS"]})
    assert "geobn/io" not in str(raised.value)


def test_a_filtered_input_is_never_overwritten(town):
    roads = QgsVectorLayer(town["ROADS"])
    roads.setSubsetString("segment_id < 9")
    before = Path(town["ROADS"]).read_bytes()
    with pytest.raises(QgsProcessingException, match="one of the inputs"):
        run("geobn:network", {"ROADS": roads, "OUTPUT": town["ROADS"], "OVERWRITE": True})
    assert Path(town["ROADS"]).read_bytes() == before


@pytest.mark.parametrize("python", ["", "/no/such/python"])
def test_a_missing_interpreter_points_to_the_settings(python, town, monkeypatch):
    monkeypatch.setenv("GEOBN_PYTHON", python)
    with pytest.raises(QgsProcessingException, match="Settings > Options > geobn"):
        run("geobn:network", {"ROADS": town["ROADS"]})
