"""Learning local habits from known routes, and scoring that on routes which were held out."""

from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from geobn.arrays import FloatArray, IntArray, members
from geobn.cluster import Workers
from geobn.jobs import Progress, no_progress
from geobn.network.graph import RoadGraph
from geobn.routes import fitting, paper, posterior
from geobn.routes.cameras import Views
from geobn.routes.cases import Cases
from geobn.routes.chain import Chain
from geobn.routes.conditions import Conditions
from geobn.routes.costs import Costs, Habits, Pricing
from geobn.routes.history import History
from geobn.routes.memory import between_cameras, recall
from geobn.routes.model import Model
from geobn.routes.paper_fit import Choices, fit_weights
from geobn.routes.paths import Paths
from geobn.routes.search import likeliest

# Routes are cut to about these lengths. Long stretches show the most of how people choose.
FITTED_M, SCORED_M = 12_000.0, 2_500.0
MOST_FITTED, MOST_SCORED = 3_000, 400
FOLDS, LEAST_TO_SCORE = 5, 10


@dataclass(frozen=True)
class _Stretches:
    """Parts of known routes without loops, as cases between made-up cameras at their ends."""

    paths: Paths
    route: IntArray
    period: IntArray
    views: Views
    cases: Cases

    @classmethod
    def cut(cls, history: History, graph: RoadGraph, metres: float, most: int) -> "_Stretches":
        pieces: list[IntArray] = []
        owner = []
        for run in np.random.default_rng(0).permutation(len(history.runs)):
            if len(pieces) >= most:
                break
            links = history.runs.take(np.array([run])).steps
            along_m = np.cumsum(graph.length_m[links])
            part = along_m // (1.001 * along_m[-1] / max(1, round(along_m[-1] / metres)))
            start, seen = 0, set[int]()
            for place, link in enumerate([*links.tolist(), links[-1]]):
                if link in seen or part[place] != part[start]:
                    if place - start > 2:
                        pieces.append(links[start:place])
                        owner.append(run)
                    start, seen = place, set()
                seen.add(link)
        paths, period = Paths.of(pieces), history.period[owner]
        ends = paths.steps[[paths.starts, paths.starts + paths.counts - 1]]
        links, view = np.unique(ends, return_inverse=True)
        cases = replace(Cases.plain(*view.reshape(2, -1)), period=period.clip(0))
        views = Views.on(links, graph.length_m[links] / 2)
        return cls(paths, history.route[owner], period, views, cases)


def learn(
    history: History,
    graph: RoadGraph,
    watched: IntArray,
    conditions: Conditions,
    workers: Workers,
    progress: Progress,
) -> Model:
    """Fit on four fifths of the routes and score on the rest; then fit on all."""
    routes, start, score = int(history.route.max()) + 1, fitting.PRIOR, None
    if routes >= LEAST_TO_SCORE:
        progress(0.0, "Learning from most known routes")
        held = np.random.default_rng(0).permutation(routes)[history.route] % FOLDS == 0
        trial = _fit(history.take(np.flatnonzero(~held)), graph, conditions, start, workers)
        progress(0.4, "Scoring on the other known routes")
        score = _score(trial, history.take(np.flatnonzero(held)), graph, conditions, workers)
        start = trial.costs
    progress(0.6, "Learning from all known routes")
    model = _fit(history, graph, conditions, start, workers)
    record = {
        "routes": routes,
        "km": round(float(graph.length_m[history.runs.steps].sum()) / 1000, 1),
        "peak_routes": len(np.unique(history.route[history.period == 1])),
        "held_out": score,
    }
    return replace(model, routes=between_cameras(history.runs, watched), record=record)


def _fit(
    history: History, graph: RoadGraph, conditions: Conditions, start: Costs, workers: Workers
) -> Model:
    links = len(graph.length_m)
    run, left, entered = history.runs.turns()
    turns, counts = np.unique(left * links + entered, return_counts=True)
    habits = Habits(turns, counts.astype(float), np.zeros(links))
    model = Model(start, habits=habits, routes=history.runs)
    stretches = _Stretches.cut(history, graph, FITTED_M, MOST_FITTED)
    if not len(stretches.paths):
        return model
    chain = Chain(graph, stretches.views, conditions, start, habits)
    model = replace(model, paper_weights=fit_weights(_choices(history, graph, conditions)))
    corridors = fitting.find_corridors(chain, stretches.cases, stretches.paths, workers)
    if corridors is None:
        return model

    # A route is judged by the counts of the others, as a new one will be.
    own = pd.DataFrame({"route": history.route[run], "left": left, "entered": entered})
    asked = pd.DataFrame(
        {
            "route": stretches.route[corridors.stretch],
            "left": corridors.left,
            "entered": corridors.entered,
        }
    )
    taken, leaving = (
        total
        - asked.merge(own.value_counts(by).reset_index(), "left")["count"].fillna(0).to_numpy()
        for total, by in zip(
            habits.taken(corridors.left, corridors.entered),
            (["route", "left", "entered"], ["route", "left"]),
            strict=True,
        )
    )
    period = stretches.cases.period[corridors.stretch]
    pricing = Pricing(graph, conditions)
    features = pricing.features(corridors.left, corridors.entered, period, (taken, leaving))
    costs = fitting.fit_costs(corridors, features, start)
    weights = np.array(astuple(costs))
    extra = fitting.fit_extras(corridors, features @ weights, graph.length_m)
    sharpness = fitting.fit_sharpness(corridors, features @ weights)
    costs, extra = Costs(*(sharpness * weights).tolist()), (sharpness * extra).round(3)
    return replace(model, costs=costs, habits=replace(habits, extra=extra))


def _choices(history: History, graph: RoadGraph, conditions: Conditions) -> Choices:
    stretches = _Stretches.cut(history, graph, SCORED_M, MOST_FITTED)
    walker = paper.Walker(Chain(graph, stretches.views, conditions, Costs()), conditions, None)
    return Choices.along(walker, stretches.cases, stretches.paths, stretches.period)


def _score(
    model: Model, held_out: History, graph: RoadGraph, conditions: Conditions, workers: Workers
) -> dict[str, Any] | None:
    stretches = _Stretches.cut(held_out, graph, SCORED_M, MOST_SCORED)
    if not len(stretches.paths):
        return None
    views, cases, truth = stretches.views, stretches.cases, stretches.paths
    scores = {}
    chain = Chain(graph, views, conditions, Costs())
    for name, each in (("fastest_path", chain.by_time_alone()), ("default", chain)):
        guesses = likeliest(each, cases, workers=workers).paths
        scores[name] = _agreement(guesses, truth, graph.length_m)

    chain, silence = (
        Chain(graph, views, conditions, model.costs, model.habits),
        np.zeros(len(views)),
    )
    cost = likeliest(chain, cases, workers=workers).cost
    rows = np.flatnonzero(np.isfinite(cost))
    cases, cost = cases.take(rows), cost[rows]
    known = recall(chain, model.routes, cases, cost, silence)
    routes = posterior.answer_cases(
        chain, cases, np.ones(len(rows)), silence, cost + 1e-6, no_progress, workers, known
    ).routes
    best = routes.take(np.unique(routes.case, return_index=True)[1])
    scores["learned"] = _agreement(best.paths, truth.take(rows), graph.length_m, best.probability)
    choices = _choices(held_out, graph, conditions)
    return {
        "routes": len(np.unique(held_out.route)),
        "stretches": len(truth),
        "mean_km": round(float(truth.total(graph.length_m).mean()) / 1000, 2),
        **scores,
        "paper": {
            "junctions": len(choices.period),
            "published": choices.share_right(paper.WEIGHTS),
            "fitted": choices.share_right(model.paper_weights),
        },
    }


def _agreement(
    guesses: Paths, truth: Paths, length_m: FloatArray, stated: FloatArray | None = None
) -> dict[str, float]:
    """F1 over the metres between the ends, the share exactly right, and the calibration error."""
    guessed, driven = (each.without(1, 1).incidence(len(length_m)) for each in (guesses, truth))
    shared_m, total_m = (guessed * driven) @ length_m, (guessed + driven) @ length_m
    exact = guesses.fingerprints() == truth.fingerprints()
    scores = {"f1": 2 * shared_m.sum() / total_m.sum().clip(1e-9), "exact": exact.mean()}
    if stated is not None:
        bins = members((stated * 10).astype(np.int64).clip(max=9))
        scores["calibration_error"] = sum(abs((stated - exact)[b].sum()) for b in bins) / len(exact)
    return {name: round(float(value), 4) for name, value in scores.items()}
