"""Learning a network from a table."""

from collections import Counter as Tally
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from geobn.bayes import parameters
from geobn.bayes.constraints import Constraints
from geobn.bayes.counting import Counter
from geobn.bayes.exact import exact_search
from geobn.bayes.greedy import hill_climb, tabu, thick_thin
from geobn.bayes.inference import Query
from geobn.bayes.mmhc import mmhc
from geobn.bayes.network import BayesianNetwork, parents_from
from geobn.bayes.options import Arc, LearnOptions
from geobn.bayes.preparation import Prepared, as_frame, prepare, screened, screening_table
from geobn.bayes.scores import Parents, Scorer
from geobn.bayes.variables import Codes, in_canonical_order
from geobn.jobs import Source

SEARCHES = {
    "hill-climb": hill_climb,
    "tabu": tabu,
    "thick-thin": thick_thin,
    "mmhc": mmhc,
    "exact": exact_search,
}
EXACT_UP_TO = 10
REFILLS = 2


def learn(
    frame: Source,
    method: str = "auto",
    score: str = "bdeu",
    *,
    edges: Iterable[Arc] | None = None,
    **options: Any,
) -> BayesianNetwork:
    """Learn a network from a DataFrame or a file.

    Parameters
    ----------
    frame
        One row for each case. Numbers are binned; ids and timestamps are left out.
    method
        "auto", "hill-climb", "tabu", "thick-thin", "mmhc" or "exact".
    score
        "bdeu", "k2", "bic", "mit" or "i-ch".
    edges
        The arcs, if they are known and only the tables are to be learned.
    **options
        Any other field of `LearnOptions`.
    """
    return learn_with(as_frame(frame), LearnOptions(method=method, score=score, **options), edges)


def learn_with(
    frame: pd.DataFrame, options: LearnOptions, edges: Iterable[Arc] | None = None
) -> BayesianNetwork:
    if edges is None:
        prepared = _ready(frame, options)
        parents = tuple(search(prepared, options))
    else:
        edges = list(edges)
        prepared = prepare(frame, options, {name for arc in edges for name in arc})
        parents = parents_from(edges, prepared.variables)
    tables = parameters.estimate(prepared.codes, parents, prepared.sizes, options.smoothing)
    return BayesianNetwork(tuple(prepared.variables), parents, tuple(tables), prepared.left_out)


def learn_structure(frame: Source, **options: Any) -> list[Arc]:
    """The arcs alone, as `learn` would find them."""
    settings = LearnOptions(**options)
    prepared = _ready(as_frame(frame), settings)
    return _arcs(search(prepared, settings), prepared.names)


def screen(frame: Source, target: str, **options: Any) -> pd.DataFrame:
    """Each column's mutual information with the target, and whether `learn` would keep it."""
    settings = LearnOptions(target=target, **options)
    prepared = prepare(as_frame(frame), settings)
    table = screening_table(prepared, settings).sort_values("bits", ascending=False, kind="stable")
    table = table.reindex([*table.index, *prepared.left_out])
    return table.assign(
        kept=table.kept.eq(True), left_out=pd.Series(prepared.left_out, dtype="str")
    )


def arc_confidence(frame: Source, *, resamples: int = 200, **options: Any) -> pd.DataFrame:
    """How often each arc is learned from rows drawn with replacement.

    ``confidence`` is for a link in either direction, and ``direction`` is this one's share of that.
    """
    settings = LearnOptions(**options)
    prepared = _ready(as_frame(frame), settings)
    random, codes = np.random.default_rng(settings.seed), in_canonical_order(prepared.codes)
    found: Tally[Arc] = Tally()
    for _ in range(resamples):
        drawn = codes[:, random.integers(codes.shape[1], size=codes.shape[1:])]
        # Shuffled, or names would settle the direction of every arc that the data leave open.
        order = random.permutation(len(codes))
        shuffled = replace(
            prepared, variables=[prepared.variables[i] for i in order], codes=drawn[order]
        )
        found.update(_arcs(search(shuffled, settings), shuffled.names))
    rows = [
        (*arc, (either := count + found[arc[1], arc[0]]) / resamples, count / either)
        for arc, count in sorted(found.items())
    ]
    table = pd.DataFrame(rows, columns=["parent", "child", "confidence", "direction"])
    return table.sort_values("confidence", ascending=False, kind="stable", ignore_index=True)


def _ready(frame: pd.DataFrame, options: LearnOptions) -> Prepared:
    needed = {name for arc in options.required for name in arc}
    return screened(prepare(frame, options, needed), options)


def _arcs(parents: list[Parents], names: list[str]) -> list[Arc]:
    return sorted((names[p], names[child]) for child, own in enumerate(parents) for p in own)


def search(prepared: Prepared, options: LearnOptions) -> list[Parents]:
    """Missing values are drawn from the network so far, which starts without arcs."""
    names, sizes, codes = prepared.names, prepared.sizes, prepared.codes
    constraints = Constraints.of(names, options)
    # A variable with one state explains nothing, but an expert's prior could still link it.
    varies = np.array(sizes) > 1
    allowed = constraints.allowed & np.outer(varies, varies) | constraints.required
    constraints = replace(constraints, allowed=allowed)
    automatic = "exact" if len(names) <= EXACT_UP_TO else "tabu"
    find = SEARCHES[automatic if options.method == "auto" else options.method]
    if codes.min() >= 0:
        return find(Scorer(Counter(codes, sizes), names, options), constraints)
    random, codes = np.random.default_rng(options.seed), in_canonical_order(codes)
    parents: list[Parents] = [()] * len(names)
    for _ in range(1 + REFILLS):
        filled = _filled(codes, parents, sizes, random)
        parents = find(Scorer(Counter(filled, sizes), names, options), constraints)
    return parents


def _filled(
    codes: Codes, parents: list[Parents], sizes: list[int], random: np.random.Generator
) -> Codes:
    """One variable after another, so that values missing from one row are drawn together."""
    tables, filled = parameters.estimate(codes, parents, sizes, 1.0, rounds=3), codes.copy()
    for variable in np.flatnonzero((codes < 0).any(axis=1)).tolist():
        rows = np.flatnonzero(codes[variable] < 0)
        chances = Query(parents, sizes, filled[:, rows], variable).posterior(tables)[0]
        below = chances.cumsum(axis=1)[:, :-1] < random.random((len(rows), 1))
        filled[variable, rows] = below.sum(axis=1)
    return filled
