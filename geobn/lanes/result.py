"""The result of ``geobn lanes``."""

from dataclasses import dataclass, field
from typing import ClassVar

import geopandas as gpd
import pandas as pd

from geobn.bayes import BayesianNetwork, Validation
from geobn.errors import InputError
from geobn.lanes import report, styles
from geobn.lanes.hot_spots import HotSpot
from geobn.lanes.options import JOB
from geobn.lanes.saved import Fitted
from geobn.lanes.variables import MEASURES
from geobn.results.report import Section
from geobn.results.result import Result
from geobn.results.style import Style


@dataclass(eq=False, repr=False, kw_only=True)
class LaneRisk(Result):
    """Layers risk, attempts, lanes, success, conditional_tables, expert_prior and rejected."""

    job = JOB
    map_layers = ("risk",)
    aliases: ClassVar[dict[str, str]] = {name: each.label for name, each in MEASURES.items()} | {
        "risk": "Conflicts per 1,000 vehicle-km",
        "risk_low": "Risk, 5th percentile",
        "risk_high": "Risk, 95th percentile",
        "p_fail": "Probability of failure",
        "p_conflict": "Probability of conflict",
        "vehicle_km": "Vehicle-km observed",
        "from_m": "From (m)",
        "to_m": "To (m)",
        "ttc_s": "Time to collision (s)",
        "drac_mps2": "Required deceleration (m/s²)",
        "pet_s": "Post-encroachment time (s)",
        "braking_mps2": "Follower's braking (m/s²)",
    }

    fitted: Fitted
    validation: dict[str, Validation] = field(default_factory=dict)
    speeds: pd.DataFrame | None = None
    hot_spots: list[HotSpot] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.notices += report.notices(self.summary, self.rejected, saved="model" in self.inputs)

    @property
    def network(self) -> BayesianNetwork:
        return self.fitted.network

    def styles(self) -> dict[str, Style]:
        if "risk" not in self.layers:
            return {}
        return {
            "risk": styles.MODELLED if self.summary["risk_basis"] == "modelled" else styles.RISK,
            "risk_by_time": styles.BY_TIME,
            "attempts": styles.ATTEMPTS,
            "lanes": styles.LANES,
        }

    def other_styles(self) -> dict[str, list[Style]]:
        return {"risk": [styles.FAILURE]}

    def styled(self, *names: str) -> list[tuple[gpd.GeoDataFrame, Style]]:
        if "risk" not in self.layers:
            raise InputError("A table of attempts has no map. See network.plot() and success.")
        return [(self._main_site(layer), style) for layer, style in super().styled(*names)]

    def _main_site(self, layer: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
        """Scenes with their own origins would overlap, and NGSIM's cities lie far apart."""
        if "site" not in layer:
            return layer
        return layer[layer.site == self.risk.groupby("site").attempts.sum().idxmax()]

    def headline(self) -> list[str]:
        return report.headline(self.summary, self.layers.get("risk"))

    def sections(self) -> list[Section]:
        sections = []
        if "risk" in self.layers:
            shown = self.styled()
            sections += [
                self.map_section(
                    "Map",
                    report.map_caption(self.summary, self.risk),
                    shown,
                    focus=shown[0][0].dropna(subset="risk"),
                    table=report.ranking(self.risk),
                ),
                *report.hot_spots(self.hot_spots),
            ]
        if "attempts" not in self.layers:
            return [*sections, report.network(self.fitted)]
        return [
            *sections,
            *report.conflicts(self.attempts, self.options),
            report.skill(self.summary, self.validation, saved="model" in self.inputs),
            report.network(self.fitted),
            *report.success(self.success, self.speeds),
        ]
