"""The result of ``geobn network``."""

from dataclasses import dataclass
from typing import Any, ClassVar

from geobn.network import exchange
from geobn.network.graph import RoadGraph
from geobn.network.options import JOB
from geobn.results.report import Section
from geobn.results.result import Result
from geobn.results.style import BLUE, GREEN, INK, ORANGE, PURPLE, RED, Rule, Style

PROBLEM_RULES = (
    Rule("Ends joined", GREEN, 1.6, "ends_joined"),
    Rule("T-junction joined", GREEN, 2.0, "t_junction"),
    Rule("Crossing joined", BLUE, 1.6, "crossing_joined"),
    Rule("Duplicate line merged", BLUE, 2.0, "duplicate_line"),
    Rule("Restriction not applied", INK, 2.4, "restriction_not_applied"),
    Rule("No way in", ORANGE, 2.6, "no_way_in"),
    Rule("No way out", RED, 2.6, "no_way_out"),
    Rule("Island", PURPLE, 2.6, "island"),
)
SEGMENT_RULES = (
    Rule("Two-way", "#9aa3ab", 0.3, "both"),
    Rule("One-way, as drawn", BLUE, 0.4, "forward"),
    Rule("One-way, against the drawing", GREEN, 0.4, "backward"),
    Rule("Closed", RED, 0.8, "closed", dashed=True),
)


@dataclass(eq=False, repr=False, kw_only=True)
class Network(Result):
    """Layers ``segments``, ``banned_turns``, ``problems`` and ``rejected``."""

    job = JOB
    map_layers = ("segments", "banned_turns", "problems")
    aliases: ClassVar[dict[str, str]] = {
        "travel": "Directions open",
        "speed_kmh": "Speed along the line (km/h)",
        "back_speed_kmh": "Speed against the line (km/h)",
        "speed_assumed": "Speed assumed from the class",
        "width_m": "Width (m)",
        "width_surveyed": "Width counts in route costs",
        "length_m": "Length (m)",
        "highway": "Road class",
        "reach": "Link to the main network",
    }

    graph: RoadGraph

    def to_networkx(self) -> Any:
        """A ``MultiDiGraph`` that OSMnx's functions accept.

        NetworkX cannot ban turns: they are listed in ``graph["banned_turns"]``.
        """
        return exchange.to_networkx(self.graph)

    def styles(self) -> dict[str, Style]:
        return {
            "segments": Style("Roads", "travel", SEGMENT_RULES),
            "banned_turns": Style(
                "Turns", "from_direction", (Rule("Banned", RED, 0.9, between=(-1, 2)),)
            ),
            "problems": Style("Problems", "kind", PROBLEM_RULES, points=True),
        }

    def headline(self) -> list[str]:
        summary = self.summary
        return [
            f"{summary['segments']:,} segments, {summary['length_km']:,.1f} km of road, and "
            f"{summary['banned_turns']:,} banned turns.",
            f"{summary['connected_share']:.1%} of the open road can be both reached and left. "
            f"Problems and repairs: {len(self.problems):,}. Rows left out: {len(self.rejected):,}.",
        ]

    def sections(self) -> list[Section]:
        labels = {rule.equals: rule.label for rule in PROBLEM_RULES}
        problems = self.problems.kind.map(labels).value_counts().reset_index()
        classes = (
            self.segments.assign(
                highway=self.segments.highway.replace("", "not given"),
                km=self.segments.length_m / 1000,
            )
            .groupby("highway")
            .agg(
                n=("km", "size"),
                km=("km", "sum"),
                v=("speed_kmh", "median"),
                a=("speed_assumed", "mean"),
            )
            .nlargest(20, "km")
            .reset_index()
        )
        return [
            self.map_section("Map", "The roads as they will be routed on.", self.styled()),
            Section(
                "Problems and repairs",
                [
                    "Islands and one-way traps are normal where the map was clipped. Elsewhere "
                    "they mean a missing junction or a wrong one-way code, which will bend routes."
                    if len(problems)
                    else "None."
                ],
                problems.set_axis(["Kind", "Places"], axis=1),
            ),
            Section(
                "Roads by class",
                ["Where the map gives no speed limit, one is assumed from the road's class."],
                classes.set_axis(
                    ["Class", "Segments", "km", "Median km/h", "Speed assumed %"], axis=1
                ),
            ),
        ]
