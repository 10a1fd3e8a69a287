"""A print layout of a result, with an atlas page for each of its top sites."""

from __future__ import annotations

import itertools
import json
from typing import Any

from qgis.core import (
    NULL,
    QgsDistanceArea,
    QgsExpressionContextUtils,
    QgsFeatureRequest,
    QgsFillSymbol,
    QgsLayoutItem,
    QgsLayoutItemLabel,
    QgsLayoutItemLegend,
    QgsLayoutItemMap,
    QgsLayoutItemScaleBar,
    QgsLayoutObject,
    QgsLayoutPoint,
    QgsLayoutSize,
    QgsLegendStyle,
    QgsLineSymbol,
    QgsMapLayerStyle,
    QgsPointXY,
    QgsPrintLayout,
    QgsProject,
    QgsProperty,
    QgsRuleBasedRenderer,
    QgsScaleBarSettings,
    QgsTextFormat,
    QgsVectorLayer,
    QgsWkbTypes,
)
from qgis.PyQt.QtGui import QFont

from . import loading
from .results import PASSING, Result, open_results

PAGES = 10
#: The closest that a page comes, so that a small site keeps its surroundings.
CLOSEST = 3_000
SITE_ON_PAPER_M = 0.14
#: The current page's title, text and scale.
PAGE = "from_json(@geobn_pages)[to_string(@atlas_featureid)]"


def top_sites(result: Result) -> list[Any]:
    layer = result.layers.get(result.job["ranked"])
    if layer is None:
        return []
    request = QgsFeatureRequest().setFilterExpression('"rank" IS NOT NULL').addOrderBy("rank")
    return list(layer.getFeatures(request.setLimit(PAGES)))


def attributes(layer: Any, site: Any) -> list[dict[str, Any]]:
    """A page's text, for a layer that the toolkit has no diagnosis of."""
    lines = [
        f"{field.displayName()}: " + _cell(value)
        for field, value in zip(layer.fields(), site.attributes())
        if field.name() not in ("fid", "rank") and value not in (None, NULL, "")
    ]
    return [{"heading": f"{layer.name()}: rank {site['rank']}", "paragraphs": lines}]


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:,.{0 if abs(value) >= 100 else 2}f}" if isinstance(value, float) else str(value)


def lay_out(result: Result, canvas: Any, sites: list[Any], notes: list[Any]) -> Any:
    """A4 landscape. ``notes`` has each site's sections of heading and paragraphs."""
    project = QgsProject.instance()
    layout, manager = QgsPrintLayout(project), project.layoutManager()
    layout.initializeDefaults()
    names = (result.title + (f" {n}" if n > 1 else "") for n in itertools.count(1))
    layout.setName(next(name for name in names if manager.layoutByName(name) is None))
    manager.addLayout(layout)
    ranked = result.layers.get(result.job["ranked"])
    # Text reaches the labels through variables, so none of it is taken for an expression.
    pages = {str(s.id()): [*_page(note), _scale(ranked, s)] for s, note in zip(sites, notes)}
    QgsExpressionContextUtils.setLayoutVariable(layout, "geobn_pages", json.dumps(pages))
    QgsExpressionContextUtils.setLayoutVariable(layout, "geobn_title", result.title)

    own = [layer for layer in result.layers.values() if layer.isSpatial()]
    map_item = _place(layout, QgsLayoutItemMap(layout), "map", 10, 24, 190, 176)
    map_item.setFrameEnabled(True)
    map_item.setLayers(_layers(result, own, ranked))
    map_item.setKeepLayerSet(True)
    if own and not own[0].crs().isGeographic():
        map_item.setCrs(own[0].crs())
    if filled := [layer for layer in own if layer.featureCount()]:
        extent = filled[-1].extent().scaled(1.1)
        same = filled[-1].crs() == map_item.crs()
        map_item.zoomToExtent(
            extent if same else canvas.mapSettings().layerExtentToOutputExtent(filled[-1], extent)
        )
    _label(
        layout, "title", f"[% {PAGE}[0] %]" if sites else "[% @geobn_title %]", 16, 10, 8, 277, 9
    )
    if sites:
        subtitle = (
            "[% @geobn_title %], page [% @atlas_featurenumber %] of [% @atlas_totalfeatures %]"
        )
        _label(layout, "subtitle", subtitle, 9, 10, 17, 277, 5)
        _label(layout, "notes", f"[% {PAGE}[1] %]", 9, 204, 24, 85, 176)
        _atlas(layout, map_item, ranked, sites)
    _legend(layout, map_item, inset=bool(sites))
    _scale_bar(layout, map_item)
    return layout


def _page(sections: list[dict[str, Any]]) -> list[str]:
    first, *rest = sections
    blocks = [*first["paragraphs"]]
    for section in rest:
        blocks += ["\n" + section["heading"].upper(), *section["paragraphs"]]
    return [first["heading"], "\n".join(blocks)]


def _layers(result: Result, own: list[Any], ranked: Any) -> list[Any]:
    """The result's layers as they are ticked, over the user's own that the map shows."""
    project = QgsProject.instance()
    root = project.layerTreeRoot()
    pictures = [each for each in root.layerOrder() if each.source() in loading.rasters(result)]
    ticked = [
        each
        for each in own + pictures
        if each is ranked or root.findLayer(each).itemVisibilityChecked()
    ]
    others = [each for other in open_results(project) for each in other.layers.values()]
    # Another result's roads are kept only to give lots their surroundings.
    if not any(map(_is_lines, ticked)):
        others = [each for each in others if not _is_lines(each)]
    shown = [each for each in root.layerOrder() if root.findLayer(each).isVisible()]
    left_out = [*own, *pictures, *others]
    return ticked + [
        each for each in shown if each not in left_out and not each.customProperty(PASSING)
    ]


def _is_lines(layer: Any) -> bool:
    return (
        isinstance(layer, QgsVectorLayer)
        and layer.geometryType() == QgsWkbTypes.GeometryType.LineGeometry
    )


def _with_outline(layer: Any) -> dict[str, str]:
    """A style override that picks out each page's own site."""
    copy, style = layer.clone(), QgsMapLayerStyle()
    renderer = QgsRuleBasedRenderer.convertFromRenderer(copy.renderer())
    if _is_lines(layer):
        symbol = QgsLineSymbol.createSimple(
            {"color": "0,200,160,110", "width": "4", "capstyle": "flat"}
        )
    else:
        symbol = QgsFillSymbol.createSimple({"style": "no", "outline_width": "0.9"})
    symbol.symbolLayer(0).setRenderingPass(0 if _is_lines(layer) else 99)
    renderer.rootRule().appendChild(
        QgsRuleBasedRenderer.Rule(symbol, 0, 0, "$id = @atlas_featureid", "This page")
    )
    copy.setRenderer(renderer)
    style.readFromLayer(copy)
    return {layer.id(): style.xmlData()}


def _place(layout: Any, item: Any, name: str, x: float, y: float, *size: float) -> Any:
    layout.addLayoutItem(item)
    item.setId(name)
    if size:
        item.attemptResize(QgsLayoutSize(*size))
    item.attemptMove(QgsLayoutPoint(x, y))
    return item


def _set_font(item: Any, points: int, *, bold: bool = False) -> None:
    font = QFont()
    font.setPointSize(points)
    font.setBold(bold)
    # Text formats replaced fonts in 3.24 for labels, and in 3.30 for legends.
    if hasattr(item, "setTextFormat"):
        item.setTextFormat(QgsTextFormat.fromQFont(font))
    else:
        item.setFont(font)


def _label(layout: Any, name: str, text: str, points: int, *box: float) -> None:
    label = _place(layout, QgsLayoutItemLabel(layout), name, *box)
    label.setText(text)
    _set_font(label, points, bold=name == "title")


def _atlas(layout: Any, map_item: Any, layer: Any, sites: list[Any]) -> None:
    atlas = layout.atlas()
    atlas.setCoverageLayer(layer)
    atlas.setFilterFeatures(True)
    atlas.setFilterExpression(f"$id IN ({', '.join(str(site.id()) for site in sites)})")
    atlas.setSortFeatures(True)
    atlas.setSortExpression("rank")
    atlas.setPageNameExpression("rank")
    atlas.setEnabled(True)
    map_item.setKeepLayerStyles(True)
    map_item.setLayerStyleOverrides(_with_outline(layer))
    map_item.setAtlasDriven(True)
    map_item.setAtlasScalingMode(QgsLayoutItemMap.AtlasScalingMode.Fixed)
    # A scale for each page suits both a point and a district.
    scale = QgsProperty.fromExpression(f"{PAGE}[2]")
    properties = map_item.dataDefinedProperties()
    properties.setProperty(QgsLayoutObject.DataDefinedProperty.MapScale, scale)
    map_item.setDataDefinedProperties(properties)


def _scale(layer: Any, site: Any) -> float:
    ruler, box = QgsDistanceArea(), site.geometry().boundingBox()
    if layer.crs().isValid():
        ruler.setSourceCrs(layer.crs(), QgsProject.instance().transformContext())
        ruler.setEllipsoid("EPSG:7030")
    corners = QgsPointXY(box.xMinimum(), box.yMinimum()), QgsPointXY(box.xMaximum(), box.yMaximum())
    return max(CLOSEST, round(ruler.measureLine(*corners) / SITE_ON_PAPER_M, -3))


def _legend(layout: Any, map_item: Any, *, inset: bool) -> None:
    legend = QgsLayoutItemLegend(layout)
    legend.setLinkedMap(map_item)
    legend.setAutoUpdateModel(False)
    root = legend.model().rootGroup()
    root.clear()
    for layer in map_item.layers():
        if isinstance(layer, QgsVectorLayer):
            root.addLayer(layer)
    legend.setLegendFilterByMapEnabled(True)
    _set_font(legend.rstyle(QgsLegendStyle.Style.Subgroup), 8, bold=True)
    _set_font(legend.rstyle(QgsLegendStyle.Style.SymbolLabel), 7)
    legend.setStyleMargin(QgsLegendStyle.Style.Symbol, QgsLegendStyle.Side.Top, 1)
    legend.setSymbolHeight(2.5)
    legend.setFrameEnabled(inset)
    _place(layout, legend, "legend", *((12, 26) if inset else (204, 24)))


def _scale_bar(layout: Any, map_item: Any) -> None:
    bar = QgsLayoutItemScaleBar(layout)
    bar.setLinkedMap(map_item)
    bar.setStyle("Line Ticks Up")
    bar.setUnitLabel("m")
    bar.setNumberOfSegments(2)
    bar.setNumberOfSegmentsLeft(0)
    bar.setSegmentSizeMode(QgsScaleBarSettings.SegmentSizeMode.SegmentSizeFitWidth)
    bar.setMinimumBarWidth(25)
    bar.setMaximumBarWidth(60)
    bar.setHeight(1.5)
    bar.setBackgroundEnabled(True)
    text = bar.textFormat()
    text.setSize(8)
    bar.setTextFormat(text)
    bar.setReferencePoint(QgsLayoutItem.ReferencePoint.LowerLeft)
    _place(layout, bar, "scale", 12, 198)
