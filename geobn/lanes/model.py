"""The network of an attempt's variables, its failure and its conflict."""

from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import pandas as pd
from scipy.special import logit

from geobn.bayes import BayesianNetwork, Validation, parameters
from geobn.bayes.learning import search
from geobn.bayes.network import parents_from
from geobn.bayes.options import Arc, LearnOptions
from geobn.bayes.ordinal import OrdinalFamily
from geobn.bayes.preparation import Prepared
from geobn.bayes.scores import Parents
from geobn.bayes.validation import validate_folds
from geobn.bayes.variables import Variable, columns_of, encode
from geobn.lanes import variables as catalogue
from geobn.lanes.expert import TIERS
from geobn.lanes.variables import MEASURES, NO_YES, PAPER_ARCS, TARGETS

#: A target is modelled only if it happened, and failed to happen, this many times.
LEAST_EVENTS = 10
FOLDS = 5
#: More attempts than this sharpen no table, and move no arc, enough to be worth the wait.
MAX_MODEL_ROWS, MAX_SEARCH_ROWS = 20_000, 3_000
MAX_PARENTS, MAX_TARGET_PARENTS = 2, 4
#: What each parent of a target must earn, in nats, for having been picked from so many.
PARENT_COST = 2.0
#: Each target is predicted from the start alone.
QUESTIONS = {name: (name, TARGETS) for name in TARGETS}


@dataclass(frozen=True)
class Learner:
    #: The targets with enough events. The others get no parents.
    modelled: tuple[str, ...]
    beliefs: dict[Arc, float]
    paper: bool = False

    def __call__(self, table: pd.DataFrame) -> BayesianNetwork:
        names = [name for name in MEASURES if name in table and table[name].notna().any()]
        if self.paper:
            variables = [catalogue.paper_bins(name) for name in names if MEASURES[name].symbol]
        else:
            variables = [catalogue.bins_from_data(name, table[name]) for name in names]
        variables += [Variable(name, NO_YES) for name in TARGETS if name in table]
        data = Prepared(variables, encode(variables, columns_of(table), len(table)), {})
        if not self.paper:
            return self._learned(data)
        usable = set(data.names) - set(TARGETS) | set(self.modelled)
        parents = parents_from([arc for arc in PAPER_ARCS if set(arc) <= usable], variables)
        tables = parameters.estimate(data.codes, parents, data.sizes, 1.0)
        return BayesianNetwork(tuple(variables), parents, tuple(tables))

    def _learned(self, data: Prepared) -> BayesianNetwork:
        names, unmodelled = data.names, set(TARGETS) - set(self.modelled)
        options = LearnOptions(
            method="mmhc",
            score="i-ch",
            max_parents=MAX_PARENTS,
            tiers=[list(tier) for _, tier in groupby(names, TIERS.get)],
            forbidden=[(a, b) for a in names for b in names if {a, b} & unmodelled],
            arc_probabilities=self.beliefs,
        )
        parents = search(_coarse(data), options) if data.codes.size else [Parents()] * len(names)
        # The targets' own tables are replaced below.
        plain = [() if name in TARGETS else own for name, own in zip(names, parents, strict=True)]
        tables = parameters.estimate(data.codes, plain, data.sizes, "learned")
        for child in map(names.index, self.modelled):
            family = OrdinalFamily(data.codes, data.sizes, child)
            log_odds = {
                i: options.expert_weight * logit(self.beliefs.get((name, names[child]), 0.5))
                - PARENT_COST
                for i, name in enumerate(names[:child])
                if name not in unmodelled
            }
            parents[child] = family.choose(parents[child], log_odds, MAX_TARGET_PARENTS)
            tables[child] = family.table(parents[child])
        return BayesianNetwork(tuple(data.variables), tuple(parents), tuple(tables))


def _coarse(data: Prepared) -> Prepared:
    """Bins merged in pairs, since MMHC's tests have little power on large tables."""
    variables, codes = [], []
    for variable, code in zip(data.variables, data.codes[:, :MAX_SEARCH_ROWS], strict=True):
        step = 2 if len(variable.states) > 5 else 1
        variables.append(replace(variable, states=variable.states[::step]))
        codes.append(code // step)
    return Prepared(variables, np.array(codes), {})


def training_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Attempts seen from start to end, in an order that their contents decide."""
    measured = table.drop(columns=list(TARGETS), errors="ignore").notna().any(axis=1)
    table = table[table.failure.notna() & measured]
    order = pd.util.hash_pandas_object(table, index=False).argsort(kind="stable")
    return table.iloc[order[:MAX_MODEL_ROWS]]


def modelled_targets(rows: pd.DataFrame) -> tuple[str, ...]:
    return tuple(n for n in TARGETS if n in rows and rows[n].value_counts().min() >= LEAST_EVENTS)


def validate(rows: pd.DataFrame, vehicles: pd.Series, learner: Learner) -> dict[str, Validation]:
    """Bins, arcs and tables are learned anew in each fold, and a vehicle stays in one."""
    groups = vehicles.loc[rows.index]
    if not learner.modelled or groups.nunique() < 2:
        return {}
    questions = {name: QUESTIONS[name] for name in learner.modelled}
    folds = min(FOLDS, groups.nunique())
    return validate_folds(rows, questions, learner, folds=folds, groups=groups)


def predict(network: BayesianNetwork, table: pd.DataFrame) -> pd.DataFrame:
    """The chance of each target, from what was known at the start."""
    known = table[[name for name in network.names if name in table and name not in TARGETS]]
    return pd.DataFrame(
        {
            column: network.predict_proba(known, name)["yes"]
            for name, column in zip(TARGETS, ("p_fail", "p_conflict"), strict=True)
            if name in network.names
        }
    )
