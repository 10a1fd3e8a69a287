import bz2
import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from xml.etree import ElementTree

import networkx as nx
import osmium
import osmnx
import pytest
from builders import moves, osm_xml

from geobn import InputError, load_network

CROSS = {1: (0, 0), 2: (0, -100), 3: (-100, 0), 4: (0, 100), 5: (100, 0)}
ARMS = {20: ([2, 1], {}), 30: ([1, 3], {}), 40: ([1, 4], {}), 50: ([5, 1], {})}


@pytest.fixture
def load(tmp_path):
    def load(*map_parts, node_tags=None, **options):
        (tmp_path / "map.osm").write_text(osm_xml(*map_parts, node_tags=node_tags))
        return load_network(tmp_path / "map.osm", **options)

    return load


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        *[({"oneway": value}, {"travel": "forward"}) for value in ("yes", "true", "1", "Yes")],
        *[({"oneway": value}, {"travel": "backward"}) for value in ("-1", "reverse")],
        *[({"oneway": value}, {"travel": "both"}) for value in ("no", "false", "0", "alternating")],
        ({"junction": "roundabout"}, {"travel": "forward"}),
        ({"junction": "circular"}, {"travel": "forward"}),
        ({"junction": "roundabout", "oneway": "no"}, {"travel": "both"}),
        ({"highway": "motorway"}, {"travel": "forward", "speed_assumed": True}),
        ({"oneway": "yes", "oneway:bicycle": "no"}, {"travel": "forward"}),
        ({"oneway:motor_vehicle": "yes"}, {"travel": "forward"}),
        ({"motor_vehicle:forward": "no"}, {"travel": "backward"}),
        ({"access": "no", "motorcar": "yes"}, {"travel": "both"}),
        ({"access": "destination"}, {"travel": "both"}),
        ({"maxspeed": "30 mph"}, {"speed_kmh": 48.28032, "speed_assumed": False}),
        ({"maxspeed": "DE:urban"}, {"speed_kmh": 50}),
        ({"maxspeed": "DE:zone:20"}, {"speed_kmh": 20}),
        ({"maxspeed": "signals"}, {"speed_assumed": True}),
        ({"maxspeed": "70", "maxspeed:backward": "50"}, {"speed_kmh": 70, "back_speed_kmh": 50}),
        ({"lanes": "3", "width": "10,5 m"}, {"lanes": 3, "width_m": 10.5}),
        ({"width": "16'3&quot;"}, {"width_m": 4.953}),
        ({"name": "Rua 5, São João = 100% 路"}, {"name": "Rua 5, São João = 100% 路"}),
    ],
)
def test_tags(tags, expected, load):
    segment = load(CROSS, {7: ([1, 2], tags)}).segments.iloc[0]
    assert segment[list(expected)].to_dict() == pytest.approx(expected)


@pytest.mark.parametrize(
    "tags",
    [
        {"access": "private"},
        {"motor_vehicle": "no"},
        {"vehicle": "agricultural;forestry"},
        {"area": "yes"},
    ],
)
def test_roads_closed_to_cars_are_left_out_and_counted(tags, load):
    network = load(CROSS, ARMS | {20: ([2, 1], tags)})
    assert "20" not in set(network.segments.source_id)
    assert network.rejected.row.tolist() == [20]


def test_service_roads_are_left_out_unless_asked_for(load):
    ways = ARMS | {20: ([2, 1], {"highway": "service"}), 30: ([1, 3], {"highway": "footway"})}
    assert set(load(CROSS, ways).segments.source_id) == {"40", "50"}
    assert set(load(CROSS, ways, service_roads=True).segments.source_id) == {"20", "40", "50"}


def test_ways_join_at_shared_nodes_but_a_bridge_does_not(load):
    assert moves(load(CROSS, {7: ([2, 1, 4], {}), 8: ([3, 1, 5], {})})) == {("7", "8"), ("8", "7")}
    over = load(CROSS | {6: (0, 0)}, {7: ([2, 1, 4], {}), 8: ([3, 6, 5], {"bridge": "yes"})})
    assert not moves(over)
    assert over.problems.kind.tolist() == ["island"]


def test_a_way_that_leaves_the_extract_takes_no_short_cut(load):
    assert load(CROSS, {7: ([2, 1, 99, 4, 5], {})}).segments.length_m.round().tolist() == [100, 141]


def test_proposed_roads_with_negative_ids(load):
    assert ("20", "-1") in moves(load(CROSS | {-5: (70, 70)}, ARMS | {-1: ([1, -5], {})}))


@pytest.mark.parametrize(
    ("tags", "exits"),
    [
        ({"restriction": "no_left_turn"}, {"40", "50"}),
        ({"restriction": "only_left_turn"}, {"30"}),
        ({"restriction:motorcar": "no_left_turn"}, {"40", "50"}),
        ({"restriction": "no_left_turn", "except": "bicycle;psv"}, {"40", "50"}),
        ({"restriction": "no_left_turn", "except": "motorcar"}, {"30", "40", "50"}),
        ({"restriction:hgv": "no_left_turn"}, {"30", "40", "50"}),
    ],
)
def test_restrictions_via_a_node(tags, exits, load):
    allowed = moves(load(CROSS, ARMS, [(tags, 20, 1, 30)]))
    assert {second for first, second in allowed if first == "20"} == exits
    assert ("40", "30") in allowed


def test_a_restriction_at_certain_hours_is_shown_but_not_applied(load):
    network = load(CROSS, ARMS, [({"restriction:conditional": "no_left_turn @ (7-9)"}, 20, 1, 30)])
    assert network.banned_turns.empty
    assert network.problems.kind.tolist() == ["restriction_not_applied"]


@pytest.mark.parametrize(
    ("rule", "reached"), [("no_u_turn", {"30", "40", "50", "70"}), ("only_u_turn", {"50", "60"})]
)
def test_restrictions_via_a_way_bind_only_those_who_came_that_way(rule, reached, load):
    nodes = CROSS | {6: (100, -100), 7: (200, 0)}
    one_way = {"oneway": "yes"}
    ways = {20: [2, 1], 30: [1, 3], 40: [1, 4], 50: [1, 5], 60: [5, 6], 70: [5, 7], 80: [8, 1]}
    ways = {way: (members, one_way) for way, members in ways.items()}
    network = load(nodes | {8: (-70, 70)}, ways, [({"restriction": rule}, 20, [50], 60)])
    turns, ids = network.graph.turns, network.segments.source_id.tolist()
    states = nx.DiGraph(list(zip(turns.tail, turns.head, strict=True)))

    def beyond(way):
        return {ids[turns.link[state] // 2] for state in nx.descendants(states, 2 * ids.index(way))}

    assert beyond("20") == reached
    assert beyond("80") == {"30", "40", "50", "60", "70"}


def test_a_bollard_stops_through_traffic(load):
    ways = {7: ([2, 1], {}), 8: ([1, 4], {})}
    assert not moves(load(CROSS, ways, node_tags={1: {"barrier": "bollard"}}))
    assert moves(load(CROSS, ways, node_tags={1: {"barrier": "toll_booth"}}))


def test_every_file_format_gives_one_network(load, tmp_path):
    expected = load(CROSS, ARMS).segments
    xml = (tmp_path / "map.osm").read_bytes()
    (tmp_path / "a.osm.gz").write_bytes(gzip.compress(xml))
    (tmp_path / "A.OSM.BZ2").write_bytes(bz2.compress(xml))
    with osmium.SimpleWriter(tmp_path / "a.osm.pbf") as writer:
        osmium.apply(tmp_path / "map.osm", writer)
    for name in ("a.osm.gz", "A.OSM.BZ2", "a.osm.pbf"):
        assert load_network(tmp_path / name).segments.equals(expected)
    for name in ("map.osm", "a.osm.gz", "a.osm.pbf"):
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-30])
        with pytest.raises(InputError, match="cut off"):
            load_network(tmp_path / name)


def test_a_file_without_roads_says_so(load):
    with pytest.raises(InputError, match="no roads"):
        load(CROSS, {7: ([1, 2], {"highway": "footway"})})


def test_directed_length_of_a_real_extract_agrees_with_osmnx(shared, tmp_path):
    source, xml = shared / "data/osm/north-bayreuth.osm.gz", tmp_path / "roads.osm"
    network = load_network(source)
    kept = osmium.filter.IdFilter(network.segments.source_id.astype(int).tolist())
    with osmium.BackReferenceWriter(xml, source) as writer:
        for way in osmium.FileProcessor(source, osmium.osm.WAY).with_filter(kept):
            writer.add(way)
    theirs = osmnx.graph_from_xml(xml, retain_all=True)
    ours = network.to_networkx().size("length")
    assert ours == pytest.approx(theirs.size("length"), rel=0.005)
    assert load_network(theirs).to_networkx().size("length") == pytest.approx(ours, rel=0.005)


@pytest.fixture
def servers(monkeypatch):
    """Overpass and Nominatim, on this machine, knowing one small town."""
    ways = ARMS | {30: ([1, 3], {"oneway": "-1"}), 40: ([1, 4, 6, 7, 4], {"maxspeed": "20 mph"})}
    xml = osm_xml(CROSS | {6: (50, 150), 7: (-50, 150)}, ways)
    elements = [
        {"type": item.tag, **{key: json.loads(value) for key, value in item.attrib.items()}}
        | {"tags": {tag.get("k"): tag.get("v") for tag in item.iter("tag")}}
        | ({"nodes": [int(nd.get("ref")) for nd in item.iter("nd")]} if item.tag == "way" else {})
        for item in ElementTree.fromstring(xml)
    ]
    ring = [[-0.01, -0.01], [0.01, -0.01], [0.01, 0.01], [-0.01, 0.01], [-0.01, -0.01]]
    place = {"geojson": {"type": "Polygon", "coordinates": [ring]}, "display_name": "Nowhere"}
    place |= {"boundingbox": [-0.01, 0.01, -0.01, 0.01], "importance": 1, "lat": 0, "lon": 0}

    class Handler(BaseHTTPRequestHandler):
        def answer(self, body):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body.encode())

        def do_GET(self):
            found = json.dumps([place] if "Nowhere" in self.path else [])
            self.answer("\n\n\n\n2 slots available now.\n" if "status" in self.path else found)

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.answer(json.dumps({"elements": elements}))

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        yield xml, {"overpass_url": url, "nominatim_url": url}
        server.shutdown()


@pytest.mark.parametrize(
    "area",
    [
        "place:Nowhere",
        "Nowhere, Atlantic",
        "bbox:-0.01,-0.01,0.01,0.01",
        (-0.01, -0.01, 0.01, 0.01),
    ],
)
def test_a_download_equals_the_file(area, servers, tmp_path, monkeypatch):
    xml, urls = servers
    (tmp_path / "map.osm").write_text(xml)
    monkeypatch.chdir(tmp_path)
    network = load_network(area, **urls)
    assert network.segments.equals(load_network("map.osm").segments)
    assert "no turn restrictions" in network.notices[0]
    assert [path.name for path in tmp_path.iterdir()] == ["map.osm"]
    assert not osmnx.settings.all_oneway


@pytest.mark.parametrize(
    ("area", "message"),
    [
        ("place:Elsewhere", "could not be downloaded"),
        ("bbox:0,0,10,10", "km²"),
        ("bbox:1,1,0,0", "WEST,SOUTH"),
        ("Nowhere, Atlantic.gpkg", "no such file"),
        ("Nowhere", "no such file"),
    ],
)
def test_areas_that_cannot_be_had(area, message, servers):
    with pytest.raises(InputError, match=message):
        load_network(area, **servers[1])
