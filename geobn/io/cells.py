"""Text files and workbooks as grids of text, before anyone knows where the header is."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import chardet
import clevercsv
import pandas as pd
import python_calamine

from geobn.errors import InputError

TEXT_SUFFIXES = {"", ".csv", ".tsv", ".txt", ".dat", ".gz", ".bz2", ".xz"}
WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
MAX_TEXT_BYTES = 1 << 30
MAX_COLUMNS = 2_000
# A few accents cannot tell the single-byte code pages apart, so only the commonest is offered.
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252", "gb18030")
DELIMITERS = [",", ";", "\t", "|"]
SAMPLE_LINES = 200


@dataclass(frozen=True)
class Grid:
    """Cells as text, indexed by the row numbers that a spreadsheet would show."""

    cells: pd.DataFrame
    delimiter: str | None = None
    #: The file stops without a line end, as one that was cut off does.
    unterminated: bool = False


def is_text(path: Path) -> bool:
    if zipfile.is_zipfile(path) and path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
        return len(names) == 1 and Path(names[0]).suffix.lower() in TEXT_SUFFIXES
    return path.suffix.lower() in TEXT_SUFFIXES and path.is_file()


def read_text(path: Path, encoding: str | None, *, spaces: bool = False) -> Grid:
    """With ``spaces``, columns are lined up with blanks and have no other separator."""
    text = decoded(path, encoding)
    if not text.strip():
        raise InputError(f"{path.name}: the file is empty. Export it again.")
    if "\0" in text:
        raise InputError(f"{path.name}: it is damaged or not text. Export it again as CSV.")
    lines = text[:200_000].splitlines()[:SAMPLE_LINES]
    dialect = clevercsv.Detector().detect("\n".join(lines), delimiters=DELIMITERS)
    delimiter = r"\s+" if spaces else (dialect and dialect.delimiter) or ","
    # The spare column catches a row with one separator too many.
    width = max(len(line.split(None if spaces else delimiter)) for line in lines) + 1
    if width > MAX_COLUMNS:
        raise InputError(f"{path.name}: it has over {MAX_COLUMNS:,} columns. Keep those needed.")
    unterminated, data = not text.endswith(("\n", "\r")), io.BytesIO(text.encode())
    del text  # A large file should be in memory once, not twice.
    try:
        cells = pd.read_csv(
            data,
            sep=delimiter,
            quotechar=(dialect and dialect.quotechar) or '"',
            names=range(width),
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        raise InputError(
            f"{path.name}: {str(error).split('error: ')[-1].strip()}. Look for a stray separator "
            "or an unclosed quote there, or export the file again if it was cut off."
        ) from error
    return Grid(cells.set_axis(cells.index + 1), delimiter, unterminated)


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """A file's bytes, unpacked if it is compressed."""
    openers: dict[str, Callable[..., Any]] = {
        ".gz": gzip.open,
        ".bz2": bz2.open,
        ".xz": lzma.open,
        ".zip": lambda archive, mode: next(zipfile.Path(archive).iterdir()).open(mode),
    }
    try:
        with openers.get(path.suffix.lower(), open)(path, "rb") as file:
            yield file
    except (OSError, EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(f"{path.name}: it is damaged or cut off ({error}).") from error


def decoded(path: Path, encoding: str | None) -> str:
    with opened(path) as file:
        data = file.read(MAX_TEXT_BYTES + 1)
    if len(data) > MAX_TEXT_BYTES:
        raise InputError(f"{path.name}: it holds over 1 GiB of text. Split it by period.")
    encoding = (
        encoding
        or (chardet.detect(data, max_bytes=len(data) + 1, include_encodings=ENCODINGS)["encoding"])
    )
    try:
        return data.decode(encoding or "utf-8")
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{path.name}: it is not {encoding or 'readable'} text. Name its encoding with "
            "--encoding, or save it as CSV in UTF-8."
        ) from error


def read_sheets(path: Path) -> dict[str, Grid]:
    try:
        sheets = pd.read_excel(
            path, sheet_name=None, header=None, dtype=str, na_filter=False, engine="calamine"
        )
    except (python_calamine.CalamineError, OSError) as error:
        raise InputError(
            f"{path.name}: it is not a whole workbook ({error}). Save it again."
        ) from error
    return {name: Grid(cells.set_axis(cells.index + 1)) for name, cells in sheets.items()}
