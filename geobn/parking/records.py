"""A police export as one tidy row for each parking crash."""

import re
from dataclasses import dataclass, field

import geopandas as gpd
import numpy as np
import pandas as pd

from geobn.bayes.discretisation import is_identifier
from geobn.errors import InputError
from geobn.io.frames import categories
from geobn.io.layers import with_crs
from geobn.io.points import position_columns
from geobn.io.reader import OTHER, read_table
from geobn.io.sql import rows_where
from geobn.io.table import Column, Table
from geobn.jobs import Source
from geobn.parking import catalogue, values
from geobn.parking.options import ParkingOptions

MAX_ROWS = 5_000_000


@dataclass
class Records:
    """Indexed by the row number of each crash's first row."""

    #: The variables that may be modelled.
    frame: pd.DataFrame
    #: dollars, injured, street, day and hour.
    extras: pd.DataFrame
    #: Missing where there is no position.
    points: gpd.GeoSeries
    stages: dict[str, str]
    #: Role, the input, and its column.
    taken: list[tuple[str, str, str]]
    damage_note: str
    tables: list[Table] = field(default_factory=list)

    def add(self, role: str, stage: str, column: pd.Series, table: Table) -> None:
        """Take a variable, unless the crashes already have it."""
        if role in self.frame or column.isna().all():
            return
        is_amount = role == "damage" and column.dtype.kind == "f"
        is_crash_id = table.labels.get(role, role) == table.labels.get("crash_id")
        if is_crash_id or (not is_amount and is_identifier(role, column)):
            raise InputError(
                f'{table.name}: "{table.labels.get(role, role)}" holds ids or free text, which '
                f'cannot be modelled. Leave it out, with --columns "{role}=none" if need be.'
            )
        self.frame[role], self.stages[role] = column, stage
        source = table.labels.get(role) or table.labels.get("date") or table.labels.get("time", "")
        self.taken.append((role, table.name, source or table.labels.get("hour", "")))


def variable_columns(options: ParkingOptions) -> dict[Column, str]:
    """Every variable to look for, in any of the inputs, with its stage."""
    found = {}
    for role, (stage, usual) in catalogue.VARIABLES.items():
        chosen = options.pairs("columns").get(role, "")
        if chosen.lower() != "none":
            # Not as chosen, since it need be in only one of the inputs.
            found[Column(role, chosen.replace(" ", "") or usual)] = stage
    for stage, names in ((catalogue.CONDITION, "conditions"), (catalogue.FACT, "facts")):
        for name in options.listed(names):
            if re.search(catalogue.PERSONAL, name.replace("_", " ")):
                raise InputError(f'--{names}: "{name}" could identify people, so is not modelled.')
            role = re.sub(r"\W+", "_", name.lower())
            found[Column(role, role)] = stage
    return found


def read_crashes(source: Source, options: ParkingOptions) -> Records:
    if unknown := set(options.pairs("columns")) - {*catalogue.VARIABLES, *catalogue.OTHERS}:
        roles = ", ".join([*catalogue.OTHERS, *catalogue.VARIABLES])
        raise InputError(f'--columns: "{min(unknown)}" is not one of: {roles}.')
    variables = variable_columns(options)
    named = (values.chosen_column(role, names, options) for role, names in catalogue.OTHERS.items())
    others = [column for column in named if column]
    columns = [*others, *variables, *position_columns(options.x_column, options.y_column)]
    table = read_table(
        source, "crashes", columns, encoding=options.encoding, shape="Point", others=True
    )
    if len(table) > MAX_ROWS:
        raise InputError(f"{table.name}: it has over {MAX_ROWS:,} rows. Use fewer years.")
    if "damage" not in table and "crash_type" not in table:
        raise Column("damage", "", "damage").missing(table.name, table.labels.values())
    _keep_parking(table, options)
    table.require_some("Check --where.")

    kept = table.subset()
    points = _positions(kept, options)
    degrees = points.dropna().to_crs(4326)
    place = (degrees.x.median(), degrees.y.median()) if len(degrees) else (0.0, 0.0)
    extras = values.read_moments(kept, place, options.date_order)
    extras["street"] = categories(kept, "street", values.UNKNOWN).astype("category")
    extras["injured"] = values.read_injured(kept)
    records = Records(pd.DataFrame(index=extras.index), extras, points, {}, [], "", [table])
    extras["dollars"] = np.nan
    if "damage" in kept:
        damage = values.read_damage(kept, options)
        extras["dollars"], records.damage_note = damage.dollars, damage.assumption
        records.add(
            "damage", "target", extras.dollars if damage.labels is None else damage.labels, kept
        )
    if "crash_type" in kept:
        names = categories(kept, "crash_type", values.UNKNOWN).astype("category")
        records.add("crash_type", "target", names, kept)
    for role, column in values.time_variables(extras).items():
        if options.pairs("columns").get(role) is None:
            dated = Table(
                kept.name, kept.frame, {k: v for k, v in kept.labels.items() if k != role}
            )
            records.add(role, catalogue.CONDITION, column, dated)
    for column, stage in variables.items():
        if column.role in kept:
            records.add(column.role, stage, values.tidy(kept, column.role), kept)
    if "time" in kept and "time_of_day" not in records.frame:
        records.add("time_of_day", catalogue.CONDITION, values.tidy(kept, "time"), kept)
    used = ("location", "crash_id", "injuries", "street", "lon", "lat", "x", "y")
    records.taken += [(role, table.name, table.labels[role]) for role in used if role in table]
    _count_once(records, kept)
    # From here on only the account of rejected rows is needed, not the export's text.
    table.frame = table.frame[[]]
    return records


def _keep_parking(table: Table, options: ParkingOptions) -> None:
    if options.where:
        table.reject(~rows_where(table, options.where), "left out by --where")
    elif not options.all_rows:
        place = table.words("location")
        street = place.str.contains("(?:^|[ (])(?:not|non|no)[ -]|parking lane|on.street")
        parking = (place.str.contains("parking|car ?park|garage") & ~street).to_numpy()
        if not parking.any():
            raise InputError(
                f"{table.name}: no column marks the parking crashes, and street crashes would "
                f"swamp "
                "them. Pick them with --where \"COLUMN = 'value'\", or say --all-rows."
            )
        table.reject(~parking, "not a parking crash")


def _positions(table: Table, options: ParkingOptions) -> gpd.GeoSeries:
    """Zero and blank coordinates are no position. Such crashes still inform the model."""
    if table.geometry is not None and not table.geometry.isna().all() and not options.x_column:
        centres = table.geometry.representative_point()
        (x, y), crs = centres.bounds.to_numpy()[:, :2].T, centres.crs
    else:
        roles = ("lon", "lat") if "lon" in table and not options.x_column else ("x", "y")
        x, y = (table.numbers(role, decimal=True) for role in roles)
        crs = 4326 if table.labels.get(roles[0]) == table.labels.get("lon") else None
    placed = np.isfinite(x + y) & (x != 0) & (y != 0) & ((x != -1) | (y != -1))
    points = gpd.GeoSeries.from_xy(x[placed], y[placed], index=table.rows[placed], crs=crs)
    points = (
        with_crs(points, options.crs, table.name)
        if placed.any()
        else points.set_crs(4326, allow_override=True)
    )
    if points.crs.is_geographic:
        points = points[(points.x.abs() <= 180) & (points.y.abs() <= 90)]
    return points.reindex(table.rows)


def _count_once(records: Records, kept: Table) -> None:
    """Rows with one crash id are one crash: with its worst damage, any injury, and first values."""
    if "crash_id" in kept:
        crash = pd.factorize(kept.words("crash_id").where(kept.filled("crash_id")))[0]
        reason = "another row of a crash already counted"
    else:
        # Without an id, only a row that is the same in every column, time and place is a repeat.
        x, y = records.points.bounds.to_numpy()[:, :2].T
        events = records.extras[["day", "hour"]].assign(x=x, y=y)
        alike = (events.notna().all(axis=1) & events.duplicated(keep=False)).to_numpy()
        cells = kept.frame.loc[alike, [role for role in kept.labels if role.startswith(OTHER)]]
        cells = cells.astype("str").assign(x=x[alike], y=y[alike])
        crash = np.full(len(kept), -1)
        crash[alike] = cells.groupby(list(cells), dropna=False, sort=False).ngroup()
        reason = "the same as an earlier row"
    crash = np.where(crash < 0, -1 - np.arange(len(crash)), crash)
    repeat = pd.Index(crash).duplicated()
    if not repeat.any():
        return
    table, rows, extras = records.tables[0], kept.rows[~repeat], records.extras
    table.reject(np.isin(table.rows, kept.rows[repeat]), reason)
    worst_first = np.argsort(-extras.dollars.fillna(-1).to_numpy(), kind="stable")
    frame = records.frame.groupby(crash, sort=False).first()
    if "damage" in frame:
        frame["damage"] = records.frame.damage.iloc[worst_first].groupby(crash[worst_first]).first()
    records.frame = frame.set_axis(rows)
    how = {"day": "first", "hour": "first", "street": "first", "injured": "max", "dollars": "max"}
    records.extras = extras.groupby(crash, sort=False).agg(how).set_axis(rows)
    placed = pd.Series(np.where(records.points.notna(), np.arange(len(crash)), np.nan))
    first = placed.groupby(crash, sort=False).first().fillna(-1).to_numpy(np.int64)
    records.points = gpd.GeoSeries(records.points.array.take(first, allow_fill=True), rows)
