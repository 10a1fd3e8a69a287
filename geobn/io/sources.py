"""Where an input comes from, and how a result records it."""

import hashlib
import os
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import pandas as pd

from geobn.errors import InputError
from geobn.jobs import Source

LAYER_MARK = "|layername="
_UNSEEN = (".", "_", "~$")


@dataclass(frozen=True)
class Origin:
    """An input's name and content hash, and its path so that it is never overwritten."""

    name: str
    sha256: str | None = None
    path: Path | None = None


def is_path(source: Source) -> bool:
    return isinstance(source, str | os.PathLike)


def split_layer(source: Source) -> tuple[Path, str | None]:
    """Separate a path from the layer or sheet that it names."""
    path, _, layer = os.fspath(source).partition(LAYER_MARK)
    return Path(path).expanduser(), layer or None


def existing_file(source: Source) -> tuple[Path, str | None]:
    """As `split_layer`, for a file that is there and holds something."""
    path, layer = split_layer(source)
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on over-long names)
        raise InputError(f"{path}: there is no such file. Check the folder and the spelling.")
    if not os.access(path, os.R_OK):
        raise InputError(f"{path}: you have no permission to read it.")
    if path.is_file() and path.stat().st_size == 0:
        raise InputError(f"{path.name}: the file is empty. Export or download it again.")
    return path, layer


def name_of(source: Source, role: str) -> str:
    """What messages call an input: its file name, or else its role."""
    return split_layer(source)[0].name if is_path(source) else role


def origin_of(source: Source, role: str) -> Origin:
    if isinstance(source, pd.DataFrame):
        table = source.to_wkb(hex=True) if hasattr(source, "to_wkb") else source
        # Cells such as lists cannot be hashed as they are.
        table = table.apply(lambda cells: cells.map(repr) if cells.dtype == object else cells)
        rows = pd.util.hash_pandas_object(table, index=False).to_numpy()
        return Origin(f"{role} (in memory)", hashlib.sha256(rows.tobytes()).hexdigest())
    if not is_path(source):
        return Origin(f"{role} (in memory)")
    path, layer = split_layer(source)
    name = path.name + (LAYER_MARK + layer if layer else "")
    if path.is_dir():
        digests = "".join(map(_sha256, files_in(path)))
        return Origin(name, hashlib.sha256(digests.encode()).hexdigest())
    return Origin(name, _sha256(path), path.resolve()) if path.is_file() else Origin(name)


def files_in(folder: Path) -> list[Path]:
    """A folder's files at any depth, without hidden ones, lock files and markers like _SUCCESS."""
    found = []
    for parent, folders, files in os.walk(folder, onerror=_unlisted, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(_UNSEEN)]
        found += [Path(parent, name) for name in files if not name.startswith(_UNSEEN)]
    return sorted(found)


def _unlisted(error: OSError) -> None:
    raise InputError(f"{error.filename}: this folder cannot be read ({error.strerror}).")


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def zipped_names(path: Path) -> list[PurePosixPath]:
    """The files in a ZIP, without those that macOS adds. Any other file has none."""
    if path.suffix.lower() != ".zip" or not zipfile.is_zipfile(path):
        return []
    with zipfile.ZipFile(path) as archive:
        names = [each.filename for each in archive.infolist() if not each.is_dir()]
    return [PurePosixPath(each) for each in names if not re.search("__MACOSX|.DS_Store", each)]
