"""The one reader for every table and layer."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from pyarrow import ArrowException

from geobn.errors import InputError
from geobn.io import cells, layers
from geobn.io.sources import LAYER_MARK, existing_file, is_path
from geobn.io.table import Column, Table
from geobn.jobs import Source

HEADER_SEARCH_ROWS = 50
OTHER = "column "
# What geobn's own results call a layer that serves as an input.
_OWN_LAYERS = {"roads": ["segments"], "turn_bans": ["banned_turns"], "history": ["tracks"]}
WKT = Column("wkt", "wkt geometry geom the_geom wkt_geom")


class NoRows(InputError):
    def __init__(self, name: str) -> None:
        super().__init__(f"{name}: it has no rows. Check the export, its filter or the selection.")


def not_a_table(source: Source, role: str) -> InputError:
    return InputError(f"{role}: give a path or a DataFrame, not a {type(source).__name__}.")


def read_table(
    source: Source,
    role: str,
    columns: Sequence[Column],
    *,
    encoding: str | None = None,
    shape: str = "",
    others: bool = False,
) -> Table:
    """Read a text file, workbook, Parquet file, GIS layer or (Geo)DataFrame.

    Parameters
    ----------
    source
        A path or a frame.
    role
        What the input is for. It names the input in messages, and picks among a file's layers.
    columns
        The columns to look for. They also tell the header from a title above it. With none,
        every column is read under its own name.
    encoding
        The encoding of a text file or Shapefile, if it should not be detected.
    shape
        "Point" or "Line", to pick among a file's layers.
    others
        Also keep every column under the role `OTHER` plus its position.
    """
    if isinstance(source, gpd.GeoSeries):
        source = gpd.GeoDataFrame(geometry=source)
    if isinstance(source, pd.DataFrame):
        return from_frame(source, role, columns, others)
    if not is_path(source):
        raise not_a_table(source, role)
    path, layer = existing_file(source)
    suffix = path.suffix.lower()
    if suffix in cells.WORKBOOK_SUFFIXES:
        sheets = cells.read_sheets(path)
        fit = {name: _fit(_header(grid, columns)[1], columns) for name, grid in sheets.items()}
        return _from_grid(sheets[_pick(path, layer, role, fit)], path.name, columns, others)
    if cells.is_text(path):
        return _from_grid(cells.read_text(path, encoding), path.name, columns, others)
    if suffix in {".parquet", ".geoparquet"}:
        return from_frame(_read_parquet(path), path.name, columns, others)
    fit = {
        name: (
            bool(kind) and (shape in kind or kind == "Unknown") if kind and shape else 0,
            *_fit(layers.field_names(path, name), columns),
        )
        for name, kind in layers.list_layers(path).items()
        if name != "layer_styles"
    }
    frame = layers.read_layer(path, _pick(path, layer, role, fit), encoding)
    return from_frame(frame, path.name, columns, others)


def read_headless(
    path: Path, labels: Sequence[str], columns: Sequence[Column], encoding: str | None, spaces: bool
) -> Table:
    """Read a text file without a header, whose first columns a format lays down."""
    grid = cells.read_text(path, encoding, spaces=spaces)
    names = [*labels, *(f"{OTHER}{i}" for i in grid.cells)][: grid.cells.shape[1] - 1]
    header = pd.DataFrame([[*names, ""]], columns=grid.cells.columns)
    return _from_grid(
        replace(grid, cells=pd.concat([header, grid.cells])), path.name, columns, False
    )


def _read_parquet(path: Path) -> pd.DataFrame:
    try:
        spatial = b"geo" in (pq.read_schema(path).metadata or {})
        return gpd.read_parquet(path) if spatial else pd.read_parquet(path)
    except (ArrowException, OSError) as error:
        raise InputError(f"{path.name}: it is damaged or cut off. Export it again.") from error


def _fit(labels: Sequence[Any], columns: Sequence[Column]) -> tuple[int, ...]:
    found = [column for column in columns if column.find(labels)]
    return sum(column.required for column in found), bool(labels)


def _pick(path: Path, named: str | None, role: str, fit: Mapping[str, tuple[int, ...]]) -> str:
    """The layer or sheet that was named, or else the only one that suits."""
    best = [name for name in fit if fit[name] == max(fit.values())]
    for name in fit if named else best:
        if name.casefold() in ([named.casefold()] if named else [role, *_OWN_LAYERS.get(role, [])]):
            return name
    if len(best) == 1 and not named:
        return best[0]
    if not fit:
        raise InputError(f"{path.name}: it holds no table or layer. Export it again.")
    problem = f'has no "{named}"' if named else f"has several that could be the {role}"
    raise InputError(
        f"{path.name}: among its layers or sheets ({', '.join(fit)}) it {problem}. "
        f'Name one: "{path.name}{LAYER_MARK}{best[0]}".'
    )


def _header(grid: cells.Grid, columns: Sequence[Column]) -> tuple[int, list[str]]:
    """The number and labels of the first row that names the most columns."""
    top = grid.cells.head(HEADER_SEARCH_ROWS)
    rows = {n: [cell.strip() for cell in row] for n, *row in top.itertuples() if any(row)}
    if not rows:
        return 0, []
    if columns:
        number = max(rows, key=lambda n: sum(bool(c.find(rows[n])) for c in [*columns, WKT]))
    else:
        # A title fills fewer cells; a header may lack only the name of a column of row numbers.
        widths = {n: sum(map(bool, row)) for n, row in rows.items()}
        widest = max(widths.values())
        number = next(n for n in rows if widths[n] >= (widest - 1 if widest > 2 else widest))
    return number, rows[number]


def _from_grid(grid: cells.Grid, name: str, columns: Sequence[Column], others: bool) -> Table:
    number, labels = _header(grid, columns)
    table = _from_body(grid, grid.cells.loc[number + 1 :], labels, name, columns, others, {})
    table.require_some("Put quotes around values that hold the separator.")
    return table


def from_blocks(
    blocks: Iterable[cells.Grid], name: str, columns: Sequence[Column], constants: Mapping[str, str]
) -> Iterator[Table]:
    """The parts of one text file, whose header is in the first, with further constant columns."""
    labels: list[str] = []
    for grid in blocks:
        is_first, number = not labels, 0
        if is_first:
            number, labels = _header(grid, columns)
        body = grid.cells.loc[number + 1 :]
        absent = {label: value for label, value in constants.items() if label not in labels}
        try:
            table = _from_body(grid, body, labels, name, columns, False, absent)
        except NoRows:
            if is_first:
                raise
            continue
        table.partial = True
        yield table


def _from_body(
    grid: cells.Grid,
    body: pd.DataFrame,
    labels: list[str],
    name: str,
    columns: Sequence[Column],
    others: bool,
    constants: Mapping[str, str],
) -> Table:
    filled = np.array([(body[each].str.strip() != "").to_numpy() for each in body], ndmin=2)
    used = filled.any(axis=0)
    table = _table(body[used].set_axis(labels, axis=1).assign(**constants), name, columns, others)
    table.delimiter = grid.delimiter
    if grid.unterminated:
        table.unterminated_row = grid.cells.index[-1]
    last = body.iloc[np.flatnonzero(used)[-1]]
    is_total = re.fullmatch(
        r"(?i)\s*(grand )?(totals?|sum|合计):?\s*", next(c for c in last if c.strip())
    )
    table.reject((table.rows == last.name) & bool(is_total), "a total, not a record")
    if grid.delimiter:
        # An unquoted separator shifts every later cell, so none of the row can be trusted.
        width = max(i for i, label in enumerate(labels) if label) + 1
        table.reject(filled[width:, used].sum(axis=0) > 0, "more cells than the header has")
    return table


def from_frame(
    frame: pd.DataFrame,
    name: str,
    columns: Sequence[Column],
    others: bool = False,
    *,
    first_row: int = 1,
    partial: bool = False,
) -> Table:
    named_index = [level for level in frame.index.names if level and level not in frame]
    frame = frame.reset_index(named_index) if named_index else frame
    table = _table(frame.set_axis(pd.RangeIndex(len(frame)) + first_row), name, columns, others)
    table.partial = partial
    return table


def _table(frame: pd.DataFrame, name: str, columns: Sequence[Column], others: bool) -> Table:
    labels = list(frame.columns)
    positions = {}
    columns = columns or [Column(str(each), "", chosen=each) for each in labels if each != ""]
    for column in columns:
        found = column.find(labels)
        if len(found) > 1 and not frame.iloc[:, found[0]].equals(frame.iloc[:, found[1]]):
            raise InputError(f'{name}: two columns are headed "{labels[found[0]]}". Rename one.')
        if found:
            positions[column.role] = found[0]
        elif column.required or column.chosen:
            raise column.missing(name, labels)
    if others:
        positions |= {
            f"{OTHER}{i}": i for i, label in enumerate(labels) if label not in ("", "geometry")
        }
    if frame.empty:
        raise NoRows(name)
    chosen = pd.DataFrame(
        {role: frame.iloc[:, position] for role, position in positions.items()},
        index=frame.index,
        copy=False,
    )
    names = {role: str(labels[position]) for role, position in positions.items()}
    return Table(name, chosen, names, _geometry(frame))


def _geometry(frame: pd.DataFrame) -> gpd.GeoSeries | None:
    if isinstance(frame, gpd.GeoDataFrame) and frame.active_geometry_name:
        return frame.geometry
    if found := WKT.find(list(frame.columns)):
        text = frame.iloc[:, found[0]].astype("str").fillna("")
        return gpd.GeoSeries.from_wkt(text, on_invalid="ignore")
    return None
