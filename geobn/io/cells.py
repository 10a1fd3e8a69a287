"""Text files and workbooks as grids of text, before anyone knows where the header is."""

import bz2
import codecs
import gzip
import io
import lzma
import re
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
from geobn.io.sources import zipped_names

TEXT_SUFFIXES = {"", ".csv", ".tsv", ".txt", ".dat", ".gz", ".bz2", ".xz"}
WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
MAX_TEXT_BYTES = 1 << 30
BLOCK_BYTES = 32 << 20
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
    if names := zipped_names(path):
        return len(names) == 1 and names[0].suffix.lower() in TEXT_SUFFIXES
    return path.suffix.lower() in TEXT_SUFFIXES and path.is_file()


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    quote: str
    width: int


def read_text(path: Path, encoding: str | None, *, spaces: bool = False) -> Grid:
    """With ``spaces``, columns are lined up with blanks and have no other separator."""
    text = decoded(path, encoding)
    return _grid(path, text, _layout(path, text, spaces), 1)


def decoded(path: Path, encoding: str | None) -> str:
    with opened(path) as file:
        data = file.read(MAX_TEXT_BYTES + 1)
    if len(data) > MAX_TEXT_BYTES:
        raise InputError(f"{path.name}: it holds over 1 GiB of text. Split it by period.")
    return _Decoder(path, encoding).decode(data, last=True)


def read_blocks(path: Path, encoding: str | None) -> Iterator[Grid]:
    """A text file of any size, in grids of whole rows."""
    decoder, layout, text, first_row = _Decoder(path, encoding), None, "", 1
    with opened(path) as file:
        last = False
        while not last:
            data = file.read(BLOCK_BYTES)
            last = len(data) < BLOCK_BYTES
            text += decoder.decode(data + file.readline(BLOCK_BYTES), last=last)
            layout = layout or _layout(path, text)
            end = len(text) if last else _after_last_row(text, layout.quote)
            if not end and len(text) > 4 * BLOCK_BYTES:
                raise InputError(f"{path.name}: it is not a table of rows. Export it again.")
            if text[:end].strip():
                grid = _grid(path, text[:end], layout, first_row)
                first_row, text = first_row + len(grid.cells), text[end:]
                yield grid


def _after_last_row(text: str, quote: str) -> int:
    """Where the last line ends, or one a little before it if that is inside quotes."""
    line_end = "\n" if "\n" in text else "\r"
    end = last = text.rfind(line_end) + 1
    quotes = text.count(quote, 0, end)
    for _ in range(SAMPLE_LINES):
        if quotes % 2 == 0:
            return end or last
        earlier = text.rfind(line_end, 0, end - 1) + 1
        quotes, end = quotes - text.count(quote, earlier, end), earlier
    return last


def _layout(path: Path, text: str, spaces: bool = False) -> _Layout:
    if not text.strip():
        raise InputError(f"{path.name}: the file is empty. Export it again.")
    lines = text[:200_000].replace("\0", "").splitlines()[:SAMPLE_LINES]
    dialect = clevercsv.Detector().detect("\n".join(lines), delimiters=DELIMITERS)
    delimiter = r"\s+" if spaces else (dialect and dialect.delimiter) or ","
    # The spare column catches a row with one separator too many.
    width = max((len(line.split(None if spaces else delimiter)) for line in lines), default=1) + 1
    if width > MAX_COLUMNS:
        raise InputError(f"{path.name}: it has over {MAX_COLUMNS:,} columns. Keep those needed.")
    return _Layout(delimiter, (dialect and dialect.quotechar) or '"', width)


def _grid(path: Path, text: str, layout: _Layout, first_row: int) -> Grid:
    if "\0" in text:
        raise InputError(f"{path.name}: it is damaged or not text. Export it again as CSV.")
    # pandas judges the width by the first row, which in a later block may be any row.
    ruler = layout.delimiter.replace(r"\s+", " ").join("x" * layout.width) + "\n"
    try:
        cells = pd.read_csv(
            io.BytesIO(ruler.encode() + text.removeprefix("\ufeff").encode()),
            sep=layout.delimiter,
            quotechar=layout.quote,
            header=0,
            names=range(layout.width),
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        cause = re.sub(
            r"(?<=line )\d+|(?<=row )\d+",
            lambda number: str(int(number[0]) + first_row - 2),
            str(error).split("error: ")[-1].strip(),
        )
        raise InputError(
            f"{path.name}: {cause}. Look for a stray separator or an unclosed quote there, or "
            "export the file again if it was cut off."
        ) from error
    unterminated = not text.endswith(("\n", "\r"))
    return Grid(cells.set_axis(cells.index + first_row), layout.delimiter, unterminated)


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """A file's bytes, unpacked if it is compressed."""
    openers: dict[str, Callable[..., Any]] = {
        ".gz": gzip.open,
        ".bz2": bz2.open,
        ".xz": lzma.open,
        ".zip": lambda whole, mode: zipfile.Path(whole, str(zipped_names(whole)[0])).open(mode),
    }
    try:
        with openers.get(path.suffix.lower(), open)(path, "rb") as file:
            yield file
    except (OSError, EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(f"{path.name}: it is damaged or cut off ({error}).") from error


class _Decoder:
    def __init__(self, path: Path, encoding: str | None) -> None:
        self._path, self._encoding = path, encoding
        self._decoder: codecs.IncrementalDecoder | None = None

    def decode(self, data: bytes, *, last: bool) -> str:
        if not self._encoding:
            # Plain letters say nothing of the encoding of what follows.
            if data.isascii() and b"\0" not in data:
                return data.decode()
            found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=ENCODINGS)
            self._encoding = found["encoding"] or "utf-8"
        try:
            self._decoder = self._decoder or codecs.getincrementaldecoder(self._encoding)()
            return self._decoder.decode(data, last)
        except (UnicodeError, LookupError) as error:
            raise InputError(
                f"{self._path.name}: it is not {self._encoding} text. Name its encoding with "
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
