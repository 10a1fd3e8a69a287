"""The result of ``geobn routes``."""

from dataclasses import dataclass
from typing import ClassVar

import geopandas as gpd
import numpy as np
import pandas as pd

from geobn.errors import InputError
from geobn.network.result import Network
from geobn.results.report import Section
from geobn.results.result import Result
from geobn.results.style import Style
from geobn.routes import evidence, report, styles
from geobn.routes.inference import Inference
from geobn.routes.options import JOB


@dataclass(eq=False, repr=False, kw_only=True)
class Routes(Result):
    """Layers ``flows``, ``paths``, ``gaps``, ``cameras``, ``matrix``, ``trip_matrix``,
    ``outages`` and ``rejected``.

    Options add ``journey``, ``window_flows``, and ``through_flows``, ``through_cameras`` and
    ``through_trips``.
    """

    job = JOB
    map_layers = ("flows", "cameras")
    aliases: ClassVar[dict[str, str]] = styles.ALIASES

    network: Network
    inference: Inference

    def segment_probabilities(self, from_camera: str, to_camera: str) -> gpd.GeoDataFrame:
        """Each segment's probability of being driven between two cameras, by the default model."""
        found = self.inference.cameras.find(pd.Series([from_camera, to_camera], dtype="str"))
        if (found < 0).any():
            raise InputError(f'There is no camera "{(from_camera, to_camera)[found.argmin()]}".')
        graph = self.network.graph
        probability = self.inference.link_probabilities(*found.tolist())
        links = np.flatnonzero(probability)
        columns = graph.identify(links) | {"probability": probability[links]}
        return graph.layer(columns, graph.segments.geometry.to_numpy()[links // 2], "LineString")

    def camera_matrix(self, value: str = "vehicles", *, trips: bool = False) -> pd.DataFrame:
        """A column of ``matrix``, or of ``trip_matrix``, as a square: from rows, to columns."""
        table, ids = self.trip_matrix if trips else self.matrix, self.cameras.camera_id
        if value not in (known := list(table.columns[2:])):
            raise InputError(f'The matrix has no "{value}". Choose from: {", ".join(known)}.')
        square = table.pivot(index="from_camera", columns="to_camera", values=value)
        square = square.reindex(index=list(ids), columns=list(ids))
        return square.fillna(0) if value.startswith("vehicles") else square

    def styles(self) -> dict[str, Style]:
        by_window = self.layers.get("window_flows", pd.DataFrame({"vehicles_per_hour": []}))
        return {
            "window_flows": styles.window_style(
                by_window.vehicles_per_hour.to_numpy().max(initial=0)
            ),
            "through_flows": styles.THROUGH,
            "through_cameras": styles.ORIGINS,
            "flows": styles.flow_style(self.flows.vehicles_per_day.fillna(0).max()),
            "paths": styles.PATHS,
            "journey": styles.JOURNEY,
            "cameras": styles.CAMERAS,
        }

    def headline(self) -> list[str]:
        return report.headline(self.summary)

    def sections(self) -> list[Section]:
        flows = self.map_section(
            "Flows",
            "Each direction is drawn on its own right. Grey roads lie on no plausible route "
            "between two cameras: nothing is known of their traffic.",
            self.styled(),
            focus=self.flows[self.flows.observed],
        )
        return [
            *self._journey(),
            flows,
            *self._through(),
            *report.trust(self.summary),
            *evidence.hidden_cameras(self.summary, self.cameras, self.options.settings()),
            *evidence.learning(self.summary, self.model or {}),
            *report.busiest(self.flows, self.layers["paths"], self.matrix),
            *self._windows(),
            report.camera_health(self.summary, self.cameras),
        ]

    def _through(self) -> list[Section]:
        if "through_flows" not in self.layers:
            return []
        flows, origins = (
            self.through_flows,
            self.through_cameras.query("first_seen >= 0.05").head(report.LISTED),
        )
        labels = {"camera_id": "Camera", "first_seen": "Trips first seen here"}
        labels |= {"origin_share": "Share %", "last_seen": "Trips last seen here"}
        return [
            self.map_section(
                "Traffic through the chosen roads",
                "Where the trips that pass through also drive. A trip is known only from its first "
                "camera to its last: its true origin lies further out.",
                [
                    (self.flows, styles.BACKDROP),
                    (flows[flows.chosen], styles.CHOSEN),
                    *self.styled("through_flows", "through_cameras"),
                ],
                focus=flows[flows.chosen | (flows.share >= 0.01)],
                table=origins[list(labels)]
                .round({"first_seen": 1, "last_seen": 1})
                .rename(columns=labels),
            )
        ]

    def _windows(self) -> list[Section]:
        if "windows" not in self.summary:
            return []
        labels = ["Window", "Hours in all", "Routed gaps", "Vehicle-km"]
        text = "A gap counts in the window that holds its middle. window_flows has every road."
        table = pd.DataFrame(self.summary["windows"]).set_axis(labels, axis=1)
        return [Section("Time windows", [text], table.head(100))]

    def _journey(self) -> list[Section]:
        if "journey" not in self.layers:
            return []
        journey = self.journey
        steps = journey[journey.part != "seen"].head(100)
        steps = steps[["from_camera", "to_camera", "from_time", "to_time", "status", "probability"]]
        if zone := self.summary["period"]["timezone"]:
            for column in steps.select_dtypes("datetimetz"):
                steps[column] = steps[column].dt.tz_convert(zone).dt.tz_localize(None)
        labels = ["From", "To", "Left", "Arrived", "Status", "Probability %"]
        return [
            self.map_section(
                f"Journey of {journey.vehicle_id.iloc[0]}",
                "Only the solid parts were seen. The rest is inference, not evidence of where this "
                "vehicle was.",
                [(self.flows, styles.BACKDROP), *self.styled("journey")],
                focus=journey,
                table=steps.set_axis(labels, axis=1),
            )
        ]
