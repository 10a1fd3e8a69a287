"""Adding a result's layers to the project, styled."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingContext, QgsProcessingLayerPostProcessorInterface

from .inputs import LAYER_MARK


class Styler(QgsProcessingLayerPostProcessorInterface):
    """Processing ignores a layer's saved style until it is told to load it."""

    def __init__(self, visible: bool) -> None:
        super().__init__()
        self.visible = visible

    def postProcessLayer(self, layer: Any, context: Any, feedback: Any) -> None:
        layer.loadDefaultStyle()
        layer.triggerRepaint()
        node = context.project() and context.project().layerTreeRoot().findLayer(layer.id())
        if node and not self.visible:
            node.setItemVisibilityChecked(False)
            node.setExpanded(False)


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
        _STYLERS.append(Styler(name not in job["hidden_layers"]))
        details.setPostProcessor(_STYLERS[-1])
        context.addLayerToLoadOnCompletion(output + LAYER_MARK + name, details)
