"""Questions put to a saved risk map: about one piece of road, and about other conditions."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import geopandas as gpd
import pandas as pd

from geobn.lanes import diagnosis, styles
from geobn.lanes.rescoring import rescore
from geobn.lanes.result import LaneRisk
from geobn.lanes.saved import load_fitted
from geobn.lanes.variables import TARGETS
from geobn.results.report import Section, cell_text, percent
from geobn.results.stored import Stored

_SHOWN = ["piece_id", "direction", "rank", "risk", "risk_low", "risk_high", "p_fail", "geometry"]


class Pieces:
    outcomes = TARGETS
    style = replace(styles.RISK, tip=("rank", "risk", "usual_risk", "p_fail"))
    aliases = LaneRisk.aliases | {"usual_risk": "Risk as surveyed"}

    def __init__(self, stored: Stored) -> None:
        self.stored, self.fitted = stored, load_fitted(stored.path)
        self.network = self.fitted.network
        self.attempts: Any = stored["attempts"] if "attempts" in stored.names else None

    @cached_property
    def findings(self) -> pd.DataFrame:
        return diagnosis.find(self.attempts, self.stored["risk"])

    def inspect(self, fid: int) -> list[Section]:
        piece, pieces = self.stored.feature("risk", fid), self.stored["risk"]
        title = f"Segment {piece.segment_id}, {piece.from_m:,.0f} to {piece.to_m:,.0f} m"
        if pd.isna(piece.risk):
            return [Section(title, ["Too little traffic was observed here to give it a risk."])]
        risk, low, high = (
            cell_text(float(f"{n:.3g}")) for n in (piece.risk, piece.risk_low, piece.risk_high)
        )
        overview = [
            "" if pd.isna(piece.rank) else f"Ranked {piece.rank:,.0f} of {pieces.risk.count():,}.",
            f"The risk is {piece.risk_class.replace('_', ' ')}: {risk} conflicts per 1,000 "
            f"vehicle-km ({low} to {high}; the interval holds 90%).",
            ""
            if pd.isna(piece.p_fail)
            else f"An attempt fails {percent(piece.p_fail)} of the time.",
        ]
        if self.attempts is None:
            modelled = "Modelled from the road's speed and density. No vehicle was observed here."
            return [Section(title, overview), Section("Evidence", [modelled])]
        found = self.findings[self.findings.piece_id == piece.piece_id]
        evidence = [
            f"In {piece.vehicle_km:,.1f} vehicle-km there were {piece.attempts:,} attempts: "
            f"{piece.failures:,} aborted, and {piece.conflicts:,} with a conflict.",
            *(f"{each}." for each in found.evidence),
            "These are associations, not causes."
            if len(found)
            else "No condition stands out from the rest of the survey by more than chance, so no "
            "countermeasure is singled out.",
        ]
        measures = Section("Countermeasures", list(found.measure))
        return [Section(title, overview), Section("Evidence", evidence), measures]

    def under(self, given: dict[str, Any]) -> tuple[gpd.GeoDataFrame | None, list[str]]:
        thin = [name for name in TARGETS if name not in self.fitted.modelled]
        lines = [f"There were too few events to model {' or '.join(thin)}."] if thin else []
        if "risk" not in self.stored.names:
            return None, [*lines, "A table of attempts has no map."]
        usual = self.stored["risk"]
        if "conflict" in thin:
            return usual[_SHOWN], [*lines, "So the map stays as it was counted."]
        layer = rescore(usual, self.attempts, self.fitted, given)[_SHOWN].assign(
            usual_risk=usual.risk
        )
        weight = usual.vehicle_km if self.attempts is not None else usual.to_m - usual.from_m
        now, before = (
            cell_text(float(f"{(risk * weight).sum() / weight[risk.notna()].sum():.3g}"))
            for risk in (layer.risk, usual.risk)
        )
        lines.append(
            f"If every attempt began like this, there would be {now} conflicts per 1,000 "
            f"vehicle-km, against {before}. That rests on associations, not on a trial."
            if given
            else f"Over all the roads, there are {now} conflicts per 1,000 vehicle-km."
        )
        return layer.astype({"rank": "Int64"}), lines
