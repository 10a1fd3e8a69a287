"""The result of a job."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import geopandas as gpd
import pandas as pd

import geobn
from geobn.errors import OutputError
from geobn.io.deferred import Deferred
from geobn.io.geopackage import (
    FORMAT_VERSION,
    RUN_TABLE,
    check_destination,
    staged,
    write_geopackage,
)
from geobn.io.sources import Origin
from geobn.io.spool import Spool
from geobn.jobs import Job, Options
from geobn.results.report import Section
from geobn.results.style import Style, qml_of
from geobn.results.templating import render

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def destinations(
    path: str | os.PathLike[str],
    inputs: Iterable[Path],
    overwrite: bool,
    beside: Iterable[str] = (),
) -> list[Path]:
    """The GeoPackage, its report and the files beside them, if all may be written."""
    package = Path(path).expanduser()
    if package.suffix.lower() != ".gpkg":
        raise OutputError(f"{package}: the result is a GeoPackage, so end its name in .gpkg.")
    targets = [package, *(package.with_name(package.stem + end) for end in (".html", *beside))]
    check_destination(targets, inputs, overwrite)
    return targets


@dataclass(eq=False, repr=False, kw_only=True)
class Result:
    """Layers, each also an attribute, with a summary, maps and a report."""

    job: ClassVar[Job]
    aliases: ClassVar[Mapping[str, str]]
    #: The layers of the overview map, from the bottom up.
    map_layers: ClassVar[tuple[str, ...]]

    layers: dict[str, pd.DataFrame]
    #: Layers that are held without their geometry until somebody asks for it.
    deferred: dict[str, Deferred | Spool] = field(default_factory=dict)
    summary: dict[str, Any]
    options: Options
    inputs: dict[str, Origin]
    #: Fitted parameters, stored as JSON.
    model: dict[str, Any] | None = None
    #: What a reader must know before using the numbers.
    notices: list[str] = field(default_factory=list)

    def styles(self) -> dict[str, Style]:
        raise NotImplementedError

    def other_styles(self) -> dict[str, list[Style]]:
        """Further looks that a layer offers in QGIS, under their titles."""
        return {}

    def headline(self) -> list[str]:
        """The summary in a few sentences."""
        raise NotImplementedError

    def sections(self) -> list[Section]:
        raise NotImplementedError

    def beside(self) -> dict[str, Callable[[Path], None]]:
        """Further files to write, by what follows the GeoPackage's stem in their names."""
        return {}

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("deferred", ()):
            self.layers[name] = pd.concat(self.deferred.pop(name).parts())
        if name in vars(self).get("layers", ()):
            return self.layers[name]
        raise AttributeError(f"{type(self).__name__} has no layer or attribute {name!r}")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.layers]

    def __repr__(self) -> str:
        return "\n".join([*self.headline(), *self.notices, f"Layers: {', '.join(self.layers)}"])

    def _repr_html_(self) -> str:
        return self._html(self.sections(), page=False)

    def plot(self, *layers: str, ax: "Axes | None" = None) -> "Axes":
        """Draw the overview map, or the named layers from the bottom up."""
        import matplotlib.pyplot as plt

        from geobn.results.maps import draw_map

        drawn = draw_map(self.styled(*layers), ax)
        if ax is None:
            plt.figure(drawn.figure)
        return drawn

    def explore(self, *layers: str, tiles: str | None = None) -> Any:
        """The same as an interactive folium map. ``tiles="OpenStreetMap"`` adds a base map."""
        from geobn.results.maps import web_map

        return web_map(self.styled(*layers), tiles)

    def styled(self, *names: str) -> list[tuple[gpd.GeoDataFrame, Style]]:
        styles = self.styles()
        return [(getattr(self, name), styles[name]) for name in names or self.map_layers]

    def map_section(
        self,
        heading: str,
        caption: str,
        layers: list[tuple[gpd.GeoDataFrame, Style]],
        *,
        focus: gpd.GeoDataFrame | None = None,
        table: pd.DataFrame | None = None,
    ) -> Section:
        from geobn.results.maps import draw_map

        figure = draw_map(layers, focus=focus).get_figure(root=True)
        return Section(heading, [caption], table, figure)

    def report(self) -> str:
        """The report, as one HTML page that needs no other file."""
        return self._html([*self.sections(), *self._account()], page=True)

    def to_file(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """Write a styled GeoPackage, and the report beside it as HTML."""
        paths = [origin.path for origin in self.inputs.values() if origin.path]
        beside = self.beside()
        targets = destinations(path, paths, overwrite, beside)
        layers = {**self.layers, RUN_TABLE: self._run_table()}
        if self.model is not None:
            layers["model"] = pd.DataFrame({"json": [json.dumps(self.model)]})
        styles, others = self.styles(), self.other_styles()
        qml = {
            name: {
                style.title if style and name in others else name: qml_of(
                    layer, style, self.aliases
                )
                for style in [styles.get(name), *others.get(name, [])]
            }
            for name, layer in layers.items()
        }
        with staged(targets, overwrite) as (package, page, *further):
            write_geopackage(package, layers | self.deferred, qml)
            page.write_text(self.report(), encoding="utf-8")
            for write, draft in zip(beside.values(), further, strict=True):
                write(draft)
        return targets[0]

    def _run_table(self) -> pd.DataFrame:
        inputs = {role: {"name": o.name, "sha256": o.sha256} for role, o in self.inputs.items()}
        record = {"options": self.options.settings(), "inputs": inputs, "summary": self.summary}
        return pd.DataFrame(
            {"format_version": FORMAT_VERSION, "geobn_version": geobn.__version__}
            | {"job": self.job.name}
            | {name: json.dumps(value, default=str) for name, value in record.items()},
            index=[0],
        )

    def _html(self, sections: list[Section], *, page: bool) -> str:
        return render(
            "report.html",
            title=self.job.title,
            headline=self.headline(),
            notices=self.notices,
            sections=sections,
            page=page,
        )

    def _account(self) -> list[Section]:
        parts = (
            self.deferred["rejected"].parts() if "rejected" in self.deferred else [self.rejected]
        )
        counts = pd.concat(
            part.groupby(["input", "reason"]).row.agg(["size", "min"]) for part in parts
        )
        left_out = counts.groupby(level=[0, 1]).agg({"size": "sum", "min": "min"}).reset_index()
        inputs = [(role, origin.name, origin.sha256) for role, origin in self.inputs.items()]
        changed = [
            f"{p.label}: {value}"
            for p in self.options.parameters()
            if (value := self.options.settings().get(p.name, p.default)) != p.default
        ]
        return [
            Section(
                "Rows left out",
                ["The rejected table lists each one." if len(left_out) else "None."],
                left_out.astype({"min": str}).set_axis(
                    ["Input", "Reason", "Rows", "First row"], axis=1
                ),
            ),
            Section(
                "Inputs and options",
                [
                    f"Made by geobn {geobn.__version__} with default options"
                    + (f", except: {'; '.join(changed)}." if changed else ".")
                ],
                pd.DataFrame(inputs, columns=["Input", "Name", "SHA-256"]),
            ),
        ]
