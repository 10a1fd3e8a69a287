import geopandas as gpd
import networkx as nx
import numpy as np
import osmnx
import pandas as pd
import pyproj
import pytest
import shapely
from builders import grid, layer, moves, two_ways
from geopandas.testing import assert_geodataframe_equal
from hypothesis import given
from hypothesis import strategies as st

from geobn import InputError, load_network

ACROSS, UP = [(-100, 0), (100, 0)], [(0, -100), (0, 100)]
JOINED = {("1", "2"), ("2", "1")}


@pytest.mark.parametrize("end", [(0, 0), (0, 0.6), (0, -0.6)])
def test_t_junction_without_a_vertex(end):
    network = load_network(layer(ACROSS, [(0, 100), end]))
    assert moves(network) == JOINED
    assert network.segments.length_m.round().tolist() == [100, 100, 100]
    assert network.problems.kind.tolist() == ["t_junction"]


def test_ends_join_only_within_the_tolerance():
    roads = layer(ACROSS, [(103, 0), (200, 0)])
    assert not moves(load_network(roads))
    network = load_network(roads, join_within_m=4)
    assert moves(network) == JOINED
    assert network.segments.geometry[0].coords[-1] == network.segments.geometry[1].coords[0]


def test_plain_crossings_join_only_when_asked_and_never_on_a_bridge():
    assert not moves(load_network(layer(ACROSS, UP)))
    assert moves(load_network(layer(ACROSS, UP), join_crossings=True)) == JOINED
    assert not moves(load_network(layer(ACROSS, UP, bridge=["F", "T"]), join_crossings=True))


@pytest.mark.parametrize(("height", "expected"), [(0.5, JOINED), (6, set())])
def test_shared_vertices_join_unless_their_heights_differ(height, expected):
    low = [(-100, 0, 0), (0, 0, 0), (100, 0, 0)]
    assert moves(load_network(layer(low, [(0, -100, 0), (0, 0, height), (0, 100, 0)]))) == expected


def test_multi_part_lines_and_rows_that_are_not_roads():
    parts = shapely.MultiLineString([ACROSS, [(100, 0), (100, 50)]])
    roads = layer(
        parts, shapely.Point(0, 0), shapely.LineString(), UP, highway=["", "", "", "steps"]
    )
    network = load_network(roads)
    assert network.segments.source_id.tolist() == ["1", "1"]
    assert network.rejected.row.tolist() == [2, 3, 4]


@given(st.integers(0, 2**32 - 1))
def test_a_carelessly_drawn_grid_is_repaired_to_the_clean_one(seed):
    random, clean = np.random.default_rng(seed), grid(4, 3)
    rough = clean.geometry.transform(lambda xy: xy + random.uniform(-0.3, 0.3, xy.shape))
    shuffled = clean.set_geometry(rough).sample(frac=1, random_state=random)
    assert moves(load_network(shuffled)) == moves(load_network(clean))


@given(st.integers(0, 2**32 - 1))
def test_joined_crossings_match_shapelys_noding(seed):
    lines = np.random.default_rng(seed).uniform(0, 1000, (7, 3, 2))
    roads = layer(*lines)
    roads = roads[roads.is_simple]
    network = load_network(roads, join_crossings=True, join_within_m=0)
    pieces = shapely.get_parts(shapely.node(shapely.multilinestrings(roads.geometry.values)))
    expected = np.sort(shapely.length(pieces))
    assert np.sort(network.segments.length) == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("crs", [4326, 3857, 2154, "+proj=utm +zone=31 +units=us-ft"])
def test_lengths_are_ground_metres_in_any_crs(crs):
    roads = two_ways().to_crs(crs)
    network = load_network(roads)
    geodesic = roads.to_crs(4326).geometry.map(pyproj.Geod(ellps="WGS84").geometry_length)
    assert network.segments.length_m.tolist() == pytest.approx(geodesic.tolist(), abs=0.01)
    assert network.segments.crs == roads.crs


@pytest.mark.parametrize(
    ("codes", "options"),
    [
        ({"oneway": ["yes", "-1", "no", None]}, {}),
        ({"ONEWAY": ["F", "T", "B", "B"]}, {}),
        ({"Dir": [1, -1, 0, np.nan]}, {}),
        ({"one_way": ["FT", "TF", "", ""]}, {}),
        ({"other_tags": ['"oneway"=>"yes"', '"a"=>"b","oneway"=>"-1"', "", None]}, {}),
        (
            {"flow": [2, 3, 1, 1]},
            {"oneway_column": "flow", "oneway_values": "1=both,2=forward,3=backward"},
        ),
    ],
)
def test_direction_columns(codes, options):
    travel = load_network(two_ways(**codes), **options).segments.travel
    assert travel.tolist() == ["forward", "backward", "both", "both"]


@pytest.mark.parametrize("codes", [["T", "F", "F", "F"], [1, 2, 3, 1], list("NESW")])
def test_unclear_direction_codes_are_not_guessed(codes):
    with pytest.raises(InputError, match="--oneway-values"):
        load_network(two_ways(oneway=codes))


def test_speed_units_come_from_the_value_the_column_or_the_option():
    for roads, options in (
        (two_ways(speed="25 mph"), {}),
        (two_ways(SPEED_MPH=25), {}),
        (two_ways(limit=25.0), {"speed_column": "limit", "speed_unit": "mph"}),
    ):
        assert load_network(roads, **options).segments.speed_kmh[0] == pytest.approx(40.2336)


def test_a_road_drawn_once_for_each_direction_becomes_one_segment():
    segments = load_network(layer(ACROSS, ACROSS[::-1], oneway="yes", speed=[30, 50])).segments
    assert segments[["travel", "speed_kmh", "back_speed_kmh"]].to_numpy().tolist() == [
        ["both", 30, 50]
    ]


def test_uncut_lines_keep_their_ids_and_cut_ones_take_unused_ids():
    segments = load_network(layer(ACROSS, [(0, 100), (0, 0)], link_id=[70, 20])).segments
    assert segments.segment_id.tolist() == [71, 72, 20]
    assert segments.source_id.tolist() == ["70", "70", "20"]


def test_islands_and_one_way_traps():
    spurs = layer([(0, 0), (-50, 0)], [(100, -50), (100, 0)], [(900, 0), (950, 0)], oneway="yes")
    roads = pd.concat([grid(2, 2, oneway="no"), spurs.assign(segment_id=[7, 8, 9])])
    problems = load_network(roads).problems
    assert dict(zip(problems.segment_id, problems.kind, strict=True)) == {
        7: "no_way_out",
        8: "no_way_in",
        9: "island",
    }


def test_coordinates_that_cannot_be_placed():
    bare = two_ways().set_crs(None, allow_override=True)
    with pytest.raises(InputError, match=r"no CRS.*--crs"):
        load_network(bare)
    assert load_network(bare, crs="EPSG:32631").summary["segments"] == 4
    with pytest.raises(InputError, match="not degrees"):
        load_network(bare.set_crs(4326))
    with pytest.raises(InputError, match="1,000 km"):
        load_network(layer(ACROSS, [(0, 0), (0, -4e6)]))


def test_a_cut_off_shapefile_is_refused(tmp_path):
    grid(4, 4).to_file(path := tmp_path / "roads.shp")
    path.write_bytes(path.read_bytes()[:600])
    with pytest.raises(InputError, match="cut off"):
        load_network(path)


@pytest.mark.parametrize(
    "closure",
    [
        pd.DataFrame({"Segment ID": [2]}),
        pd.DataFrame({"name": ["high st"]}),
        layer(shapely.Point(300, 4)),
        layer([(-5, 3), (606, -2)]),
        layer([(300, -10), (300, 10)]),
        layer(shapely.box(250, -20, 350, 20)),
    ],
)
def test_closures_close_the_road_meant_and_no_other(closure):
    segments = load_network(two_ways(name=["", "High St", "", ""]), closures=closure).segments
    assert segments.travel.tolist() == ["both", "closed", "both", "both"]


def test_closing_one_direction_and_a_closure_that_matches_nothing():
    closure = pd.DataFrame({"segment_id": [2], "direction": [1]})
    assert load_network(two_ways(), closures=closure).segments.travel[1] == "backward"
    with pytest.raises(InputError, match=r"row 2.*matches no road"):
        load_network(two_ways(), closures=pd.DataFrame({"segment_id": [2, 99]}))


@pytest.mark.parametrize(
    "ban", [pd.DataFrame({"from": [1], "to": [3]}), layer([(-40, 2), (0, 2), (60, 38)])]
)
def test_own_turn_bans(ban):
    assert moves(load_network(two_ways())) - moves(load_network(two_ways(), turn_bans=ban)) == {
        ("1", "3")
    }


def test_a_ban_between_roads_that_do_not_meet_is_refused():
    with pytest.raises(InputError, match=r"row 1.*not a turn"):
        load_network(two_ways(), turn_bans=pd.DataFrame({"from": [1], "to": [4]}))


@pytest.fixture
def edited():
    roads = two_ways(
        oneway=["no", "yes", "-1", "no"], speed=[30, 50, None, 40], width=[6, None, 9, 9]
    )
    roads.loc[3, "geometry"] = shapely.affinity.translate(roads.geometry[3], 0.4)
    return load_network(roads, turn_bans=pd.DataFrame({"from": [1], "via": [2], "to": [4]}))


def test_a_written_network_reads_back_unchanged(edited, tmp_path):
    assert len(edited.problems) == len(edited.banned_turns) == 1
    for source in (edited.to_file(tmp_path / "net.gpkg"), edited):
        again = load_network(source)
        for name in ("segments", "banned_turns", "problems"):
            assert_geodataframe_equal(getattr(again, name), getattr(edited, name))


def test_a_road_drawn_into_a_written_network_is_joined_and_bans_survive(edited, tmp_path):
    path = edited.to_file(tmp_path / "net.gpkg")
    drawn = layer([(300, 0), (300, -80)]).reindex(columns=edited.segments.columns)
    gpd.GeoDataFrame(pd.concat([edited.segments, drawn])).to_file(path, layer="segments")
    again = load_network(path)
    assert len(again.segments) == 6
    assert again.summary["connected_share"] == 1
    assert len(again.banned_turns.via.item().split()) == 2


def test_networkx_and_back(edited):
    graph = edited.to_networkx()
    assert len(osmnx.convert.graph_to_gdfs(graph, nodes=False)) == 6
    start, end = edited.segments.from_node[0], edited.segments.to_node[3]
    assert nx.shortest_path_length(graph, start, end, "length") == pytest.approx(1000.4, abs=1)
    again = load_network(graph)
    assert again.segments.travel.equals(edited.segments.travel)
    assert again.segments.geom_equals_exact(edited.segments, 0).all()
    assert_geodataframe_equal(again.banned_turns, edited.banned_turns)
