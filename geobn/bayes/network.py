"""A discrete Bayesian network."""

import os
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from geobn.arrays import FloatArray
from geobn.bayes import parameters
from geobn.bayes.constraints import parents_first
from geobn.bayes.inference import Query
from geobn.bayes.options import Arc
from geobn.bayes.scores import MAX_TABLE_CELLS
from geobn.bayes.variables import MISSING, UNSEEN, Codes, Variable, columns_of, encode
from geobn.errors import InputError

Evidence = Mapping[str, Any]


class EvidenceWarning(UserWarning):
    """Some rows could not be answered, and are NaN."""


@dataclass(frozen=True, eq=False, repr=False)
class BayesianNetwork:
    variables: tuple[Variable, ...]
    parents: tuple[tuple[int, ...], ...]
    #: Each with an axis for every parent, and last the variable's own.
    tables: tuple[FloatArray, ...]
    #: The columns that learning left out, and why.
    left_out: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        parents_first(self.parents, self.names)
        for own, parents, table in zip(self.variables, self.parents, self.tables, strict=True):
            shape = (*(self.sizes[each] for each in parents), len(own.states))
            # Files round their probabilities.
            if table.shape != shape or table.min() < 0 or not abs(table.sum(-1) - 1).max() < 0.02:
                raise InputError(f'The table of "{own.name}" does not hold its probabilities.')

    def __repr__(self) -> str:
        return f"BayesianNetwork({len(self.names)} variables, {len(self.edges)} arcs)"

    @cached_property
    def names(self) -> list[str]:
        return [variable.name for variable in self.variables]

    @cached_property
    def sizes(self) -> list[int]:
        return [len(variable.states) for variable in self.variables]

    @property
    def edges(self) -> list[Arc]:
        names = self.names
        return sorted((names[p], names[i]) for i, own in enumerate(self.parents) for p in own)

    def index(self, name: str) -> int:
        """A variable's position. Case counts only where it must."""
        if (name := str(name)) in self.names:
            return self.names.index(name)
        alike = [i for i, each in enumerate(self.names) if each.casefold() == name.casefold()]
        if len(alike) == 1:
            return alike[0]
        why = f" ({self.left_out[name]})" if name in self.left_out else ""
        raise InputError(
            f'The network has no variable "{name}"{why}. It has: {", ".join(self.names)}.'
        )

    def states(self, name: str) -> list[Any]:
        return list(self.variables[self.index(name)].states)

    def table(self, name: str) -> pd.DataFrame:
        """A variable's probabilities, one row for each configuration of its parents."""
        parents = [self.variables[each] for each in self.parents[self.index(name)]]
        levels, names = [each.states for each in parents], [each.name for each in parents]
        rows = pd.MultiIndex.from_product(levels, names=names) if parents else None
        states = self.states(name)
        return pd.DataFrame(self.tables[self.index(name)].reshape(-1, len(states)), rows, states)

    def encode(self, frame: pd.DataFrame) -> Codes:
        columns = columns_of(frame)
        loosely = {name.casefold(): name for name in columns if name not in self.names}
        for name in set(self.names) - set(columns):
            if name.casefold() in loosely:
                columns[name] = columns[loosely[name.casefold()]]
        if columns and set(columns).isdisjoint(self.names):
            raise InputError(f"The table has no column of the network's: {', '.join(self.names)}.")
        return encode(self.variables, columns, len(frame))

    def encode_known(self, frame: pd.DataFrame) -> Codes:
        """As `encode`, for data to learn from, in which every state must be a known one."""
        codes = self.encode(frame)
        for variable, row in np.argwhere(codes == UNSEEN)[:1]:
            raise InputError(f'Row {frame.index[row]}: "{self.names[variable]}" has no such state.')
        return codes

    def encode_one(self, given: Evidence | None) -> Codes:
        codes = np.full((len(self.names), 1), MISSING, np.int16)
        for name, value in (given or {}).items():
            variable = self.variables[self.index(name)]
            if (code := variable.code_of(value)) < 0:
                known = ", ".join(map(str, variable.states))
                raise InputError(f'"{variable.name}" has no state "{value}". It has: {known}.')
            codes[self.index(name)] = code
        return codes

    def infer(
        self, codes: Codes, target: int | None, likelihoods: Mapping[int, FloatArray] | None = None
    ) -> tuple[FloatArray, FloatArray]:
        """The target's posterior and ln P(evidence) for each row. Its own code is ignored."""
        codes = np.maximum(codes, MISSING)
        if target is not None:
            codes[target] = MISSING
        return Query(self.parents, self.sizes, codes, target, likelihoods).posterior(self.tables)

    def predict_proba(
        self, frame: pd.DataFrame, target: str, *, likelihoods: Evidence | None = None
    ) -> pd.DataFrame:
        """The target's distribution for each row, given the row's other values.

        ``likelihoods`` is soft evidence: for a variable, a weight for each state, as one mapping
        or sequence or as a table with a row for each row. A row with a state that the network has
        never seen, or with impossible evidence, is NaN, and `problems` says which.
        """
        posterior, problem = self._answer(frame, target, likelihoods)
        if len(problems := problem.dropna()):
            warnings.warn(
                f"{len(problems):,} of {len(frame):,} rows have no answer. The first is row "
                f"{problems.index[0]}: {problems.iloc[0]}.",
                EvidenceWarning,
                stacklevel=2,
            )
        return pd.DataFrame(posterior, frame.index, self.states(target))

    def problems(
        self, frame: pd.DataFrame, target: str, *, likelihoods: Evidence | None = None
    ) -> pd.Series:
        """Why each row that `predict_proba` cannot answer has no answer."""
        return self._answer(frame, target, likelihoods)[1].dropna()

    def _answer(
        self, frame: pd.DataFrame, target: str, likelihoods: Evidence | None
    ) -> tuple[FloatArray, pd.Series]:
        codes, index = self.encode(frame), self.index(target)
        codes[index] = MISSING
        posterior, log_evidence = self.infer(codes, index, self._weights(likelihoods, frame))
        problem = np.full(len(frame), None, object)
        problem[np.isneginf(log_evidence)] = "impossible evidence"
        for variable in np.flatnonzero((codes == UNSEEN).any(axis=1)):
            unseen = codes[variable] == UNSEEN
            problem[unseen], posterior[unseen] = f'unseen state of "{self.names[variable]}"', np.nan
        return posterior, pd.Series(problem, frame.index, object, "problem")

    def _weights(self, likelihoods: Evidence | None, frame: pd.DataFrame) -> dict[int, FloatArray]:
        weights = {}
        for name, given in (likelihoods or {}).items():
            states = self.states(name)
            try:
                if isinstance(given, pd.DataFrame):
                    given = (
                        given[states]
                        if given.index.equals(frame.index)
                        else given.loc[frame.index, states]
                    )
                elif isinstance(given, Mapping | pd.Series):
                    given = [given[state] for state in states]
                table = np.broadcast_to(np.asarray(given, float), (len(frame), len(states)))
            except (KeyError, ValueError):
                table = np.array(np.nan)
            if not (np.isfinite(table) & (table >= 0)).all():
                raise InputError(
                    f'Soft evidence on "{name}" needs a weight >= 0 for each of {states}.'
                )
            weights[self.index(name)] = table
        return weights

    def ask(
        self, target: str, given: Evidence | None = None, *, likelihoods: Evidence | None = None
    ) -> pd.Series:
        """The target's distribution given some findings, such as ``{"light": "dark"}``."""
        codes, index = self.encode_one(given), self.index(target)
        weights = self._weights(likelihoods, pd.DataFrame(index=[0]))
        if codes[index, 0] >= 0:
            weights[index] = weights.get(index, 1) * np.eye(self.sizes[index])[codes[index]]
        posterior = self.infer(codes, index, weights)[0][0]
        if np.isnan(posterior).any():
            raise InputError("In this network those findings cannot occur together.")
        return pd.Series(posterior, self.states(target), name=self.names[index])

    def expected_value(self, frame: pd.DataFrame, target: str, values: Evidence) -> pd.Series:
        """Each row's mean of the target, given a value for each of its states."""
        return self.predict_proba(frame, target) @ self.values_of(target, values)

    def values_of(self, target: str, values: Evidence) -> FloatArray:
        if missing := [state for state in self.states(target) if state not in values]:
            raise InputError(f'Give a value for each state of "{target}"; {missing} have none.')
        return np.array([values[state] for state in self.states(target)], float)

    def fit(
        self,
        frame: pd.DataFrame,
        *,
        edges: Iterable[Arc] | None = None,
        smoothing: parameters.Smoothing = 1.0,
    ) -> "BayesianNetwork":
        """The same variables with tables learned anew, and other arcs if given.

        ``smoothing="learned"`` draws thin rows towards the sum of the parents' effects.
        """
        parents = self.parents if edges is None else parents_from(edges, self.variables)
        tables = parameters.estimate(self.encode_known(frame), parents, self.sizes, smoothing)
        return replace(self, parents=parents, tables=tuple(tables))

    def without(self, names: Collection[str], why: str) -> "BayesianNetwork":
        """The network less some variables, which must not be parents of the rest."""
        kept = [i for i, name in enumerate(self.names) if name not in names]
        return BayesianNetwork(
            tuple(self.variables[i] for i in kept),
            tuple(tuple(map(kept.index, self.parents[i])) for i in kept),
            tuple(self.tables[i] for i in kept),
            {**self.left_out, **dict.fromkeys(names, why)},
        )

    def to_pgmpy(self) -> Any:
        from geobn.bayes.exchange import to_pgmpy

        return to_pgmpy(self)

    def to_file(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """Write .json, which keeps everything, or .bif, .xmlbif or .xdsl for other programs."""
        from geobn.bayes.exchange import save

        return save(self, Path(path), overwrite)

    def plot(self, given: Evidence | None = None) -> Any:
        """A matplotlib figure of the network, with each variable's bars given some findings."""
        from geobn.bayes.drawing import draw_network, shown

        return shown(draw_network(self, given or {}))


def parents_from(
    edges: Iterable[Arc], variables: Sequence[Variable]
) -> tuple[tuple[int, ...], ...]:
    names = [variable.name for variable in variables]
    parents: list[set[int]] = [set() for _ in names]
    for parent, child in edges:
        if parent not in names or child not in names:
            raise InputError(f"The arc {parent} -> {child} names a variable that is not there.")
        parents[names.index(child)].add(names.index(parent))
    for variable, own in zip(variables, parents, strict=True):
        if len(variable.states) * prod(len(variables[i].states) for i in own) > MAX_TABLE_CELLS:
            raise InputError(f'"{variable.name}" has too many parents for its table to be learned.')
    ordered = tuple(tuple(sorted(own)) for own in parents)
    parents_first(ordered, names)
    return ordered
