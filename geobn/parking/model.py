"""The paper's pipeline: screen, bin, search, simplify and fit; and how well that predicts."""

from dataclasses import dataclass, replace
from math import prod
from typing import Any

import pandas as pd

from geobn import bayes
from geobn.bayes.discretisation import FEW_VALUES, discretise
from geobn.bayes.options import Arc, LearnOptions
from geobn.bayes.parameters import chance_of_no_effect
from geobn.bayes.validation import Validation, validate_folds
from geobn.parking import catalogue

TARGETS = ("damage", "crash_type")
MOST_MISSING = 0.6
RARE_SHARE, RARE_COUNT = 0.01, 5
#: More rows than this sharpen no table enough to be worth the wait.
MAX_MODEL_ROWS = 20_000
LEAST_ROWS = 30
FOLDS = 10
MAX_PARENTS, SIGNIFICANCE = 4, 0.01


@dataclass(frozen=True)
class Pipeline:
    stages: dict[str, str]
    paper: bool = False
    binning: str = "cacc"
    screen: bool = True

    def __call__(self, frame: pd.DataFrame) -> bayes.BayesianNetwork:
        targets = [name for name in TARGETS if name in frame]
        # Rare categories would each cost a row in every table.
        shared: dict[str, Any] = {"binning": self.binning, "min_count": _least_count(frame)}
        if self.screen and frame.shape[1] > 1:
            rule = "paper" if self.paper else "permutation"
            tables = [bayes.screen(frame, target, screening=rule, **shared) for target in targets]
            frame = frame[sorted({*targets, *(n for t in tables for n in t.index[t.kept])})]
        before = [n for n in frame if self.stages[n] in (catalogue.PLACE, catalogue.CONDITION)]
        facts = [n for n in frame if self.stages[n] == catalogue.FACT]
        # Nothing sets the clock, and the weather sets the light and the surface.
        clock, sky = ["time_of_day", "day_of_week"], ["weather", "temperature", "precipitation"]
        rest = [name for name in before if name not in clock + sky]
        tiers = [clock, sky, rest, ["crash_type"], facts, ["damage"]]
        network = bayes.learn(
            frame,
            "thick-thin",
            "k2",
            target=targets[0],
            screening=None,
            tiers=[[name for name in tier if name in frame] for tier in tiers],
            **shared,
        )
        least_bits = 0.7 if self.paper else 0.001
        network = bayes.simplify(network, frame, targets, least_bits=least_bits)[0]
        if self.paper:
            return network
        return network.fit(frame, edges=_with_weak_parents(network, frame), smoothing="learned")


def _with_weak_parents(network: bayes.BayesianNetwork, frame: pd.DataFrame) -> list[Arc]:
    """The arcs, and further parents of damage whose effect is small but clear."""
    if "damage" not in network.names:
        return network.edges
    codes, damage, sizes = network.encode(frame), network.index("damage"), network.sizes
    family = [*network.parents[damage], damage]
    while len(family) <= MAX_PARENTS:
        room = len(frame) / prod(sizes[each] for each in family)
        others = [i for i, size in enumerate(sizes) if i not in family and size <= room]
        tests = [(chance_of_no_effect(codes, sizes, family, i), i) for i in others]
        if not tests or min(tests)[0] * len(tests) > SIGNIFICANCE:
            break
        family.insert(0, min(tests)[1])
    return sorted({*network.edges, *((network.names[i], "damage") for i in family[:-1])})


def _least_count(frame: pd.DataFrame) -> int:
    return max(RARE_COUNT, round(RARE_SHARE * len(frame)))


def model_table(frame: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, str]]:
    """The variables that vary and are mostly known, and why the others were dropped."""
    dropped = {n: "constant" for n in frame if frame[n].nunique() < 2}
    dropped |= {
        n: "over 60% missing"
        for n in frame
        if frame[n].isna().mean() > MOST_MISSING and n not in TARGETS
    }
    frame = frame.drop(columns=list(dropped))
    if len(frame) > MAX_MODEL_ROWS:
        order = pd.util.hash_pandas_object(frame, index=False).argsort(kind="stable")
        frame = frame.iloc[order].sample(MAX_MODEL_ROWS, random_state=0)
    frame = frame.apply(lambda c: c.cat.remove_unused_categories() if c.dtype == "category" else c)
    return frame, dropped


def with_fixed_targets(frame: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Merge the targets' rare states once, so that every fold is asked the same question."""
    settings = LearnOptions(min_count=_least_count(frame) * 5 // 4)
    variables = {n: discretise(n, frame[n], settings) for n in TARGETS if n in frame}
    merged = {
        n: pd.Categorical.from_codes(v.encode(frame[n]), v.states) for n, v in variables.items()
    }
    return frame.assign(**merged), variables


def questions(frame: pd.DataFrame, stages: dict[str, str]) -> dict[str, tuple[str, list[str]]]:
    """Each target from everything else, and from what is known before a crash."""
    after = [name for name in frame if stages[name] in (catalogue.FACT, "target")]
    targets = [name for name in TARGETS if name in frame]
    return {name: (name, []) for name in targets} | {
        f"{name}_from_conditions": (name, after) for name in targets
    }


def validate(frame: pd.DataFrame, pipeline: Pipeline) -> dict[str, Validation]:
    return validate_folds(frame, questions(frame, pipeline.stages), pipeline, folds=FOLDS)


def compare(frame: pd.DataFrame, pipeline: Pipeline, own: dict[str, Validation]) -> pd.DataFrame:
    """The paper's comparison: other binnings, and the variables that earlier studies name."""
    numeric = any(frame[n].dtype.kind == "f" and frame[n].nunique() > FEW_VALUES for n in frame)
    runs = {"CACC, screened variables": own}
    for label, binning in (("Equal width", "equal-width"), ("Equal count", "quantiles")):
        runs[label] = validate(frame, replace(pipeline, binning=binning)) if numeric else own
    expert = replace(pipeline, screen=False)
    chosen = [name for name in frame if name in catalogue.EXPERTS_CHOICE or name in TARGETS]
    asked = questions(frame, pipeline.stages)
    runs["Expert's variables"] = validate_folds(
        frame, asked, lambda rows: expert(rows[chosen]), folds=FOLDS
    )
    rows = [
        {"model": label, "target": target, **run[target].skill}
        for target in TARGETS
        for label, run in runs.items()
        if target in run
    ]
    return pd.DataFrame(rows)
