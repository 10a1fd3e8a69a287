"""The default method: every route between two sightings, weighed exactly."""

import numpy as np

from geobn.arrays import FloatArray
from geobn.jobs import Progress
from geobn.routes import logit
from geobn.routes.cases import Answers, Cases
from geobn.routes.chain import Chain
from geobn.routes.paths import Paths


def answer_cases(
    chain: Chain,
    cases: Cases,
    vehicles: FloatArray,
    silence_cost: FloatArray,
    guess: FloatArray,
    progress: Progress,
) -> Answers:
    """Solve reachable cases, each with its number of vehicles and a guess at its cost."""
    links = len(chain.graph.length_m)
    entries, plausible = np.zeros(links), np.zeros(links, bool)
    is_direct = chain.is_direct(cases.from_view, cases.to_view)
    direct, others = np.flatnonzero(is_direct), np.flatnonzero(~is_direct)
    own_link = chain.views.link[cases.from_view[direct]]
    plausible[own_link] = True
    found = [(Paths(own_link, np.ones_like(direct)), direct, np.ones(len(direct)))]
    done = 0
    for rows, view, priced in cases.take(others).by_destination(chain, silence_cost):
        progress(done / len(others), "Weighing routes")
        done, rows = done + len(rows), others[rows]
        origins = chain.departure[cases.from_view[rows]]
        tree = priced.tree(view, origins, guess[rows].max(), logit.SLACK)
        corridor = logit.Corridor.between(priced, tree, origins)
        solution = logit.solve(corridor)
        link = chain.link[corridor.states]

        visits = solution.visits(vehicles[rows])
        visits[corridor.origins] = 0
        np.add.at(entries, link, visits)
        plausible[link[corridor.detour <= logit.PLAUSIBLE]] = True
        paths, origin, excess = logit.best_routes(corridor, link)
        found.append((paths.through(link), rows[origin], solution.probability(origin, excess)))
    parts, case, probability = zip(*found, strict=True)
    return Answers(
        Paths.stack(parts),
        np.concatenate(case),
        np.concatenate(probability).clip(0, 1),
        entries,
        plausible,
    )
