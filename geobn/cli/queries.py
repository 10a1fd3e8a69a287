"""The questions that the plugin's panels ask, answered from results on disk."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from geobn.errors import InputError


@dataclass(frozen=True)
class Subject:
    """What answers for a job's results."""

    #: The class, which is given the stored result.
    answerer: str
    #: The layer that is clicked on.
    layer: str
    panels: tuple[str, ...]


SUBJECTS = {
    "routes": Subject("geobn.routes.tracing:Tracer", "flows", ("trace",)),
    "lanes": Subject("geobn.lanes.scenario:Pieces", "risk", ("inspect", "what_if")),
    "parking": Subject("geobn.parking.scenario:Sites", "sites", ("inspect", "what_if")),
}


def _opened(path: str) -> Any:
    from geobn.io.sources import existing_file

    # Saved edits wait in SQLite's journal until QGIS closes the file.
    files = [existing_file(path)[0], Path(f"{path}-wal")]
    stats = [file.stat() for file in files if file.exists()]
    return _answerer(path, tuple((s.st_mtime_ns, s.st_size) for s in stats if s.st_size))


@lru_cache(maxsize=4)
def _answerer(path: str, version: object) -> Any:
    from geobn.results.stored import Stored

    stored = Stored(path)
    if stored.job not in SUBJECTS:
        raise InputError(f"{stored.path.name}: a result of {stored.job} takes no questions.")
    return resolve_name(SUBJECTS[stored.job].answerer)(stored)


def _method(name: str) -> Callable[..., Any]:
    return lambda path, **values: getattr(_opened(path), name)(**values)


def _about_result(function: str) -> Callable[..., Any]:
    return lambda path, **values: resolve_name(function)(_opened(path), **values)


def _function(name: str) -> Callable[..., Any]:
    return lambda **values: resolve_name(name)(**values)


def _inspect(path: str, fid: int) -> list[dict[str, Any]]:
    sections = _opened(path).inspect(fid)
    paragraphs = [(each.heading, [text for text in each.paragraphs if text]) for each in sections]
    return [{"heading": heading, "paragraphs": texts} for heading, texts in paragraphs if texts]


QUESTIONS: dict[str, Callable[..., Any]] = {
    **{name: _method(name) for name in ("locate", "routes", "through", "vehicles", "journey")},
    **{n: _function(f"geobn.cli.calibrating:{n}") for n in ("frame", "read_points", "calibrate")},
    "inspect": lambda path, fids: [_inspect(path, fid) for fid in fids],
    "what_if": _about_result("geobn.cli.scenarios:what_if"),
    "save_scenario": _about_result("geobn.cli.scenarios:save_scenario"),
}
