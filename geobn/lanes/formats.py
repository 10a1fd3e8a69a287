"""Trajectory files in the field's own formats, each as one table of samples."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from xml.parsers import expat

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from geobn.errors import InputError
from geobn.io import cells
from geobn.io.parts import Parts
from geobn.io.reader import read_headless, read_table
from geobn.io.sources import existing_file, is_path
from geobn.io.table import Column, Table, joined
from geobn.jobs import Source

NGSIM_LABELS = (
    "Vehicle_ID Frame_ID Total_Frames Global_Time Local_X Local_Y Global_X Global_Y v_Length "
    "v_Width v_Class v_Vel v_Acc Lane_ID"
)
#: Columns that tell a format, or that only a format needs.
COLUMNS = [
    Column("ngsim x", "global_x"),
    Column("ngsim y", "global_y"),
    Column("ngsim time", "global_time"),
    Column("ngsim frames", "total_frames"),
    Column("highd height", "height"),
    Column("highd", "xvelocity precedingid frontsightdistance"),
    Column("sumo x", "vehicle_x"),
    Column("sumo y", "vehicle_y"),
    Column("sumo time", "timestep_time"),
    Column("centre x", "x_center x_centre center_x x_m x_ft pos_x position_x"),
    Column("centre y", "y_center y_centre center_y y_m y_ft pos_y position_y"),
]
HIGHD_FPS = 25.0
# FCD files do not say how long a vehicle is, and this is SUMO's default.
SUMO_LENGTH_M = 5.0
MAX_SAMPLES = 30_000_000
_MEASURED = ("x", "y", "lon", "lat", "length", "width", "height")
_NGSIM_ROW = re.compile(rb"""(?m)^[ "]*(\d+[\s,;|"]+){3}1\d{12}([\s,;|"]+[-+.\deE]+){14}""")
_PNEUMA_HEADER = re.compile(rb"(?i)track_id\W+type\W+traveled_d\W+avg_speed\W+lat\W+lon")


@dataclass(frozen=True)
class Samples:
    """A table with the usual roles, and what its format says about them."""

    table: Table
    format: str = "table"
    at_front: bool = False
    in_feet: bool = False
    frame_rate: float | None = None
    length_m: float = 4.6


def read_samples(source: Source, columns: Sequence[Column], encoding: str | None) -> Samples:
    columns = [*columns, *COLUMNS]
    path, start = None, b""
    if is_path(source):
        path = existing_file(source)[0]
        if cells.is_text(path) or path.suffix.lower() == ".xml":
            with cells.opened(path) as file:
                start = file.read(1 << 14).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff")
    if path and (path.suffix.lower() == ".xml" or start.lstrip().startswith((b"<?xml", b"<fcd"))):
        return Samples(_read_fcd(path), "SUMO FCD", at_front=True, length_m=SUMO_LENGTH_M)
    if path and _PNEUMA_HEADER.search(start):
        return Samples(_read_pneuma(path, encoding), "pNEUMA")
    if path and (row := _NGSIM_ROW.search(start)) and not re.search(rb"(?i)time", start):
        spaces = not re.search(rb"[,;|]", row[0])
        table = read_headless(path, NGSIM_LABELS.split(), columns, encoding, spaces)
    elif path and cells.is_text(path):
        table = _read_text(path, columns, encoding)
    else:
        table = read_table(source, "trajectories", columns, encoding=encoding, shape="Point")
    _check_size(table.name, len(table))

    if _recast(table, "ngsim"):
        return Samples(table, "NGSIM", at_front=True, in_feet=True)
    if _recast(table, "sumo"):
        return Samples(table, "SUMO FCD", at_front=True, length_m=SUMO_LENGTH_M)
    samples = Samples(table, frame_rate=_frame_rate_beside(path) if path else None)
    if "x" not in table and _recast(table, "centre"):
        return samples
    if not {"highd", "highd height", "width", "x", "y"} <= set(table.labels):
        return samples
    # highD gives the top left corner of a box whose "width" runs along the road, with y down.
    length, width = (table.numbers(role, decimal=True) for role in ("width", "highd height"))
    x, y = (table.numbers(role, decimal=True) for role in "xy")
    table.frame = table.frame.assign(x=x + length / 2, y=-y - width / 2, length=length, width=width)
    table.labels["length"] = table.labels["width"]
    return replace(samples, format="highD", frame_rate=samples.frame_rate or HIGHD_FPS)


def _read_text(path: Path, columns: Sequence[Column], encoding: str | None) -> Table:
    """Block by block, since numbers take a third of the memory of their text."""
    parts: list[Table] = []
    for part in Parts(path, "trajectories", columns, encoding):
        numeric = [role for role in part.labels if role.split()[-1] in _MEASURED]
        part.frame = part.frame.assign(**{n: part.numbers(n, decimal=True) for n in numeric})
        parts.append(part)
        _check_size(path.name, sum(map(len, parts)))
    table = joined(parts)
    table.require_some("Put quotes around values that hold the separator.")
    return table


def _check_size(name: str, samples: int) -> None:
    if samples > MAX_SAMPLES:
        raise InputError(f"{name}: it has over {MAX_SAMPLES:,} samples. Split it by time.")


def _recast(table: Table, prefix: str) -> bool:
    """Let a format's own columns take the usual roles, if the table has them."""
    if f"{prefix} x" not in table or f"{prefix} y" not in table:
        return False
    for role in ("x", "y", "time"):
        if (own := f"{prefix} {role}") in table:
            table.frame[role], table.labels[role] = table.frame[own], table.labels[own]
    return True


def _frame_rate_beside(path: Path) -> float | None:
    """highD and its sister data sets keep it in a file of its own."""
    meta = path.with_name(path.name.replace("tracks", "recordingMeta"))
    if meta == path or not meta.exists():
        return None
    rate = read_table(meta, "recording", [Column("rate", "framerate")]).numbers("rate")[0]
    return float(rate) if rate > 0 else None


def _read_pneuma(path: Path, encoding: str | None) -> Table:
    """Each line is a vehicle: four cells about it, then six for each sample."""
    lines = cells.decoded(path, encoding).splitlines()
    header = next(i for i, line in enumerate(lines) if _PNEUMA_HEADER.search(line.encode()))
    separator = next((each for each in cells.DELIMITERS if each in lines[header]), ";")
    parts = []
    for number, line in enumerate(lines[header + 1 :], header + 2):
        if not (line := line.strip(f"{separator} ")):
            continue
        values = pc.utf8_trim(pc.split_pattern(pa.array([line]), separator).flatten(), ' "')
        if len(values) % 6 != 4 or len(values) < 10:
            raise InputError(
                f"{path.name}, row {number}: it does not hold six cells for each sample, so the "
                "file seems cut off. Download it again."
            )
        samples = {"lat": values[4::6], "lon": values[5::6], "time": values[9::6]}
        own = {"vehicle": values[0], "class": values[1], "row": pa.scalar(number)}
        parts.append(
            pa.table(samples | {k: pa.repeat(v, len(values) // 6) for k, v in own.items()})
        )
    return _samples_table(path, parts)


def _read_fcd(path: Path) -> Table:
    parser, parts = expat.ParserCreate(), []
    attributes = {"vehicle": "id", "x": "x", "y": "y", "lane": "lane", "class": "type"}
    pending: list[tuple[str | int, ...]] = []
    moment, in_degrees = "", False

    def flush() -> None:
        columns = [pa.array(each) for each in zip(*pending, strict=True)]
        parts.append(pa.table(columns, names=["row", "time", *attributes]))
        pending.clear()
        _check_size(path.name, sum(map(len, parts)))

    def element(name: str, values: dict[str, str]) -> None:
        nonlocal moment
        if name == "vehicle":
            own = [values.get(each, "") for each in attributes.values()]
            pending.append((parser.CurrentLineNumber, moment, *own))
        elif name == "timestep":
            moment = values.get("time", "")
            if len(pending) > 100_000:
                flush()

    def comment(text: str) -> None:
        # SUMO repeats its settings here.
        nonlocal in_degrees
        in_degrees |= 'fcd-output.geo value="true"' in text

    parser.StartElementHandler, parser.CommentHandler = element, comment
    try:
        with cells.opened(path) as file:
            parser.ParseFile(file)
    except expat.ExpatError as error:
        raise InputError(f"{path.name}: it is cut off or not XML ({error}).") from error
    if pending:
        flush()
    table = _samples_table(path, parts)
    if in_degrees:
        table.labels |= {"x": "lon", "y": "lat"}
    return table


def _samples_table(path: Path, parts: list[pa.Table]) -> Table:
    if not parts:
        raise InputError(f"{path.name}: it holds no vehicle positions. Export it again.")
    frame = pa.concat_tables(parts).to_pandas()
    frame.index = pd.Index(frame.pop("row").to_numpy(np.int64))
    return Table(path.name, frame, {role: role for role in frame})
