"""The definition of ``geobn network``. Every job that takes ROADS inherits its options."""

from dataclasses import dataclass

from geobn.jobs import Job, Options, Parameter, Source, column_option, option

ROADS = Parameter(
    "roads",
    "Roads",
    'An OSM file, a line layer, a network written by geobn, "place:Bath, UK" or '
    '"bbox:WEST,SOUTH,EAST,NORTH". The last two are downloaded.',
    name="roads",
)


@dataclass(frozen=True, kw_only=True)
class RoadOptions(Options):
    closures: Source = option(
        "table",
        None,
        "Closures",
        "Roads to close: points, lines or polygons over them, or a table of segment_id, "
        "source_id or name, with an optional direction.",
    )
    turn_bans: Source = option(
        "table",
        None,
        "Turn bans",
        "Turns to ban: lines drawn from one road into the next, or a table of from_segment and "
        "to_segment, with an optional via.",
    )
    service_roads: bool = option(
        "flag", False, "Include service roads", "Keep driveways, alleys and parking aisles."
    )
    join_crossings: bool = option(
        "flag",
        False,
        "Join plain crossings",
        "In a line layer, join lines that cross without a shared vertex, unless their heights or "
        "their bridge, tunnel or layer columns differ.",
    )
    join_within_m: float = option(
        "number",
        1.0,
        "Join loose ends within (m)",
        "In a line layer, join a loose end to another end or line this near.",
        limits=(0, 50),
        advanced=True,
    )
    speed_unit: str = option(
        "choice",
        "kmh",
        "Unit of speeds",
        "The unit of speeds in layers and tables, where neither column nor value names one.",
        choices=("kmh", "mph", "mps"),
        advanced=True,
    )
    road_id_column: str | None = column_option("Road id column", "road ids", "roads")
    oneway_column: str | None = column_option("One-way column", 'one-way codes, or "none"')
    oneway_values: str | None = option(
        "text",
        None,
        "One-way codes",
        'What the layer\'s own codes mean: "1=both,2=forward,3=backward,4=closed".',
        advanced=True,
    )
    speed_column: str | None = column_option("Speed limit column", "speed limits", "roads")
    width_column: str | None = column_option(
        "Width column", "carriageway widths in metres", "roads"
    )
    overpass_url: str | None = option(
        "text", None, "Overpass server", "The server to download roads from.", advanced=True
    )
    nominatim_url: str | None = option(
        "text", None, "Nominatim server", "The server to look places up on.", advanced=True
    )


JOB = Job(
    name="network",
    function="load_network",
    title="Road network",
    help="Build a routable road network, and show its islands, traps and repairs.",
    inputs=(ROADS,),
    options=RoadOptions,
    example="Give an OpenStreetMap extract of your town, and look at the problems layer before "
    "inferring routes: an island or a one-way trap away from the edge of the map is a fault that "
    "will bend them. The result can be given to any other job as its roads.",
    layers={"problems": "Problems", "banned_turns": "Banned turns", "segments": "Road segments"},
)
