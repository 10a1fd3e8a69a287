"""A table of any size, or a folder of them, read one part at a time."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from geobn.errors import InputError
from geobn.io import cells, reader, spool
from geobn.io.sources import existing_file, files_in, is_path
from geobn.io.table import Column, Table
from geobn.jobs import Source

PARQUET_SUFFIXES = (".parquet", ".pq", ".parq")
_TEXT = tuple(kind + packed for kind in (".csv", ".tsv") for packed in ("", ".gz", ".bz2", ".xz"))
TABLE_SUFFIXES = (*PARQUET_SUFFIXES, *_TEXT, ".csv.zip", ".xlsx")


class Parts:
    """Iterate for the tables. Each is named for its file, and its rows are numbered within it."""

    def __init__(
        self,
        source: Source,
        role: str,
        columns: Sequence[Column],
        encoding: str | None,
        private: Column | None = None,
    ) -> None:
        """The values of the ``private`` column are kept out of names, if folders hold them."""
        self._source, self._role, self._columns, self._encoding = source, role, columns, encoding
        self._private = private
        self.files: list[Path] = []
        #: The names of a folder's other files.
        self.skipped: list[str] = []
        #: How far the reading has come, from 0 to 1.
        self.done = 0.0
        self._folder = Path()
        if not is_path(source):
            return
        path = existing_file(source)[0]
        if path.is_dir() and path.suffix.lower() != ".gdb":
            self._folder, found = path, files_in(path)
            self.files = [each for each in found if each.name.lower().endswith(TABLE_SUFFIXES)]
            self.skipped = [self._name(each) for each in sorted(set(found) - set(self.files))]
            if not self.files:
                raise InputError(f"{path}: this folder holds no .csv or .parquet file.")

    def _name(self, path: Path) -> str:
        folders = [
            f"{label}=..." if self._private and self._private.find([label]) and mark else each
            for each in self._folders(path)
            for label, mark, _ in [each.partition("=")]
        ]
        return "/".join([*folders, path.name])

    def _folders(self, path: Path) -> tuple[str, ...]:
        return path.relative_to(self._folder).parent.parts if self.files else ()

    def __iter__(self) -> Iterator[Table]:
        sources, nothing = self.files or [self._source], 0
        for number, source in enumerate(sources):
            self.done = number / len(sources)
            try:
                yield from self._read(source)
            except reader.NoRows:
                # A day without data is no fault, so long as there are others.
                if (nothing := nothing + 1) == len(sources):
                    raise

    def _read(self, source: Source) -> Iterator[Table]:
        if isinstance(source, pd.DataFrame):
            yield reader.from_frame(source, self._role, self._columns, partial=True)
            return
        if not is_path(source):
            raise reader.not_a_table(source, self._role)
        path = existing_file(source)[0]
        name = self._name(path)
        # Folders such as camera_id=C1 hold a column that their files leave out.
        named = [unquote(each).partition("=") for each in self._folders(path) if "=" in each]
        constants = {label: value for label, _, value in named}
        if path.suffix.lower() in PARQUET_SUFFIXES:
            tabled = partial(reader.from_frame, name=name, columns=self._columns, partial=True)
            for first_row, frame in _parquet_frames(path, name, self._columns):
                missing = {label: value for label, value in constants.items() if label not in frame}
                yield tabled(frame.assign(**missing), first_row=first_row)
        elif cells.is_text(path):
            blocks = cells.read_blocks(path, self._encoding)
            yield from reader.from_blocks(blocks, name, self._columns, constants)
        else:
            table = reader.read_table(source, self._role, self._columns, encoding=self._encoding)
            table.name, table.partial = name, True
            yield table


def _parquet_frames(
    path: Path, name: str, columns: Sequence[Column]
) -> Iterator[tuple[int, pd.DataFrame]]:
    try:
        with pq.ParquetFile(os.fspath(path), pre_buffer=False, buffer_size=1 << 20) as file:
            if not file.metadata.num_rows:
                raise reader.NoRows(name)
            labels = file.schema_arrow.names
            found = [column.find(labels) for column in columns]
            whole = any(c.required and not at for c, at in zip(columns, found, strict=True))
            needed = None if whole else sorted({labels[i] for each in found for i in each})
            first_row = 1
            for batch in file.iter_batches(spool.ROWS_AT_ONCE, columns=needed):
                # As floats, long numbers with a blank among them would run into each other.
                exact = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
                yield first_row, batch.to_pandas(ignore_metadata=True, types_mapper=exact.get)
                first_row += len(batch)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{name}: it is damaged or cut off. Export it again.") from error
