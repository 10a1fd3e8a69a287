"""The ways that known routes took between two cameras."""

import numpy as np
import pandas as pd

from geobn.arrays import FloatArray, IntArray, members, ranges
from geobn.routes.cases import Cases, Listed
from geobn.routes.chain import Chain
from geobn.routes.paths import Paths

#: A known route that costs this much more than the best was on an errand.
ERRAND = 14.0


def between_cameras(routes: Paths, watched: IntArray) -> Paths:
    """Routes from their first watched link to their last, in an order that says nothing."""
    seen = pd.Series(np.flatnonzero(np.isin(routes.steps, watched)))
    ends = seen.groupby(routes.owner[seen]).agg(["min", "max"])
    first, last = ends[ends["max"] > ends["min"]].to_numpy(np.int64).T
    cut = Paths(routes.steps[ranges(first, last - first + 1)], last - first + 1)
    return cut.take(np.argsort(cut.fingerprints()))


def recall(
    chain: Chain, routes: Paths, cases: Cases, least_cost: FloatArray, silence_cost: FloatArray
) -> Listed:
    """Each case's known routes, weighed by their number and their chance of going unseen."""
    link = chain.views.link
    wanted = pd.DataFrame({"left": link[cases.from_view], "reached": link[cases.to_view]})
    wanted = wanted[~chain.is_direct(cases.from_view, cases.to_view)].reset_index(names="case")
    visits = pd.DataFrame({"route": routes.owner, "link": routes.steps}).reset_index(names="at")
    starts = visits[visits.link.isin(wanted.left)].rename(columns={"link": "left", "at": "start"})
    ends = visits[visits.link.isin(wanted.reached)].rename(columns={"link": "reached", "at": "end"})
    spans = starts.merge(ends, on="route").query("end > start")
    spans = spans.merge(wanted[["left", "reached"]].drop_duplicates())
    counts = (spans.end - spans.start + 1).to_numpy()
    paths = Paths(routes.steps[ranges(spans.start.to_numpy(), counts)], counts)

    spans["shape"] = paths.fingerprints()
    distinct = spans.reset_index(names="path").groupby(["left", "reached", "shape"]).path
    found = distinct.agg(["min", "size"]).reset_index().merge(wanted)
    known = Listed(
        paths.take(found["min"].to_numpy()), found.case.to_numpy(), found["size"].to_numpy(float)
    )
    cost = chain.cost_along(known.paths, cases.period[known.case])
    loops = known.paths.without(1).loops() | known.paths.without(0, 1).loops()
    known = known.take(np.flatnonzero((cost <= least_cost[known.case] + ERRAND) & ~loops))

    passed = known.paths.without(1, 1).incidence(len(chain.graph.length_m))[:, link]
    weight = known.probability.copy()
    for rows in members(outage := cases.outage[known.case]):
        up = ~np.isin(chain.views.camera, cases.outages[outage[rows[0]]])
        weight[rows] *= np.exp(-(passed[rows] @ (silence_cost * up)).clip(max=100))
    return Listed(known.paths, known.case, weight)
