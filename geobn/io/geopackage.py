"""Writing GeoPackages, whole or not at all."""

import glob
import os
import shutil
import sqlite3
import tempfile
import warnings
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import pandas as pd
import pyogrio
from filelock import FileLock
from pyogrio.errors import DataLayerError, DataSourceError

from geobn.errors import OutputError
from geobn.io.deferred import Deferred
from geobn.io.spool import Spool

FORMAT_VERSION = 1
RUN_TABLE = "geobn_run"
_IN_USE = ".lock"
# A fixed stamp, so that the same input gives the same bytes.
_CHANGED_AT = "2000-01-01T00:00:00.000Z"


def check_destination(targets: Sequence[Path], inputs: Iterable[Path], overwrite: bool) -> None:
    """Refuse, before any work is done, what could not or must not be written."""
    inputs = [path for path in inputs if os.path.exists(path)]  # noqa: PTH110
    for target in targets:
        if not target.parent.is_dir():
            raise OutputError(f"{target}: its folder does not exist. Create it or choose another.")
        if not os.access(target.parent, os.W_OK):
            raise OutputError(f"{target}: its folder is read-only. Choose another.")
        if not os.path.exists(target):  # noqa: PTH110 (Path.exists raises on over-long names)
            continue
        if target.is_dir():
            raise OutputError(f"{target}: it is a folder. Name a file.")
        if any(target.samefile(path) for path in inputs):
            raise OutputError(f"{target}: it is one of the inputs. Choose another name.")
        if not overwrite:
            raise OutputError(f"{target}: it exists. Choose another name, or use --overwrite.")
        # SQLite would replay this journal into the new file.
        if Path(f"{target}-wal").exists():
            raise OutputError(f"{target}: it is open in another program. Close it there first.")


@contextmanager
def staged(targets: Sequence[Path], overwrite: bool) -> Iterator[list[Path]]:
    """Yield paths to write to; move them onto the targets once all are whole."""
    first = targets[0]
    user = zlib.crc32(os.path.expanduser("~").encode())  # noqa: PTH111 (Path.home can raise)
    # Two runs aimed at one name must not leave the GeoPackage of one and the report of the other.
    one_at_a_time = FileLock(Path(tempfile.gettempdir(), f"geobn-{user}.lock"))
    try:
        with ExitStack() as stack:
            with one_at_a_time:
                _remove_abandoned(first)
                draft_folder = tempfile.TemporaryDirectory(
                    ".partial", f".{first.name}.", first.parent
                )
                folder = Path(stack.enter_context(draft_folder))
                stack.enter_context(FileLock(folder / _IN_USE))
            drafts = [folder / target.name for target in targets]
            yield drafts
            for draft in drafts:
                with draft.open("r+b") as file:
                    os.fsync(file.fileno())
            with one_at_a_time:
                # Another run may have finished meanwhile.
                check_destination(targets, [], overwrite)
                for draft, target in zip(drafts, targets, strict=True):
                    draft.replace(target)
    except (OSError, sqlite3.Error, DataSourceError, DataLayerError) as error:
        cause = getattr(error, "strerror", None) or str(error)[-200:]
        raise OutputError(
            f"{first}: it could not be written ({cause}). Check that the folder is writable and "
            "has room, and that no other program has the file open."
        ) from error


def _remove_abandoned(target: Path) -> None:
    """A run that was killed leaves its draft, but not its hold on the lock in it."""
    for lock in target.parent.glob(f".{glob.escape(target.name)}.*.partial/{_IN_USE}"):
        with suppress(OSError):
            with FileLock(lock, blocking=False):
                pass
            shutil.rmtree(lock.parent)


def write_geopackage(
    path: Path,
    layers: Mapping[str, pd.DataFrame | Deferred | Spool],
    styles: Mapping[str, Mapping[str, str]],
) -> None:
    """Write layers, each with its QML styles by name. QGIS opens it in the first."""
    settings = {"OGR_CURRENT_DATE": _CHANGED_AT, "OGR_SQLITE_SYNCHRONOUS": "OFF"}
    before = {name: pyogrio.get_gdal_config_option(name) for name in settings}
    pyogrio.set_gdal_config_options(settings)
    # Local coordinates have no CRS on purpose.
    warnings.filterwarnings("ignore", "'crs' was not provided", module="pyogrio")
    try:
        for name, layer in layers.items():
            for number, part in enumerate(
                [layer] if isinstance(layer, pd.DataFrame) else layer.parts()
            ):
                pyogrio.write_dataframe(
                    part,
                    path,
                    layer=name,
                    driver="GPKG",
                    append=number > 0,
                    use_arrow=True,
                    geometry_type=part.attrs.get("geometry_type") if part.empty else None,
                    # The GDAL in older QGIS releases warns about later versions.
                    dataset_options={"VERSION": "1.2"},
                )
    finally:
        pyogrio.set_gdal_config_options(before)
    _write_styles(path, styles)


def _write_styles(path: Path, styles: Mapping[str, Mapping[str, str]]) -> None:
    with closing(sqlite3.connect(path)) as database, database:
        geometry = dict(
            database.execute("SELECT table_name, column_name FROM gpkg_geometry_columns")
        )
        database.execute(
            """CREATE TABLE layer_styles (
                id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, f_table_catalog TEXT DEFAULT '',
                f_table_schema TEXT DEFAULT '', f_table_name TEXT, f_geometry_column TEXT,
                styleName TEXT, styleQML TEXT, styleSLD TEXT, useAsDefault BOOLEAN DEFAULT 1,
                description TEXT, owner TEXT, ui TEXT, update_time DATETIME)"""
        )
        database.executemany(
            "INSERT INTO layer_styles "
            "(f_table_name, f_geometry_column, styleName, styleQML, useAsDefault) "
            "VALUES (?, ?, ?, ?, ?)",
            [
                (layer, geometry.get(layer, ""), name, qml, number == 0)
                for layer, named in styles.items()
                for number, (name, qml) in enumerate(named.items())
            ],
        )
        database.execute(
            "INSERT INTO gpkg_contents (table_name, data_type, identifier, last_change, srs_id) "
            "VALUES ('layer_styles', 'attributes', 'layer_styles', ?, 0)",
            [_CHANGED_AT],
        )
