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
from geobn.routes import report, styles
from geobn.routes.inference import Inference
from geobn.routes.options import JOB


@dataclass(eq=False, repr=False, kw_only=True)
class Routes(Result):
    """Layers ``flows``, ``paths``, ``gaps``, ``cameras``, ``outages`` and ``rejected``.

    With ``vehicle``, also ``journey``.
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

    def styles(self) -> dict[str, Style]:
        return {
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
            *report.trust(self.summary, self.gaps),
            *report.busiest(self.flows, self.layers["paths"], self.gaps),
            report.camera_health(self.summary, self.cameras),
        ]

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
