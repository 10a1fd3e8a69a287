"""Styled layers as a printed map or a web map."""

import html
from collections.abc import Sequence
from typing import Any

import geopandas as gpd
import numpy as np
import pyproj
import shapely
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import BboxTransformTo

from geobn.arrays import FloatArray
from geobn.results.style import INK, Rule, Style, round_breaks

StyledLayer = tuple[gpd.GeoDataFrame, Style]
POINTS_PER_MM = 72 / 25.4
PIXELS_PER_MM = 96 / 25.4
MAP_WIDTH_IN = 9.5
# A report's map is smaller than a screen, where the styles' sizes are at home.
PRINT_SCALE = 0.75


def draw_map(
    layers: Sequence[StyledLayer], ax: Axes | None = None, focus: gpd.GeoDataFrame | None = None
) -> Axes:
    """Draw layers, the first at the bottom, with a legend and a scale bar."""
    focus = layers[0][0] if focus is None or focus.empty else focus
    # Without a CRS, coordinates are local metres.
    crs = focus.crs and focus.estimate_utm_crs()
    west, south, east, north = focus.total_bounds
    if crs:
        to_metres = pyproj.Transformer.from_crs(focus.crs, crs, always_xy=True)
        west, south, east, north = to_metres.transform_bounds(west, south, east, north)
    margin = max(0.04 * max(east - west, north - south), 30)
    width_m, height_m = east - west + 2 * margin, north - south + 2 * margin
    if ax is None:
        height_in = float(np.clip(MAP_WIDTH_IN * height_m / width_m, 3, 8))
        figure = Figure((MAP_WIDTH_IN, height_in + 1.4))
        ax = figure.add_axes((0, 1.4 / (height_in + 1.4), 1, height_in / (height_in + 1.4)))
    metres_per_mm = (
        25.4**-1 * ax.figure.dpi * max(width_m / ax.bbox.width, height_m / ax.bbox.height)
    )
    legends = []
    for layer, style in layers:
        rule_of, geometry = style.classify(layer), _in_crs(layer, crs).to_numpy()
        handles = []
        for number, rule in enumerate(style.rules):
            if not (chosen := rule_of == number).any():
                continue
            shapes = geometry[chosen]
            if style.polygons:
                shapes = shapely.get_rings(shapely.get_parts(shapes))
            shift_m = np.zeros(len(shapes))
            if style.by_direction and rule.between:
                half_width_m = PRINT_SCALE * rule.size_mm / 2 * metres_per_mm
                shift_m = layer.direction.to_numpy()[chosen] * half_width_m
            handles += ax.plot(*_strokes(shapes, shift_m).T, **_look(rule, style))
        if style.polygons and style.label_field:
            top = rule_of == len(style.rules) - 1
            for label, shape in zip(layer[style.label_field][top], geometry[top], strict=True):
                at = shape.bounds[2:]
                ax.annotate(
                    str(label), at, (3, 2), textcoords="offset points", fontsize=8, weight="bold"
                )
        if style.numbered:
            _add_ranks(ax, layer["rank"].to_numpy(float, na_value=np.inf), geometry, style.numbered)
        if handles:
            legends.append((style.title, handles))
    ax.set(xlim=(west - margin, east + margin), ylim=(south - margin, north + margin), aspect=1)
    ax.set_axis_off()
    _add_legends(ax, legends)
    _add_scale_bar(ax, west, south - margin / 2, round_breaks(width_m / 4, 1)[0])
    return ax


def _add_ranks(ax: Axes, rank: FloatArray, geometry: Any, most: int) -> None:
    for number, middle in zip(
        rank[rank <= most], shapely.centroid(geometry[rank <= most]), strict=True
    ):
        ax.annotate(
            f"{number:.0f}",
            (middle.x, middle.y),
            (-10, 16),
            textcoords="offset points",
            ha="center",
            fontsize=8,
            weight="bold",
            bbox={"boxstyle": "circle,pad=0.2", "fc": "white", "ec": INK, "lw": 0.5},
            arrowprops={"arrowstyle": "-", "color": INK, "lw": 0.5},
        )


def _in_crs(layer: gpd.GeoDataFrame, crs: Any) -> gpd.GeoSeries:
    return layer.geometry.to_crs(crs) if layer.crs else layer.geometry


def _strokes(geometry: Any, shift_m: FloatArray) -> FloatArray:
    """Coordinates moved to the right, with NaN between features so that one artist draws all."""
    xy, owner = shapely.get_coordinates(geometry, return_index=True)
    breaks = np.flatnonzero(np.diff(owner)) + 1
    if shift_m.any():
        step = np.diff(xy, axis=0, append=xy[-1:])
        last = np.append(breaks, len(xy)) - 1
        step[last] = step[last - 1]
        unit = step / np.hypot(*step.T).clip(1e-9)[:, None]
        xy = xy + unit[:, ::-1] * [1, -1] * shift_m[owner, None]
    return np.insert(xy, breaks, np.nan, axis=0)


def _look(rule: Rule, style: Style) -> dict[str, Any]:
    size = rule.size_mm * POINTS_PER_MM * PRINT_SCALE
    shared = {"color": rule.colour, "label": rule.label}
    if style.points:
        return shared | {"ls": "", "marker": "o", "ms": size, "mec": "white", "mew": 0.5}
    return shared | {
        "lw": size,
        "ls": (0, (3, 1.5)) if rule.dashed else "-",
        "solid_capstyle": "round",
    }


def _add_legends(ax: Axes, legends: Sequence[tuple[str, list[Line2D]]]) -> None:
    for position, (title, handles) in enumerate(reversed(legends)):
        legend = ax.legend(
            handles=handles,
            title=title,
            loc="upper left",
            bbox_to_anchor=(0.02 + position * 0.96 / max(len(legends), 3), 0),
            bbox_transform=_below(ax),
            frameon=False,
            fontsize=8,
            labelspacing=0.3,
            title_fontproperties={"size": 9, "weight": "bold"},
            alignment="left",
        )
        if position < len(legends) - 1:
            ax.add_artist(legend).set_clip_on(False)


def _below(ax: Axes) -> Any:
    """The room that the axes were given, which a tall map does not fill."""
    return BboxTransformTo(ax.get_position(original=True)) + ax.figure.transFigure


def _add_scale_bar(ax: Axes, x: float, y: float, length_m: float) -> None:
    ax.plot([x, x + length_m], [y, y], color=INK, lw=1.5, marker="|")
    label = f"{length_m / 1000:g} km" if length_m >= 1000 else f"{length_m:g} m"
    ax.annotate(
        label, (x + length_m, y), (5, 0), textcoords="offset points", va="center", fontsize=8
    )


def web_map(layers: Sequence[StyledLayer], tiles: str | None) -> Any:
    """A folium map with one switchable layer for each legend entry."""
    import folium

    look_of_map: dict[str, Any] = {"tiles": tiles, "control_scale": True}
    if layers[0][0].crs is None:
        look_of_map = {"tiles": None, "crs": "Simple", "minZoom": -8}
    canvas: Any = folium.Map(**look_of_map, prefer_canvas=True, zoom_snap=0.25)
    # Leaflet's own grey would hide the roads that were not observed.
    white = folium.Element("<style>.leaflet-container { background: #fff !important }</style>")
    canvas.get_root().header.add_child(white)
    for layer, style in layers:
        rule_of = style.classify(layer)
        fields = [column for column in layer if column != layer.geometry.name]
        # Leaflet shows tooltips as HTML, inside a JavaScript template string.
        text = layer[fields].astype("str").fillna("").map(_inert)
        shown = gpd.GeoDataFrame(text, geometry=_in_crs(layer, 4326).force_2d())
        for number, rule in enumerate(style.rules):
            if not (chosen := rule_of == number).any():
                continue
            size = rule.size_mm * PIXELS_PER_MM
            look = {"color": rule.colour, "weight": size, "dashArray": "8" if rule.dashed else None}
            if style.points:
                look = {"color": "white", "weight": 1, "fillColor": rule.colour, "fillOpacity": 1}
            swatch = f'<span style="color:{rule.colour}">&#9632;</span>'
            folium.GeoJson(
                shown[chosen].__geo_interface__,
                name=f"{swatch} {style.title}: {rule.label}",
                style=look,
                marker=folium.CircleMarker(radius=size / 2, fill=True) if style.points else None,
                tooltip=folium.GeoJsonTooltip(fields),
            ).add_to(canvas)
    west, south, east, north = _in_crs(layers[0][0], 4326).total_bounds.tolist()
    canvas.fit_bounds([(south, west), (north, east)])
    folium.LayerControl(collapsed=False).add_to(canvas)
    return canvas


def _inert(text: str) -> str:
    return html.escape(text).translate({ord(mark): f"&#{ord(mark)};" for mark in "`{}"})
