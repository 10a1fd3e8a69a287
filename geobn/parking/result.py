"""The result of ``geobn parking``."""

from dataclasses import dataclass, field
from typing import ClassVar

import pandas as pd

from geobn.bayes import BayesianNetwork, Validation
from geobn.parking import report
from geobn.parking.options import JOB
from geobn.parking.saved import Fitted
from geobn.results.report import Section
from geobn.results.result import Result
from geobn.results.style import BLUE, GREY, INK, PURPLE, Rule, Style

SITES = Style(
    "Priority",
    "priority",
    (
        Rule("No crashes recorded", GREY, 0.3, "no_crashes"),
        Rule("Lower", "#f3cf7a", 0.4, "lower"),
        Rule("Third", "#eb9a3c", 0.9, "third"),
        Rule("Second", "#cf4a1c", 1.6, "second"),
        Rule("First", "#7a0c1e", 2.4, "first"),
    ),
    polygons=True,
    label_field="rank",
    tip=("rank", "site_id", "name", "kind", "crashes", "expected_cost", "crash_types", "factors"),
)
CRASHES = Style(
    "Crashes",
    "match",
    (
        Rule("At no site", GREY, 0.8, "unmatched"),
        Rule("At a site", INK, 1.0, "matched"),
        Rule("Between sites", BLUE, 1.0, "ambiguous"),
        Rule("Position to check", PURPLE, 1.0, "to_check"),
    ),
    points=True,
)
TO_CHECK = Style(
    "Positions", "match", (Rule("Likely default geocode", BLUE, 3, "to_check"),), points=True
)
SITE_PAGES = 10


@dataclass(eq=False, repr=False, kw_only=True)
class Diagnosis(Result):
    """Layers sites, crashes, findings, countermeasures, to_check, variables and rejected."""

    job = JOB
    map_layers = ("sites",)
    aliases: ClassVar[dict[str, str]] = {
        "expected_crashes": "Expected crashes a year",
        "expected_injury_crashes": "Expected injury crashes a year",
        "expected_damage": "Expected damage a year",
        "expected_cost": "Expected cost a year",
        "factors": "Over-represented here",
        "crash_types": "Likely crash types",
        "q_value": "False-discovery rate",
        "distance_m": "Distance to site (m)",
    }

    fitted: Fitted
    validation: dict[str, Validation] = field(default_factory=dict)
    comparison: pd.DataFrame | None = None

    def __post_init__(self) -> None:
        self.notices += report.notices(self.summary, self.layers)

    @property
    def network(self) -> BayesianNetwork | None:
        return self.fitted.network

    def styles(self) -> dict[str, Style]:
        return {"sites": SITES, "crashes": CRASHES, "to_check": TO_CHECK}

    def headline(self) -> list[str]:
        return report.headline(self.summary)

    def sections(self) -> list[Section]:
        sections = []
        if len(self.sites):
            shown = [name for name in ("sites", "to_check") if name in self.layers]
            caption = (
                "Priority follows the rank: the first 10 sites, the next 20 and the next 70, "
                "or the same shares of fewer than 200."
            )
            sections += [
                self.map_section("Map", caption, self.styled(*shown)),
                report.ranking(self.summary, self.sites),
            ]
        if "crashes" not in self.layers:
            return sections
        sections.append(report.measures(self.countermeasures))
        sections += report.data(self.summary, self.layers)
        sections += report.model(
            self.summary,
            self.fitted,
            self.validation,
            self.comparison,
            saved="model" in self.inputs,
        )
        for site in self.sites[self.sites.crashes > 0].head(SITE_PAGES).itertuples():
            sections.append(
                report.site_page(site, self.findings, self.countermeasures, self.sites.crs)
            )
        return sections
