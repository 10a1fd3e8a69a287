"""How well a network predicts rows that it has not seen, beside the prior."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from geobn.arrays import FloatArray, IntArray
from geobn.bayes import parameters
from geobn.bayes.counting import cell_numbers
from geobn.bayes.discretisation import discretise
from geobn.bayes.learning import learn_with
from geobn.bayes.network import BayesianNetwork
from geobn.bayes.options import Arc, LearnOptions
from geobn.bayes.preparation import as_frame
from geobn.bayes.variables import MISSING, UNSEEN, Codes, Variable, columns_of
from geobn.errors import InputError
from geobn.jobs import Source

#: By name: a target, and the columns to hide when predicting it.
Questions = Mapping[str, tuple[str, Collection[str]]]
SKILL_LABELS = {
    "auc": "AUC", "log_loss": "Log-loss", "baseline_log_loss": "Prior's log-loss",
    "accuracy": "Accuracy %", "baseline_accuracy": "Prior's accuracy %",
}  # fmt: skip


@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    """Held-out predictions for the rows whose target is known."""

    probabilities: pd.DataFrame
    #: What the training rows' shares alone would have said.
    baseline: FloatArray
    #: The position of each row's true state.
    actual: IntArray
    rows_without_target: int
    #: Values that the training rows never showed, which were taken as missing.
    unseen_values: int = 0
    folds: IntArray | None = None

    def __repr__(self) -> str:
        return f"Validation({len(self.actual):,} rows, {self.skill})"

    @property
    def skill(self) -> dict[str, float]:
        """AUC (the mean over states, each against the rest), log-loss and accuracy."""
        result = {"auc": float(self.auc.mean())}
        for prefix, chances in (("", self.probabilities.to_numpy()), ("baseline_", self.baseline)):
            of_truth = chances[np.arange(len(chances)), self.actual]
            result[f"{prefix}log_loss"] = float(-np.log(of_truth).mean())
            result[f"{prefix}accuracy"] = float((chances.argmax(axis=1) == self.actual).mean())
        return result

    @property
    def confusion(self) -> pd.DataFrame:
        states = self.probabilities.columns
        counts = np.zeros((len(states),) * 2, np.int64)
        np.add.at(counts, (self.actual, self.probabilities.to_numpy().argmax(axis=1)), 1)
        return pd.DataFrame(counts, states.rename("actual"), states.rename("predicted"))

    def roc(self, state: Any) -> pd.DataFrame:
        """The rates of saying ``state`` whenever its probability reaches each threshold."""
        is_it = self.actual == self.probabilities.columns.get_loc(state)
        thresholds, level = np.unique(-self.probabilities[state].round(12), return_inverse=True)
        curve = {"threshold": np.append(np.inf, -thresholds)}
        for name, rows in (("false_positive_rate", ~is_it), ("true_positive_rate", is_it)):
            counts = np.append(0, np.bincount(level, rows).cumsum())
            curve[name] = counts / (counts[-1] or np.nan)
        return pd.DataFrame(curve)

    @property
    def auc(self) -> pd.Series:
        curves = {state: self.roc(state) for state in self.probabilities}
        return pd.Series(
            {
                s: np.trapezoid(c.true_positive_rate, c.false_positive_rate)
                for s, c in curves.items()
            }
        )

    def calibration(self, state: Any, bins: int = 10) -> pd.DataFrame:
        """For bands of the stated probability: its mean, how often it came true, and the rows."""
        stated = self.probabilities[state].to_numpy()
        is_it = self.actual == self.probabilities.columns.get_loc(state)
        band = np.minimum(stated * bins // 1, bins - 1) / bins
        groups = pd.DataFrame({"stated": stated, "observed": is_it}).groupby(band)
        return groups.mean().assign(rows=groups.size()).rename_axis("from")

    def plot(self) -> Any:
        """A matplotlib figure of the ROC curves, the calibration and the confusion matrix."""
        from geobn.bayes.drawing import draw_validation, shown

        return shown(draw_validation(self))


def skill_table(checks: Mapping[str, Validation]) -> pd.DataFrame:
    """For a report: each question's skill beside the prior's."""
    rows = [{"Question": name.replace("_", " "), **check.skill} for name, check in checks.items()]
    return pd.DataFrame(rows, columns=["Question", *SKILL_LABELS]).rename(columns=SKILL_LABELS)


def leave_one_out(
    network: BayesianNetwork, frame: Source, target: str, *, smoothing: float = 1.0
) -> Validation:
    """Predict each row from tables counted on all the others.

    The bins and arcs stay those of the network, so if they came from these rows the result
    flatters. A row counts towards a table only where it has all of that table's variables.
    """
    frame, index = as_frame(frame), network.index(target)
    codes = network.encode_known(frame)
    known = _known(codes[index], smoothing)
    chances = held_out(network, codes, index, smoothing)
    actual = codes[index, known].astype(np.int64)
    own = np.eye(network.sizes[index])[actual]
    return Validation(
        pd.DataFrame(chances, frame.index[known], network.states(target)),
        parameters.normalised(own.sum(axis=0) - own, smoothing),
        actual,
        int((~known).sum()),
    )


def _known(target: Codes, smoothing: float) -> Any:
    if smoothing <= 0:
        raise InputError("Validation needs smoothing above 0, or one surprise is infinitely bad.")
    if len(np.unique(target[target >= 0])) < 2:
        raise InputError("The target needs at least two states among the rows to be validated.")
    return target >= 0


def held_out(network: BayesianNetwork, codes: Codes, target: int, smoothing: float) -> FloatArray:
    """Leaving a row out changes one cell of each table, so its posterior is only rescaled."""
    counts = parameters.count_families(codes, network.parents, network.sizes)
    tables = tuple(parameters.normalised(each, smoothing) for each in counts)
    codes, sizes = codes[:, codes[target] >= 0], network.sizes
    chances = replace(network, tables=tables).infer(codes, target)[0]
    for child, parents in enumerate(network.parents):
        if target not in (family := [*parents, child]):
            continue
        rows = np.flatnonzero((codes[family] >= 0).all(axis=0))
        cells = counts[child].reshape(-1, sizes[child]) + smoothing
        row, state = np.divmod(cell_numbers(codes, sizes, family)[rows], sizes[child])
        own, total = cells[row, state], cells.sum(axis=1)[row]
        # As the child, every state shares the smaller total, which then cancels.
        chances[rows, codes[target, rows]] *= (own - 1) / own
        if child != target:
            chances[rows, codes[target, rows]] *= total / (total - 1)
    return chances / chances.sum(axis=1, keepdims=True)


def cross_validate(
    frame: Source,
    target: str,
    *,
    folds: int = 10,
    groups: str | Sequence[Any] | None = None,
    edges: Iterable[Arc] | None = None,
    **options: Any,
) -> Validation:
    """K-fold validation, with bins, screen, arcs and tables all learned inside each fold.

    ``groups`` is a column or a sequence, such as of vehicles, whose rows stay together. Only the
    target's states are fixed beforehand, so that the folds answer the same question.
    """
    settings, frame = LearnOptions(target=target, **options), as_frame(frame)
    columns = columns_of(frame)
    if absent := {target, *([groups] if isinstance(groups, str) else [])} - set(columns):
        raise InputError(f'The table has no column "{min(absent)}".')
    labels = columns.pop(groups) if isinstance(groups, str) else groups
    variable: Variable = discretise(target, columns[target], settings)
    actual = variable.encode(columns[target])
    _known(actual, settings.smoothing)
    columns[target] = pd.Series(pd.Categorical.from_codes(actual, variable.states))
    table = pd.DataFrame({name: values.array for name, values in columns.items()}, frame.index)
    cuts = {name: each for name, each in settings.cuts.items() if name != target}
    settings, edges = replace(settings, cuts=cuts), None if edges is None else list(edges)
    return validate_folds(
        table,
        {target: (target, [])},
        lambda rows: learn_with(rows, settings, edges),
        folds=folds,
        groups=labels,
        seed=settings.seed,
    )[target]


def validate_folds(
    table: pd.DataFrame,
    questions: Questions,
    learner: Callable[[pd.DataFrame], BayesianNetwork],
    *,
    folds: int,
    groups: Any = None,
    seed: int = 0,
) -> dict[str, Validation]:
    """Validate any way of learning. The targets' columns are categorical."""
    fold = _folds(table, groups, folds, seed)
    networks = [learner(table[fold != number]) for number in range(folds)]
    results = {}
    for name, (target, hidden) in questions.items():
        states, actual = table[target].cat.categories, table[target].cat.codes.to_numpy(np.int64)
        chances, baseline = np.zeros((2, len(table), len(states)))
        known, unseen = actual >= 0, 0
        for number, network in enumerate(networks):
            test = fold == number
            codes = _evidence(network, table[test], hidden)
            unseen += int((codes == UNSEEN).sum())
            # A state too rare for this fold shares its probability with those it was merged with.
            state = network.variables[network.index(target)].encode(states.to_series())
            posterior = network.infer(codes, network.index(target))[0]
            chances[test] = posterior[:, state] / np.bincount(state)[state]
            shares = np.bincount(actual[~test & known], minlength=len(states)).astype(float)
            baseline[test] = parameters.normalised(shares, 1.0)
        probabilities = pd.DataFrame(chances, table.index, states.tolist())[known]
        results[name] = Validation(
            probabilities, baseline[known], actual[known], int((~known).sum()), unseen, fold[known]
        )
    return results


def validate_saved(
    network: BayesianNetwork, table: pd.DataFrame, questions: Questions
) -> dict[str, Validation]:
    """A network that was learned elsewhere, on new rows, beside its own prior."""
    results = {}
    for name, (target, hidden) in questions.items():
        if target not in network.names:
            continue
        actual = network.encode(table)[network.index(target)].astype(np.int64)
        if len(np.unique(actual[known := actual >= 0])) > 1:
            codes = _evidence(network, table[known], hidden)
            chances = network.infer(codes, network.index(target))[0]
            results[name] = Validation(
                pd.DataFrame(chances, table.index[known], network.states(target)),
                np.broadcast_to(network.ask(target).to_numpy(), chances.shape),
                actual[known],
                int((~known).sum()),
                int((codes == UNSEEN).sum()),
            )
    return results


def _evidence(network: BayesianNetwork, rows: pd.DataFrame, hidden: Collection[str]) -> Codes:
    codes = network.encode(rows)
    codes[[name in hidden for name in network.names]] = MISSING
    return codes


def _folds(table: pd.DataFrame, labels: Any, folds: int, seed: int) -> IntArray:
    """Dealt at random, but by what rows hold and not by where they stand."""
    if labels is None:
        contents = pd.util.hash_pandas_object(table[sorted(table)], index=False).to_numpy()
        group = np.argsort(np.argsort(contents, kind="stable"))
    else:
        group = pd.factorize(pd.Series(labels), sort=True)[0]
        if len(group) != len(table) or (group < 0).any():
            raise InputError("groups must have a value for every row.")
    if not 2 <= folds <= group.max() + 1:
        raise InputError(f"folds must be from 2 to the number of groups, {group.max() + 1:,}.")
    return np.random.default_rng(seed).permutation(group.max() + 1)[group] % folds
