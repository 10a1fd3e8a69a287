"""The toolkit's jobs, and those of their results that are open in a project."""

from __future__ import annotations

import itertools
import json
import os
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from qgis.core import QgsProviderRegistry, QgsVectorLayer

from .inputs import LAYER_MARK

JOBS: dict[str, dict[str, Any]] = {
    job["name"]: job
    for job in json.loads(Path(__file__).with_name("jobs.json").read_text(encoding="utf-8"))
}
#: Marks a layer that only shows a panel's latest answer.
PASSING = "geobn/passing"
_LAYER_NAMES = {name for job in JOBS.values() for name in job["layers"]}


@dataclass
class Result:
    path: Path
    job: dict[str, Any]
    #: Those that are in the project, by their names in the file.
    layers: dict[str, Any] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return f"{self.job['title']} ({self.path.stem})"

    def crs(self) -> Any:
        """That of the panels' answers. The result's other layers may have another."""
        name = next(iter(self.job["panels"].values() or self.layers))
        layer = self.layers[name] if name in self.layers else self.open(name)
        return layer.dataProvider().crs() if layer.isValid() else layer.crs()

    def input_beside(self, role: str) -> Path | None:
        """A result keeps only its inputs' names, so this finds one only in the same folder."""
        name = json.loads(_run_of(self.path).get("inputs", "{}")).get(role, {}).get("name", "")
        file = self.path.parent / Path(name).name
        return file if file.is_file() else None

    def open(self, name: str) -> Any:
        return QgsVectorLayer(f"{self.path}{LAYER_MARK}{name}", self.job["layers"][name], "ogr")


def source_of(layer: Any) -> tuple[Path | None, str | None]:
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    return Path(parts["path"]) if parts.get("path") else None, parts.get("layerName")


def result_at(path: Path) -> Result | None:
    job = _run_of(path).get("job")
    return Result(path, JOBS[job]) if job in JOBS else None


def _run_of(path: Path) -> dict[str, Any]:
    return _read_run(path, path.stat().st_mtime_ns) if path.is_file() else {}


@lru_cache(maxsize=256)
def _read_run(path: Path, version: int) -> dict[str, Any]:
    run = QgsVectorLayer(f"{path}{LAYER_MARK}geobn_run", "", "ogr")
    rows = list(run.getFeatures()) if run.isValid() else []
    return dict(zip(run.fields().names(), rows[0].attributes())) if rows else {}


def open_results(project: Any) -> list[Result]:
    """From the top of the map down, however their layers were added."""
    found: dict[Path, Result | None] = {}
    for node in project.layerTreeRoot().findLayers():
        layer = node.layer()
        if layer is None or not layer.isValid() or layer.providerType() != "ogr":
            continue
        path, name = source_of(layer)
        if path and name and name in _LAYER_NAMES and path.suffix.lower() == ".gpkg":
            result = found[path] = found.get(path) or result_at(path)
            if result:
                result.layers.setdefault(name, layer)
    return [result for result in found.values() if result]


def open_files(project: Any) -> set[str]:
    layers = project.mapLayers().values() if project else ()
    paths = [source_of(layer)[0] for layer in layers if layer.providerType() in ("ogr", "gdal")]
    return {_identity(path) for path in paths if path}


def beside_open_files(output: Path, in_use: set[str]) -> Path:
    """``output``, or a new numbered name if the project shows it, perhaps with edits."""
    if not output.exists() or _identity(output) not in in_use:
        return output
    stems = (f"{output.stem}_{number}" for number in itertools.count(2))
    taken = {each.stem for each in output.parent.iterdir()}
    return output.with_name(next(stem for stem in stems if stem not in taken) + output.suffix)


def _identity(path: Path) -> str:
    """The same for a result and for the raster beside it."""
    return os.path.normcase(path.resolve().with_suffix(""))
