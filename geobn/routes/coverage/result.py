"""The result of ``geobn coverage``."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import pandas as pd

from geobn.network.result import Network
from geobn.results.report import Section
from geobn.results.result import Result
from geobn.results.style import BLUE, GREY, ORANGE, RED, Rule, Style
from geobn.routes import evidence, styles
from geobn.routes.coverage.options import JOB

LISTED = 15
BASES = {
    "sightings": "Traffic is that of the vehicles read twice, between their reads.",
    "history": "There are no sightings, so traffic is that of the known routes which pass two "
    "cameras.",
    "simulated": "There are no sightings, so trips were simulated between random roads. Real "
    "traffic may go elsewhere.",
    "simulated_ends": "There are no sightings, and no simulated trip passed two cameras. The doubt "
    "is that about simulated trips whose two ends are known.",
}
ZONES = Style(
    "Blind zones",
    "rank",
    (
        Rule("The rest", GREY, 0.15, between=(31, math.inf)),
        Rule("Ranks 11 to 30", "#f3dcae", 0.2, between=(11, 31)),
        Rule("Ranks 1 to 10", ORANGE, 0.3, between=(1, 11)),
    ),
    polygons=True,
    tip=("rank", "main_road", "uncertain_vehicles", "vehicles"),
)
PROPOSED = Style(
    "Proposed",
    "rank",
    (Rule("New camera", RED, 4.6, between=(1, math.inf)),),
    points=True,
    label_field="rank",
    numbered=20,
    tip=("rank", "name", "heading_to", "gain"),
)
FOOTPRINTS = Style("Seen", "kind", (Rule("Footprint", BLUE, 0.4, "footprint"),), polygons=True)


@dataclass(eq=False, repr=False, kw_only=True)
class Coverage(Result):
    """Layers ``blind_zones``, ``blind_roads``, ``proposed_cameras``, ``cameras`` and ``rejected``.

    Where there are any, also ``footprints``.
    """

    job = JOB
    map_layers = ("blind_zones", "blind_roads", "cameras", "proposed_cameras")
    aliases: ClassVar[dict[str, str]] = {
        "uncertain_vehicles": "Vehicles crossing by other roads than inferred",
        "wrong_km": "Wrongly inferred vehicle-km",
        "wrong_vehicles": "Vehicles wrongly put on or off it",
        "observed": "Between cameras",
        "road_km": "Unwatched road (km)",
        "length_m": "Length (m)",
        "gain": "Gain (vehicle-km put right)",
        "gain_share": "Share of the doubt removed",
        "total_share": "Share removed with those before",
        "bearing": "Bearing of the traffic to read",
        "heading_to": "Traffic heading",
        "direction": "Direction (1 along the line)",
    }

    network: Network

    def styles(self) -> dict[str, Style]:
        rules = styles.graded(
            self.blind_roads.wrong_vehicles.fillna(0).to_numpy().max(initial=0), ""
        )
        title = f"Misplaced vehicles per {self.summary['per']}"
        return {
            "blind_zones": ZONES,
            "blind_roads": Style(title, "wrong_vehicles", rules),
            "proposed_cameras": PROPOSED,
            "cameras": styles.CAMERAS,
            "footprints": FOOTPRINTS,
        }

    def headline(self) -> list[str]:
        summary = self.summary
        lines = [
            f"{summary['cameras']:,} cameras leave {summary['blind_km']:,.1f} of "
            f"{summary['road_km']:,.1f} km of road unseen, in {summary['blind_zones']:,} blind "
            f"zones. Routes between cameras cross {summary['zones_observed']:,} of them.",
            BASES[summary["basis"]],
            "Assuming that some drivers stray further than their route probabilities allow, "
            f"{summary['wrong_km']:,.1f} vehicle-km are wrongly inferred for "
            f"{summary['vehicle_km']:,.0f} driven, per {summary['per']}.",
        ]
        if summary["proposed"]:
            lines.append(
                f"The {summary['proposed']:,} proposed would put right an expected "
                f"{self.proposed_cameras.total_share.iloc[-1]:.0%} of that."
            )
        return lines

    def sections(self) -> list[Section]:
        zones, roads, per = self.blind_zones, self.blind_roads, self.summary["per"]
        labels = {"rank": "Rank", "main_road": "Road most in doubt"}
        labels |= {"uncertain_vehicles": "Uncertain vehicles", "vehicles": "All vehicles"}
        labels |= {"wrong_km": "Wrong vehicle-km", "road_km": "Road km"}
        beneath = [(self.network.segments.assign(direction=1), styles.BACKDROP)][: roads.empty]
        beneath += self.styled("blind_roads", *self.layers.keys() & {"footprints"})
        top = zones[zones.observed].head(10)
        observed = roads[roads.vehicles.notna()]
        return [
            self.map_section(
                "Blind zones",
                "Zones are ranked by their uncertain vehicles: those expected to cross by other "
                f"roads than their inferred route has, per {per}. Grey roads lie on no plausible "
                "route between two cameras. Nothing is known of their traffic, so their zones come "
                "last, however busy they are.",
                [
                    *beneath,
                    (top, replace(ZONES, numbered=10)),
                    *self.styled("cameras"),
                ],
                focus=observed,
                table=zones.head(LISTED)[list(labels)].rename(columns=labels),
            ),
            *self._proposals(beneath, observed),
            *evidence.learning(self.summary, self.model or {}),
        ]

    def _proposals(self, beneath: list[Any], observed: pd.DataFrame) -> list[Section]:
        proposed = self.proposed_cameras
        if proposed.empty:
            return []
        labels = {
            "rank": "Rank",
            "name": "Road",
            "segment_id": "Segment",
            "heading_to": "Traffic heading",
        }
        labels |= {"vehicles": "Vehicles", "gain": "Gain", "total_share": "Doubt removed so far %"}
        table = proposed.head(100).astype({"segment_id": str})[list(labels)].rename(columns=labels)
        return [
            self.map_section(
                "Proposed cameras",
                "Each reads one direction, and is the best given those before it. Its gain is the "
                f"wrongly inferred vehicle-km that it should put right per {self.summary['per']}, "
                f"if it reads {self.summary['read_rate']:.0%} of plates. That is the model's own "
                "expectation, and real gains tend to be lower. Trips that too few cameras see "
                "today are not in it.",
                [*beneath, *self.styled("cameras", "proposed_cameras")],
                focus=observed,
                table=table,
            )
        ]
