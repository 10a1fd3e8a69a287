"""The page under Settings > Options, for those who cannot or would rather not download."""

from collections.abc import Callable
from typing import Any

from qgis.core import QgsSettings
from qgis.gui import QgsFileWidget, QgsOptionsPageWidget, QgsOptionsWidgetFactory
from qgis.PyQt.QtWidgets import QFileDialog, QFormLayout, QLabel

from .environment import PINS, PYTHON_SETTING, WHEELS_SETTING

_CHOICES = {
    PYTHON_SETTING: (
        "Python",
        "A Python from 3.11 on that has geobn's libraries is used as it is. If it lacks them, Set "
        "up makes the private environment from it, and leaves it unchanged.",
    ),
    WHEELS_SETTING: (
        "Folder of wheels",
        "Set up takes everything from this folder, and uses no connection. It needs a wheel for "
        f"each entry in {PINS}.",
    ),
}


class Page(QgsOptionsPageWidget):
    def __init__(self, parent: Any, on_change: Callable[[], None]) -> None:
        super().__init__(parent)
        self.on_change = on_change
        self.fields = {setting: QgsFileWidget() for setting in _CHOICES}
        # An environment's Python is a link, and only works under that name.
        self.fields[PYTHON_SETTING].setOptions(QFileDialog.Option.DontResolveSymlinks)
        self.fields[WHEELS_SETTING].setStorageMode(QgsFileWidget.StorageMode.GetDirectory)
        form = QFormLayout(self)
        form.addRow(QLabel("Most people leave both empty, and press Set up in the geobn panel."))
        for setting, (label, explanation) in _CHOICES.items():
            self.fields[setting].setFilePath(QgsSettings().value(setting, ""))
            form.addRow(label, self.fields[setting])
            form.addRow("", QLabel(explanation, wordWrap=True))

    def apply(self) -> None:
        for setting, field in self.fields.items():
            QgsSettings().setValue(setting, field.filePath())
        self.on_change()


class PageFactory(QgsOptionsWidgetFactory):
    def __init__(self, icon: Any, on_change: Callable[[], None]) -> None:
        super().__init__("geobn", icon)
        self.on_change = on_change

    def createWidget(self, parent: Any) -> Page:
        return Page(parent, self.on_change)
