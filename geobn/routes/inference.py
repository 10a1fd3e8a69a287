"""From clean inputs to routes, by any of the methods."""

from dataclasses import dataclass, replace

import numpy as np

from geobn.arrays import FloatArray, IntArray, best_per_group
from geobn.jobs import Progress, no_progress, portion
from geobn.network.graph import RoadGraph
from geobn.routes import paper, posterior
from geobn.routes.cameras import Cameras
from geobn.routes.cases import Answers, Cases, likeliest
from geobn.routes.chain import Chain, Costs
from geobn.routes.conditions import Conditions, periods
from geobn.routes.gaps import Gaps, Status, classify_gaps
from geobn.routes.options import RouteOptions
from geobn.routes.outages import Outages, find_outages, split_by_outage
from geobn.routes.paths import Paths
from geobn.routes.read_rates import ReadRates, cost_bound, estimate_read_rates
from geobn.routes.sightings import Reads


@dataclass(frozen=True)
class Inference:
    chain: Chain
    cameras: Cameras
    reads: Reads
    gaps: Gaps
    rates: ReadRates
    outages: Outages
    #: For every case: those that only stops have get their likeliest path, with no probability.
    answers: Answers

    def best_answers(self) -> IntArray:
        """Each case's best row of ``answers``, or -1."""
        best = np.full(len(self.gaps.cases), -1)
        cases, first = np.unique(self.answers.case, return_index=True)
        best[cases] = first
        return best

    def link_probabilities(self, from_camera: int, to_camera: int) -> FloatArray:
        """The chance of driving each link between two cameras, off-peak and with none down."""
        chain, views = self.chain, self.chain.views
        starts, ends = (
            np.repeat(views.of_camera[from_camera], 2),
            np.tile(views.of_camera[to_camera], 2),
        )
        real = (starts >= 0) & (ends >= 0)
        starts, ends = starts[real], ends[real]
        zeros = np.zeros(len(starts), np.int64)
        cases = Cases(starts, ends, zeros, zeros)
        cost = likeliest(chain, cases, self.rates.silence_cost).cost
        if not np.isfinite(cost).any():
            return np.zeros(len(chain.graph.length_m))
        best = best_per_group(zeros, cost)
        entries = posterior.answer_cases(
            chain, cases.take(best), np.ones(1), self.rates.silence_cost, cost[best], no_progress
        ).entries
        entries[views.link[cases.from_view[best]]] = 1
        return entries.clip(max=1)


def infer(
    graph: RoadGraph,
    cameras: Cameras,
    reads: Reads,
    conditions: Conditions,
    options: RouteOptions,
    progress: Progress,
) -> Inference:
    exact = options.method == "posterior"
    chain = Chain(graph, cameras.views, conditions, Costs())
    period = np.zeros(len(reads.before), np.int64)
    if conditions.vary or options.method == "paper":
        period = periods(reads.seconds[reads.before], reads.clock, options.peak_spans())
    progress(0.0, "Sorting drives from stops")
    gaps = classify_gaps(chain, reads, period, options.stop_minutes)
    progress(0.2, "Estimating read rates")
    outages = find_outages(chain, reads, gaps)
    gaps = split_by_outage(chain, reads, gaps, outages)
    rates, found = estimate_read_rates(chain, reads, gaps)

    if not exact:
        main = gaps.legs.main()
        gaps = replace(gaps, legs=replace(main, share=np.ones(len(main.gap))))
    vehicles = gaps.vehicles()
    driven, parked = np.flatnonzero(vehicles > 0), np.flatnonzero(vehicles == 0)
    asked = chain, gaps.cases.take(driven), vehicles[driven]
    solving = portion(progress, 0.4, 1.0)
    if exact:
        bound = cost_bound(chain, gaps.likeliest, rates)[driven]
        answers = posterior.answer_cases(*asked, rates.silence_cost, bound, solving)
    else:
        metres = found.paths.total(graph.length_m)[driven]
        answers = paper.answer_cases(*asked, conditions, metres, options.method == "paper", solving)
        gaps = _mark_failed(gaps, np.setdiff1d(driven, driven[answers.case]))
        parked = np.setdiff1d(np.arange(len(vehicles)), driven[answers.case])
    answers = replace(
        answers,
        paths=Paths.stack([answers.paths, found.paths.take(parked)]),
        case=np.append(driven[answers.case], parked),
        probability=np.append(answers.probability, np.full(len(parked), np.nan)),
    )
    return Inference(chain, cameras, reads, gaps, rates, outages, answers)


def _mark_failed(gaps: Gaps, cases: IntArray) -> Gaps:
    legs = gaps.legs
    failed = np.isin(legs.case, cases) & (gaps.status[legs.gap] == Status.ROUTED)
    status = gaps.status.copy()
    status[legs.gap[failed]] = Status.FAILED
    return replace(gaps, status=status, legs=legs.take(~failed))
