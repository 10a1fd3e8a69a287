"""From a table to the variables worth learning from."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from geopandas.array import GeometryArray

from geobn.bayes import information
from geobn.bayes.discretisation import discretise, is_identifier
from geobn.bayes.options import LearnOptions
from geobn.bayes.variables import UNSEEN, Codes, Variable, columns_of, encode
from geobn.errors import InputError
from geobn.io.frames import read_frame
from geobn.jobs import Source

MAX_VARIABLES = 500
#: Rows times states: 4 GB of indicators.
MAX_MARKS = 2_000_000_000


@dataclass(frozen=True)
class Prepared:
    """Variables in order of name, so that the order of the columns changes nothing."""

    variables: list[Variable]
    codes: Codes
    left_out: dict[str, str]

    @property
    def names(self) -> list[str]:
        return [variable.name for variable in self.variables]

    @property
    def sizes(self) -> list[int]:
        return [len(variable.states) for variable in self.variables]

    def without(self, reasons: dict[str, str]) -> "Prepared":
        kept = [i for i, name in enumerate(self.names) if name not in reasons]
        return Prepared(
            [self.variables[i] for i in kept], self.codes[kept], self.left_out | reasons
        )


def as_frame(table: Source) -> pd.DataFrame:
    frame = table if isinstance(table, pd.DataFrame) else read_frame(table)
    if frame.empty:
        raise InputError("The table has no rows or no columns.")
    if frame.shape[1] > MAX_VARIABLES:
        raise InputError(f"The table has over {MAX_VARIABLES} columns. Keep those that matter.")
    return frame


def prepare(frame: pd.DataFrame, options: LearnOptions, wanted: Collection[str] = ()) -> Prepared:
    """Discretise every column that can say something, and the ``wanted`` ones regardless."""
    columns, target = columns_of(frame), options.target
    wanted = {*wanted, *options.cuts, *([target] if target else [])}
    if unknown := (wanted | options.constrained()) - set(columns):
        raise InputError(f'The table has no column "{min(unknown)}".')
    columns = {name: _compact(values) for name, values in columns.items()}
    classes = None
    if target:
        classes = discretise(target, columns[target], options).encode(columns[target])
    variables, left_out = [], {}
    for name, values in sorted(columns.items()):
        if name not in wanted and (
            isinstance(values.array, GeometryArray) or is_identifier(name, values)
        ):
            left_out[name] = "an id, a timestamp or a geometry"
            continue
        variable = discretise(name, values, options, None if name == target else classes)
        if variable.states:
            variables.append(variable)
        elif name in wanted:
            raise InputError(f'The column "{name}" is empty.')
        else:
            left_out[name] = "empty"
    if not variables:
        raise InputError("Every column of the table is empty, an id or a timestamp.")
    if len(frame) * sum(len(each.states) for each in variables) > MAX_MARKS:
        raise InputError("The table has too many rows and states. Learn from a sample of it.")
    codes = encode(variables, columns, len(frame))
    for variable, row in np.argwhere(codes == UNSEEN)[:1] if codes.min() == UNSEEN else ():
        raise InputError(f'Row {frame.index[row]}: "{variables[variable].name}" is not a number.')
    return Prepared(variables, codes, left_out)


def _compact(values: pd.Series) -> pd.Series:
    """Text as categories in order, since it is looked through several times."""
    if values.dtype == object:
        values = values.infer_objects()
    if isinstance(values.dtype, pd.StringDtype):
        codes, found = pd.factorize(values.array, sort=True)
        return pd.Series(pd.Categorical.from_codes(codes, found, validate=False), copy=False)
    return values


def screening_table(prepared: Prepared, options: LearnOptions) -> pd.DataFrame:
    """For each variable but the target: its bits about the target, and whether it is kept."""
    from scipy.stats import false_discovery_control

    codes, target = prepared.codes, prepared.names.index(str(options.target))
    others = [i for i in range(len(codes)) if i != target]
    tables = [information.contingency(codes[i], codes[target]) for i in others]
    result = pd.DataFrame(
        {"bits": [float(information.mutual_information(table)) for table in tables]},
        pd.Index([prepared.names[i] for i in others], name="variable"),
    )
    if options.screening == "paper":
        levels = information.two_levels(codes, target, options.screen_bits)
        return result.assign(
            level=[levels.get(i) for i in others], kept=[i in levels for i in others]
        )
    chance = [information.permutation_chance(table, options.seed) for table in tables]
    return result.assign(
        p_value=chance, kept=false_discovery_control(chance) <= options.significance
    )


def screened(prepared: Prepared, options: LearnOptions) -> Prepared:
    if options.target is None or options.screening is None or len(prepared.variables) < 2:
        return prepared
    needed = {name for arc in options.required for name in arc}
    failed = set(screening_table(prepared, options).query("~kept").index) - needed
    return prepared.without(
        dict.fromkeys(sorted(failed), f"says too little about {options.target}")
    )
