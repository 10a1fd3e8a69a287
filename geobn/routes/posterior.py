"""The default method: every route between two sightings, weighed exactly."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from geobn.arrays import FloatArray, IntArray, totals
from geobn.cluster import IN_PROCESS, Workers
from geobn.jobs import Progress
from geobn.routes import logit
from geobn.routes.cases import Answers, Cases, Listed
from geobn.routes.chain import Chain
from geobn.routes.paths import Paths
from geobn.routes.search import Search, search_each

#: Between two cameras, the logit has as much say as this many known routes.
LOGIT_WORTH = 3.0


@dataclass(frozen=True)
class Weighed:
    """The distribution of the routes to one view."""

    solution: logit.Solution
    #: Of each of its states.
    link: IntArray

    @classmethod
    def of(cls, search: Search) -> "Weighed":
        corridor = logit.Corridor.between(search.priced, search.tree, search.origins)
        return cls(logit.solve(corridor), search.priced.chain.link[corridor.states])

    def entries(self, vehicles: FloatArray) -> FloatArray:
        """The vehicles expected to enter each state, given those that leave each origin."""
        visits = self.solution.visits(vehicles)
        visits[self.solution.corridor.origins] = 0
        return visits


def answer_cases(
    chain: Chain,
    cases: Cases,
    vehicles: FloatArray,
    silence_cost: FloatArray,
    guess: FloatArray,
    progress: Progress,
    workers: Workers = IN_PROCESS,
    remembered: Listed | None = None,
) -> Answers:
    """Solve reachable cases, each with its number of vehicles and a guess at its cost.

    ``remembered`` has the known routes of cases, each with its weight in place of a probability.
    """
    links = len(chain.graph.length_m)
    entries, plausible = np.zeros(links), np.zeros(links, bool)
    remembered = remembered or Listed.stack([])
    known = totals(remembered.case, remembered.probability, len(cases))
    spread, found = np.zeros(len(cases)), []
    how: dict[str, Any] = {"guess": guess, "margin": logit.SLACK, "silence_cost": silence_cost}
    how |= {"workers": workers, "progress": progress, "step": "Weighing routes"}
    given = np.column_stack([vehicles, known])
    for rows, (routes, share, link, visits, near) in search_each(
        chain, cases, _answer, given, **how
    ):
        spread[rows], plausible[near] = share, True
        np.add.at(entries, link, visits)
        found.append(routes.among(rows))

    direct = np.flatnonzero(chain.is_direct(cases.from_view, cases.to_view))
    own_link = Paths.single(chain.views.link[cases.from_view[direct]])
    shares = remembered.probability * ((1 - spread) / known.clip(1e-300))[remembered.case]
    fixed = Listed.stack(
        [Listed(own_link, direct, np.ones(len(direct))), replace(remembered, probability=shares)]
    )
    entries += vehicles @ fixed.entries(len(cases), links)
    plausible[fixed.paths.steps] = True
    routes = Listed.stack([fixed, *found])
    return Answers(_merged(routes) if known.any() else routes, entries, plausible, fixed, spread)


def _answer(
    search: Search, given: FloatArray
) -> tuple[Listed, FloatArray, IntArray, FloatArray, IntArray]:
    vehicles, known = given.T
    weighed = Weighed.of(search)
    corridor, link = weighed.solution.corridor, weighed.link
    paths, origin, excess = logit.best_routes(corridor, link)
    probability = weighed.solution.probability(origin, excess).clip(0, 1)

    # Known routes are weighed by their chance of going unseen, so the logit must be too.
    unseen, silence = np.ones(len(vehicles)), search.priced.silence
    if known.any() and silence is not None:
        paid = paths.without(1, 1).total(silence[corridor.states]).clip(max=100)
        listed = probability + 1e-100
        unseen = np.bincount(origin, listed) / np.bincount(origin, listed * np.exp(paid))
    spread = LOGIT_WORTH * unseen / (LOGIT_WORTH * unseen + known)
    routes = Listed(paths.through(link), origin, probability * spread[origin])
    near = link[corridor.detour <= logit.PLAUSIBLE]
    return routes, spread, link, weighed.entries(vehicles * spread), near


def _merged(routes: Listed) -> Listed:
    """Each route once, the likeliest first, and no more than a case may list."""
    rows = pd.DataFrame(
        {"case": routes.case, "shape": routes.paths.fingerprints(), "chance": routes.probability}
    )
    rows["chance"] = rows.groupby(["case", "shape"]).chance.transform("sum")
    rows = rows.drop_duplicates(["case", "shape"]).sort_values(
        "chance", ascending=False, kind="stable"
    )
    rows = rows[rows.chance >= rows.groupby("case").chance.transform("max") / 100]
    rows = rows.groupby("case").head(1 + logit.ALTERNATIVES)
    return replace(
        routes.take(rows.index.to_numpy()), probability=rows.chance.to_numpy().clip(0, 1)
    )
