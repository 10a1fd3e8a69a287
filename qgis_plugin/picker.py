"""A form's choice of column: the layer's fields, with the likeliest already chosen."""

from __future__ import annotations

import re
from typing import Any

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingUtils,
    QgsProject,
    QgsVectorLayer,
)
from qgis.gui import QgsAbstractProcessingParameterWidgetWrapper, QgsProcessingGui
from qgis.PyQt.QtWidgets import QComboBox


def guess(fields: list[str], usual: str) -> str:
    """The one field with the most telling of the usual names; the toolkit judges harder cases."""

    def key(name: str) -> str:
        return re.sub(r"[\W_]+", "", name.casefold())

    for name in usual.split():
        if found := [field for field in fields if key(field) == key(name)]:
            return found[0] if len(found) == 1 else ""
    return ""


class ColumnPicker(QgsAbstractProcessingParameterWidgetWrapper):
    """It can be typed in, since the toolkit reads files whose columns QGIS cannot list."""

    def __init__(self, parameter: Any, dialog: Any, row: int = 0, column: int = 0, usual: str = ""):
        super().__init__(parameter, QgsProcessingGui.WidgetType.Standard)
        self.usual, self.guessed = usual, ""
        self.box = QComboBox(editable=True, toolTip=parameter.toolTip())
        self.box.lineEdit().setPlaceholderText("Found automatically")
        self.box.currentTextChanged.connect(self._changed)

    def createWidget(self, context: Any = None) -> Any:
        return self.box

    # QGIS's own would wrap the widget a second time, and leave the first wrapper dangling.
    createWrappedWidget = wrappedWidget = createWidget

    def _changed(self) -> None:
        self.widgetValueHasChanged.emit(self)

    def setWidgetValue(self, value: Any, context: Any) -> None:
        self.box.setCurrentText(str(value or self.guessed))

    def widgetValue(self) -> str | None:
        return self.box.currentText().strip() or None

    def postInitialize(self, wrappers: list[Any]) -> None:
        for wrapper in wrappers:
            name = wrapper.parameterDefinition().name()
            if name == self.parameterDefinition().parentLayerParameterName():
                wrapper.widgetValueHasChanged.connect(self._follow)
                self._follow(wrapper)

    def _follow(self, wrapper: Any) -> None:
        context, value = QgsProcessingContext(), wrapper.parameterValue()
        context.setProject(QgsProject.instance())
        if isinstance(value, QgsProcessingFeatureSourceDefinition):
            value = value.source.staticValue()
        layer = QgsProcessingUtils.mapLayerFromString(value, context) if value else None
        fields = layer.fields().names() if isinstance(layer, QgsVectorLayer) else []
        chosen = self.box.currentText()
        listed = self.box.findText(chosen) >= 0
        own = chosen != self.guessed and (chosen in fields or not listed)
        self.guessed = guess(fields, self.usual)
        self.box.clear()
        self.box.addItems(["", *fields])
        self.box.setCurrentText(chosen if own else self.guessed)
