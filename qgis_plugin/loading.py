"""Adding a result's layers to the project, styled."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingContext, QgsProcessingLayerPostProcessorInterface

from .inputs import LAYER_MARK


class Styler(QgsProcessingLayerPostProcessorInterface):
    """Processing ignores a layer's saved style until it is told to load it."""

    def __init__(self, visible: bool, above: list[str]) -> None:
        super().__init__()
        self.visible, self.above = visible, above

    def postProcessLayer(self, layer: Any, context: Any, feedback: Any) -> None:
        layer.loadDefaultStyle()
        layer.triggerRepaint()
        node = context.project() and context.project().layerTreeRoot().findLayer(layer.id())
        if node is None:
            return
        node.setItemVisibilityChecked(self.visible)
        node.setExpanded(self.visible)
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
    for depth, (name, title) in enumerate(job["layers"].items()):
        if name not in written:
            continue
        details = QgsProcessingContext.LayerDetails(title, context.project(), name.upper())
        details.forceName = True
        # Releases before 3.32 ignore these two.
        details.groupName = f"{job['title']} ({Path(output).stem})"
        details.layerSortKey = len(job["layers"]) - depth
        above = [output + LAYER_MARK + each for each in list(job["layers"])[:depth]]
        _STYLERS.append(Styler(name not in job["hidden_layers"], above))
        details.setPostProcessor(_STYLERS[-1])
        context.addLayerToLoadOnCompletion(output + LAYER_MARK + name, details)
