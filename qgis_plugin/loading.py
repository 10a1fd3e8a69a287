"""Adding a result's layers to the project, styled."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import (
    QgsMapLayerStyle,
    QgsProcessingContext,
    QgsProcessingLayerPostProcessorInterface,
    QgsProcessingUtils,
    QgsRasterLayer,
    QgsRelation,
    QgsRelationContext,
    QgsVectorLayer,
)

from . import results, timeline
from .inputs import LAYER_MARK


def dress(layer: Any) -> None:
    """Give a layer its saved styles. The others are offered under Styles in its menu."""
    if not isinstance(layer, QgsVectorLayer):
        return
    layer.loadDefaultStyle()
    count, ids, names, _, _ = layer.listStylesInDatabase()
    if count > 1:
        manager = layer.styleManager()
        # The default is listed first.
        manager.renameStyle(manager.currentStyle(), names[0])
        for style_id, name in zip(ids[1:count], names[1:count]):
            manager.addStyle(name, QgsMapLayerStyle(layer.getStyleFromDatabase(style_id)[0]))
    timeline.take_seconds_for_times(layer)


def relate(project: Any) -> None:
    """Link the layers of each open result, so that a site's form lists its countermeasures."""
    for result in results.open_results(project):
        for pair in result.job["relations"]:
            (child, column), (parent, key) = (each.split(".") for each in pair)
            if child in result.layers and parent in result.layers:
                relation = QgsRelation(QgsRelationContext(project))
                relation.setId(f"{result.layers[child].id()}_{column}")
                shared = sum(each[0].startswith(f"{child}.") for each in result.job["relations"])
                title = result.job["layers"][child]
                relation.setName(f"{title} ({column})" if shared > 1 else title)
                relation.setReferencingLayer(result.layers[child].id())
                relation.setReferencedLayer(result.layers[parent].id())
                relation.addFieldPair(column, key)
                if (
                    relation.isValid()
                    and relation.id() not in project.relationManager().relations()
                ):
                    project.relationManager().addRelation(relation)


def rasters(result: results.Result) -> dict[str, str]:
    path = result.path
    files = {path.with_name(path.stem + end): title for end, title in result.job["rasters"].items()}
    return {str(file): title for file, title in files.items() if file.exists()}


def add_result(result: results.Result, project: Any, parent: Any) -> Any:
    """Add a written result as a group at the top of ``parent``, and return the group."""
    group = parent.insertGroup(0, result.title)
    layers = [(name, result.open(name)) for name in result.job["layers"]]
    layers += [("", QgsRasterLayer(file, title)) for file, title in rasters(result).items()]
    for name, layer in layers:
        if layer.isValid():
            dress(layer)
            project.addMapLayer(layer, False)
            _show(group.addLayer(layer), name not in result.job["hidden_layers"])
    relate(project)
    return group


def _show(node: Any, visible: bool) -> None:
    node.setItemVisibilityChecked(visible)
    node.setExpanded(visible and isinstance(node.layer(), QgsVectorLayer))


class Styler(QgsProcessingLayerPostProcessorInterface):
    """Processing ignores a layer's saved style until it is told to load it."""

    def __init__(self, visible: bool, above: list[str]) -> None:
        super().__init__()
        self.visible, self.above = visible, above

    def postProcessLayer(self, layer: Any, context: Any, feedback: Any) -> None:
        dress(layer)
        layer.triggerRepaint()
        node = context.project() and context.project().layerTreeRoot().findLayer(layer.id())
        if node is None:
            return
        relate(context.project())
        _show(node, self.visible)
        # Releases before 3.32 stack layers by name.
        group = node.parent()
        nodes = [each for each in group.findLayers() if each.parent() is group and each.layer()]
        higher = [group.children().index(n) for n in nodes if n.layer().source() in self.above]
        if max(higher, default=-1) > group.children().index(node):
            group.insertChildNode(max(higher) + 1, node.clone())
            group.removeChildNode(node)


# QGIS keeps only a pointer, so Python must keep the objects.
_STYLERS: list[Styler] = []


def load_on_completion(job: dict[str, Any], output: str, written: list[str], context: Any) -> None:
    result, hints = results.Result(Path(output), job), QgsProcessingUtils.LayerHint
    entries = [
        (output + LAYER_MARK + name, title, name, hints.Vector)
        for name, title in job["layers"].items()
        if name in written
    ]
    entries += [(file, title, "raster", hints.Raster) for file, title in rasters(result).items()]
    for depth, (source, title, name, hint) in enumerate(entries):
        details = QgsProcessingContext.LayerDetails(title, context.project(), name.upper(), hint)
        details.forceName = True
        # Releases before 3.32 ignore these two.
        details.groupName = result.title
        details.layerSortKey = len(entries) - depth
        _STYLERS.append(Styler(name not in job["hidden_layers"], [e[0] for e in entries[:depth]]))
        details.setPostProcessor(_STYLERS[-1])
        context.addLayerToLoadOnCompletion(source, details)
