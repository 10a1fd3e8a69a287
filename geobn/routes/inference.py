"""From clean inputs to routes, by any of the methods."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from geobn.arrays import FloatArray, IntArray, best_per_group
from geobn.cluster import IN_PROCESS, Workers
from geobn.jobs import Progress, no_progress, portion
from geobn.routes import logit, paper, posterior
from geobn.routes.cameras import Cameras
from geobn.routes.cases import Answers, Cases, Listed
from geobn.routes.chain import Chain
from geobn.routes.conditions import Conditions, periods
from geobn.routes.gaps import Demand, Gaps, Status, classify_gaps
from geobn.routes.memory import recall
from geobn.routes.model import Model
from geobn.routes.outages import Outages, find_outages, split_by_outage
from geobn.routes.read_rates import ReadRates, cost_bound, estimate_read_rates
from geobn.routes.search import Search, likeliest, search_each
from geobn.routes.sightings import Sightings
from geobn.routes.survey import Survey

T = TypeVar("T")


@dataclass(frozen=True)
class Router:
    """Answers any cases by one method and model."""

    chain: Chain
    conditions: Conditions
    model: Model
    method: str
    rates: ReadRates

    def answer(
        self, demand: Demand, workers: Workers = IN_PROCESS, progress: Progress = no_progress
    ) -> "Solved":
        """Cases without vehicles get no answer."""
        chain, driven = self.chain, np.flatnonzero(demand.vehicles > 0)
        cases, vehicles = demand.cases.take(driven), demand.vehicles[driven]
        silence, bound = self.rates.silence_cost, cost_bound(chain, demand.likeliest, self.rates)
        if self.method == "posterior":
            known = recall(chain, self.model.routes, cases, demand.likeliest.cost[driven], silence)
            answers = posterior.answer_cases(
                chain, cases, vehicles, silence, bound[driven], progress, workers, known
            )
        else:
            metres = demand.likeliest.paths.total(chain.graph.length_m)[driven]
            weights = self.model.paper_weights if self.method == "paper" else None
            answers = paper.answer_cases(
                chain, cases, vehicles, self.conditions, metres, weights, progress
            )
        spread = np.zeros(len(bound))
        spread[driven] = answers.spread
        routes, fixed = answers.routes.among(driven), answers.fixed.among(driven)
        return Solved(
            self, demand, replace(answers, routes=routes, fixed=fixed, spread=spread), bound
        )

    def share_out(self, demand: Demand, workers: Workers, progress: Progress) -> "Solved":
        """Only the fixed routes and the logit's share, which mostly take no solving."""
        if self.method != "posterior" or len(self.model.routes):
            return self.answer(demand, workers, progress)
        none, spread = Listed.stack([]), (demand.vehicles > 0).astype(float)
        answers = Answers(none, np.empty(0), np.empty(0, bool), none, spread)
        return Solved(self, demand, answers, cost_bound(self.chain, demand.likeliest, self.rates))


@dataclass(frozen=True)
class Solved:
    router: Router
    demand: Demand
    answers: Answers
    #: No case's best route costs more.
    bound: FloatArray

    @property
    def chain(self) -> Chain:
        return self.router.chain

    @property
    def rates(self) -> ReadRates:
        return self.router.rates

    @cached_property
    def best_answers(self) -> IntArray:
        """Each case's best row of the answers' routes, or -1."""
        best = np.full(len(self.demand.cases), -1)
        cases, first = np.unique(self.answers.routes.case, return_index=True)
        best[cases] = first
        return best

    def weigh_again(
        self,
        rows: IntArray,
        answer: Callable[[Search, Any], T],
        given: Any,
        workers: Workers,
        progress: Progress,
        step: str,
    ) -> Iterator[tuple[IntArray, T]]:
        """`search_each` over those of the rows that the logit has a share in."""
        rows = rows[self.answers.spread[rows] > 0]
        for group, found in search_each(
            self.chain,
            self.demand.cases.take(rows),
            answer,
            given[rows],
            guess=self.bound[rows],
            margin=logit.SLACK,
            silence_cost=self.rates.silence_cost,
            workers=workers,
            progress=progress,
            step=step,
        ):
            yield rows[group], found


@dataclass(frozen=True)
class Inference(Solved):
    """Cases that only stops have get their likeliest path, with no probability."""

    cameras: Cameras
    sightings: Sightings
    outages: Outages

    def link_probabilities(self, from_camera: int, to_camera: int) -> FloatArray:
        """The chance of driving each link between two cameras, off-peak and with none down."""
        chain, views = self.chain, self.chain.views
        starts, ends = (
            np.repeat(views.of_camera[from_camera], 2),
            np.tile(views.of_camera[to_camera], 2),
        )
        real = (starts >= 0) & (ends >= 0)
        cases = Cases.plain(starts[real], ends[real])
        cost = likeliest(chain, cases, self.rates.silence_cost).cost
        if not np.isfinite(cost).any():
            return np.zeros(len(chain.graph.length_m))
        best = cases.take(best_per_group(cases.period, cost))
        demand = Demand.stated(best, likeliest(chain, best), np.ones(1))
        entries = replace(self.router, method="posterior").answer(demand).answers.entries
        entries[views.link[best.from_view]] = 1
        return entries.clip(max=1)


def infer(
    survey: Survey,
    chain: Chain,
    sightings: Sightings,
    method: str,
    workers: Workers,
    progress: Progress,
) -> Inference:
    conditions, options = survey.conditions, survey.options

    def period_of(seconds: FloatArray) -> IntArray:
        if conditions.vary or method == "paper":
            return periods(seconds, sightings.clock, options.peak_spans())
        return np.zeros(len(seconds), np.int64)

    sorting = portion(progress, 0, 0.2)
    demand = classify_gaps(chain, sightings, period_of, options.stop_minutes, workers, sorting)
    progress(0.2, "Looking for outages")
    outages = find_outages(chain, sightings, demand)
    demand = split_by_outage(chain, demand, outages)
    rates = estimate_read_rates(
        chain, sightings.fired, demand, workers, portion(progress, 0.25, 0.4)
    )

    if method != "posterior":
        demand = demand.revised(_main_legs_only)
    router = Router(chain, conditions, survey.model, method, rates)
    solved = router.answer(demand, workers, portion(progress, 0.4, 1))
    unanswered = solved.best_answers < 0
    if (unanswered & (demand.vehicles > 0)).any():
        demand = demand.revised(lambda gaps: _mark_failed(gaps, unanswered[gaps.legs.case]))
    parked = _parked(solved, np.flatnonzero(unanswered & demand.asked), workers)
    answers = replace(solved.answers, routes=Listed.stack([solved.answers.routes, parked]))
    return Inference(router, demand, answers, solved.bound, survey.cameras, sightings, outages)


def _parked(solved: Solved, rows: IntArray, workers: Workers) -> Listed:
    """The likeliest paths of cases that only stops have."""
    chain, silence, found = (
        solved.chain,
        solved.rates.silence_cost,
        solved.demand.likeliest.take(rows),
    )
    cases = solved.demand.cases.take(rows)
    passed = found.paths.without(1, 1).total(chain.on_links(silence))
    exposed = np.flatnonzero((passed > 0) & ~chain.is_far(cases.from_view, cases.to_view))
    cases, guess = cases.take(exposed), solved.bound[rows[exposed]]
    found = found.updated(exposed, likeliest(chain, cases, silence, guess, workers))
    return Listed(found.paths, rows, np.full(len(rows), np.nan))


def _main_legs_only(gaps: Gaps) -> Gaps:
    main = gaps.legs.main()
    return replace(gaps, legs=replace(main, share=np.ones(len(main.gap))))


def _mark_failed(gaps: Gaps, unanswered: Any) -> Gaps:
    legs = gaps.legs
    failed = unanswered & (gaps.status[legs.gap] == Status.ROUTED)
    status = gaps.status.copy()
    status[legs.gap[failed]] = Status.FAILED
    return replace(gaps, status=status, legs=legs.take(~failed))
