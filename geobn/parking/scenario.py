"""Questions put to a saved diagnosis: about one site, and about crashes of one kind."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from geobn import stats
from geobn.arrays import FloatArray
from geobn.bayes import BayesianNetwork
from geobn.bayes.variables import MISSING, Variable
from geobn.errors import InputError
from geobn.parking import model, ranking, report
from geobn.parking.result import SITES, Diagnosis
from geobn.parking.saved import load_fitted
from geobn.results.report import Section, cell_text, percent
from geobn.results.stored import Stored

MOST_STATES = 12


class Sites:
    outcomes = model.TARGETS
    style = replace(SITES, tip=("rank", "usual_rank", "site_id", "name", "share", "expected_cost"))
    aliases = Diagnosis.aliases | {
        "usual_rank": "Rank among all crashes",
        "share": "Share of its crashes",
    }

    def __init__(self, stored: Stored) -> None:
        self.stored, self.fitted = stored, load_fitted(stored.path)
        self.sites: gpd.GeoDataFrame = stored["sites"]
        self.crashes: Any = stored["crashes"] if "crashes" in stored.names else None

    def inspect(self, fid: int) -> list[Section]:
        site = self.stored.feature("sites", fid)
        found, measures = (
            self.stored[name][self.stored[name].site_id == site.site_id]
            for name in ("findings", "countermeasures")
        )
        return [
            Section(
                f"{site.site_id} {site.name}".strip(),
                [
                    f"Ranked {site.rank:,} of {len(self.sites):,}.",
                    *report.diagnosis(site, self.sites.crs),
                ],
            ),
            Section(
                "Evidence",
                [f"{each}." for each in found.evidence] + ["These are associations, not causes."]
                if len(found)
                else [report.NOTHING_STANDS_OUT],
            ),
            Section(
                "Countermeasures", [f"{r.measure} ({r.factor})" for r in measures.itertuples()]
            ),
        ]

    @cached_property
    def network(self) -> BayesianNetwork:
        """With the variables that learning left out, unlinked: sites may still differ in them."""
        network = self.fitted.network
        if network is None:
            raise InputError(f"{self.stored.path.name}: it had too few crashes to learn a network.")
        roles = self.stored["variables"].role if self.crashes is not None else []
        for name in dict.fromkeys(roles):
            if name in network.names or name not in self.crashes:
                continue
            shares = self.crashes[name].value_counts(normalize=True).sort_index()
            if 1 < len(shares) <= MOST_STATES:
                network = replace(
                    network,
                    variables=(*network.variables, Variable(name, tuple(shares.index.tolist()))),
                    parents=(*network.parents, ()),
                    tables=(*network.tables, shares.to_numpy()),
                )
        return network

    def under(self, given: dict[str, Any]) -> tuple[gpd.GeoDataFrame, list[str]]:
        """Each site's yearly cost from the crashes that fit the evidence, and its rank by that."""
        sites, prior = self.sites, self.fitted.prior
        share, overall, injury_ratio = self._shares(given)
        worth = self.fitted.worth
        mean, usual = (
            self.network.ask("damage", each) @ self.network.values_of("damage", worth)
            if worth
            else 1
            for each in (given, {})
        )
        injury_cost = (self.stored.summary["injury_factor"] - 1) * prior.damage
        injuries = sites.expected_injury_crashes * injury_cost
        cost = share * ((sites.expected_cost - injuries) * mean / usual + injuries * injury_ratio)
        rank, priority = ranking.ranks(cost.to_numpy())
        layer = sites[["site_id", "name", "geometry"]].assign(
            rank=rank,
            usual_rank=sites["rank"],
            priority=np.where(sites.priority == "no_crashes", "no_crashes", priority),
            share=share.round(3),
            expected_crashes=sites.expected_crashes * share,
            expected_cost=cost,
        )
        lines = [f"Sites are ranked by the yearly cost of {'such' if given else 'all'} crashes."]
        if given:
            lines.append(f"They are {percent(overall)} of all crashes.")
        if given and worth:
            lines.append(
                f"Their mean damage is {cell_text(round(mean))}, against {cell_text(round(usual))}."
            )
        top = layer.nsmallest(3, "rank")
        named = [
            f"{row.site_id}" + (f" (usually {row.usual_rank})" if given else "")
            for row in top.itertuples()
        ]
        return layer, [*lines, f"First come {', '.join(named)}."] if named else lines

    @cached_property
    def _kinds(self) -> tuple[Any, Any, FloatArray]:
        """The distinct records, each crash's record, and the log of each record's probability."""
        codes = np.maximum(self.network.encode(self.crashes), MISSING)
        distinct, which = np.unique(codes, axis=1, return_inverse=True)
        return distinct, which, self.network.infer(distinct, None)[1]

    def _shares(self, given: dict[str, Any]) -> tuple[FloatArray, float, float]:
        """The share of crashes that fit, by site and overall, and how much oftener those injure."""
        count, asked = len(self.sites), self.network.encode_one(given)
        if self.crashes is None or not given:
            overall = float(np.exp(self.network.infer(asked, None)[1][0]))
            return np.full(count, overall if given else 1.0), overall, 1.0
        # A crash whose record is silent on the evidence counts by the chance that it fits.
        codes, which, usual = self._kinds
        clashes = ((asked >= 0) & (codes >= 0) & (codes != asked)).any(axis=0)
        unsure = ~clashes & ((asked >= 0) & (codes < 0)).any(axis=0)
        fits = (~clashes).astype(float)
        if unsure.any():
            both = self.network.infer(np.maximum(codes[:, unsure], asked), None)[1]
            fits[unsure] = np.nan_to_num(np.exp(both - usual[unsure]))
        fits = fits[which]
        # One more crash, as the network expects it, speaks for what has never been recorded.
        overall = (fits.sum() + np.exp(self.network.infer(asked, None)[1][0])) / (len(fits) + 1)
        site = pd.Index(self.sites.site_id).get_indexer(self.crashes.site_id)
        share = stats.shrunk_means(
            fits[site >= 0], site[site >= 0], count, overall, ranking.TYPE_WEIGHT
        )[0]
        injured = self.crashes.injured.to_numpy(float, na_value=np.nan)
        known = ~np.isnan(injured)
        if not injured[known].any():
            return share, overall, 1.0
        hurt = fits[known] @ injured[known] / injured[known].mean()
        weight = ranking.LEAST_WEIGHT
        return share, overall, (hurt + weight) / (fits[known].sum() + weight)
