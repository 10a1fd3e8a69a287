"""A check without ground truth: hide each camera in turn, and predict who passed it.

Hiding a camera joins the gaps on either side of its reads, and stops its silence from counting.
The second only multiplies the odds of passing it, so one solution serves for every camera.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from geobn.arrays import FloatArray, IntArray, members
from geobn.cluster import Workers
from geobn.jobs import Progress, portion
from geobn.routes.cases import Cases, Listed
from geobn.routes.gaps import Demand
from geobn.routes.inference import Inference, Solved
from geobn.routes.posterior import Weighed
from geobn.routes.search import Search, likeliest

# The work for a pair of cameras grows as the square of the links between them.
MOST_WORK = 8_000_000
ORIGINS_AT_ONCE = 64
_CASE = ["from_view", "to_view", "period", "outage"]


@dataclass(frozen=True)
class Check:
    #: None if no vehicle was read three times in one trip.
    summary: dict[str, Any] | None
    #: By camera: check_reads, check_expected and check_agreement.
    cameras: pd.DataFrame


def no_check(cameras: int) -> Check:
    names = ["check_reads", "check_expected", "check_agreement"]
    return Check(None, pd.DataFrame(np.nan, range(cameras), names))


def hide_each_camera(inference: Inference, workers: Workers, progress: Progress) -> Check:
    chain, count = inference.chain, len(inference.cameras)
    asked = _questions(inference)
    if np.isnan(inference.rates.pooled) or not (asked.hidden >= 0).any():
        return no_check(count)
    asked["case"] = asked.groupby(_CASE).ngroup()
    columns = asked.drop_duplicates("case").sort_values("case")[_CASE].to_numpy().T
    cases = Cases(*columns, outages=inference.demand.cases.outages)  # type: ignore[misc]
    demand = Demand.stated(cases, likeliest(chain, cases, workers=workers), np.ones(len(cases)))
    solved = inference.router.share_out(demand, workers, portion(progress, 0.2, 0.5))
    passing = _passing(solved, workers, portion(progress, 0.5, 1))
    fastest = likeliest(chain.by_time_alone(), cases, workers=workers).paths
    naive = _on_views(solved, Listed(fastest, np.arange(len(cases)), np.ones(len(cases))))

    rate = inference.rates.pooled
    ours, theirs = (
        _tally(solved, each, asked, rate).reindex(range(count)) for each in (passing, naive)
    )
    summary = {
        "cameras": int((ours.reads > 0).sum()),
        "reads": int(ours.reads.sum()),
        "share_of_gaps": round(
            float(asked.vehicles[asked.hidden < 0].sum() / inference.demand.vehicles.sum()), 4
        ),
        **_scores(ours, rate),
        "fastest_path": _scores(theirs, rate),
    }
    agreement = _agreement(ours.found, ours.reads, ours.named, rate)[2]
    per_camera = [ours.reads, ours.expected.round(1), agreement.where(ours.reads > 0).round(4)]
    return Check(summary, pd.concat(per_camera, axis=1, keys=no_check(0).cameras.columns))


def _questions(inference: Inference) -> pd.DataFrame:
    """Vehicles by case and the camera that read them on the way, or -1 if none did.

    In a large survey, these are some of the vehicles, bound for some of the cameras.
    """
    gaps, cases = inference.demand.parts[0], inference.demand.cases
    legs = gaps.driven().main()
    links = inference.demand.likeliest.paths.counts[legs.case]
    own = pd.DataFrame({name: getattr(cases, name)[legs.case] for name in _CASE})
    own = own.assign(hidden=-1, links=links)
    second = np.flatnonzero(gaps.continues_trip()[legs.gap])
    joined = own.iloc[second - 1].assign(
        to_view=own.to_view.to_numpy()[second],
        outage=0,
        hidden=inference.chain.views.camera[own.from_view.to_numpy()[second]],
        links=links[second - 1] + links[second],
    )
    asked = pd.concat([own, joined]).groupby([*_CASE, "hidden"]).links
    asked = asked.agg(vehicles="size", links="max").reset_index()
    work = (asked.links**2).groupby(asked.to_view).sum().sample(frac=1, random_state=0)
    chosen = work.index[work.cumsum() - work < MOST_WORK]
    return asked[asked.to_view.isin(chosen)].reset_index(drop=True)


def _on_views(solved: Solved, routes: Listed) -> sparse.csr_array:
    chain = solved.chain
    entries = routes.entries(len(solved.demand.cases), len(chain.graph.length_m))
    return entries[:, chain.views.link]


def _passing(solved: Solved, workers: Workers, progress: Progress) -> sparse.csr_array:
    """Cases by views: the chance of passing it."""
    passing, rows = _on_views(solved, solved.answers.fixed).tocoo(), np.arange(len(solved.bound))
    found = [(passing.data, passing.row, passing.col)]
    for group, (chance, origin, view) in solved.weigh_again(
        rows, _passes, solved.answers.spread, workers, progress, "Hiding each camera"
    ):
        found.append((chance, group[origin], view))
    chance, case, view = map(np.concatenate, zip(*found, strict=True))
    return sparse.csr_array((chance, (case, view)), passing.shape)


def _passes(search: Search, spread: FloatArray) -> tuple[FloatArray, IntArray, IntArray]:
    weighed = Weighed.of(search)
    watched = search.priced.chain.watched[weighed.solution.corridor.states]
    batches = members(np.arange(len(spread)) // ORIGINS_AT_ONCE)
    chance = np.hstack([watched.T @ weighed.entries(np.diag(spread)[:, each]) for each in batches])
    view, origin = np.nonzero(chance > 1e-6)
    return chance[view, origin], origin, view


def _tally(solved: Solved, passing: sparse.csr_array, asked: pd.DataFrame, rate: float) -> Any:
    """By hidden camera: its reads, those expected, the vehicles named, and those rightly named."""
    views, cases, of_view = solved.chain.views, solved.demand.cases, solved.rates.of_view
    entries = passing.tocoo()
    # Without the camera's silence against them, routes past it regain their full weight.
    lifted = entries.data.clip(0, 1) / (1 - of_view[entries.col])
    chances = pd.DataFrame(
        {
            "case": entries.row,
            "camera": views.camera[entries.col],
            "chance": (lifted / (lifted + 1 - entries.data.clip(0, 1)))
            * (of_view[entries.col] > 0),
        }
    )
    chances = chances.groupby(["case", "camera"], as_index=False).sum()
    read = asked[asked.hidden >= 0].rename(columns={"hidden": "camera"}).merge(chances, "left")
    unread = asked[asked.hidden < 0].merge(chances, on="case")
    rows = pd.concat([read.assign(reads=read.vehicles), unread.assign(reads=0)]).fillna(0)

    # A camera cannot be judged on gaps that start or end on its own link, or while it is down.
    its_links = np.append(views.link, -1)[views.of_camera[rows.camera]]
    fair = np.ones(len(rows), bool)
    for end in (rows.from_view, rows.to_view):
        fair &= (its_links != views.link[end][:, None]).all(axis=1)
    down = [(outage, camera) for outage, each in enumerate(cases.outages) for camera in each]
    rows = rows[
        fair & ~pd.MultiIndex.from_frame(rows[["outage", "camera"]]).isin([*down, (-1, -1)])
    ]
    named = rows.chance >= 0.5
    return (
        rows[["camera", "reads"]]
        .assign(
            expected=rows.vehicles * rows.chance.clip(upper=1) * rate,
            named=rows.vehicles * named,
            found=rows.reads * named,
        )
        .groupby("camera")
        .sum()
    )


def _agreement(found: Any, reads: Any, named: Any, rate: float) -> tuple[Any, Any, Any]:
    """Recall, precision allowing for the passes that any camera misses, and their harmonic mean."""
    recall = found / np.maximum(reads, 1e-9)
    precision = np.minimum(found / np.maximum(named * rate, 1e-9), 1)
    return recall, precision, 2 * recall * precision / np.maximum(recall + precision, 1e-9)


def _scores(tally: pd.DataFrame, rate: float) -> dict[str, float]:
    total = tally.sum()
    recall, precision, agreement = _agreement(total.found, total.reads, total.named, rate)
    error = (tally.expected - tally.reads).abs().sum() / max(total.reads, 1)
    scores = {
        "agreement": agreement,
        "recall": recall,
        "precision": precision,
        "count_error": error,
    }
    return {name: round(float(value), 4) for name, value in scores.items()}
