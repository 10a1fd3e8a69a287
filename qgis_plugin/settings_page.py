"""The page under Settings > Options where the toolkit's Python is named."""

from typing import Any

from qgis.core import QgsApplication, QgsSettings
from qgis.gui import QgsFileWidget, QgsOptionsPageWidget, QgsOptionsWidgetFactory
from qgis.PyQt.QtWidgets import QFileDialog, QFormLayout, QLabel

from .toolkit import PYTHON_SETTING


class Page(QgsOptionsPageWidget):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        self.python = QgsFileWidget()
        # An environment's Python is a link, and only works under that name.
        self.python.setOptions(QFileDialog.Option.DontResolveSymlinks)
        self.python.setFilePath(QgsSettings().value(PYTHON_SETTING, ""))
        explanation = QLabel(
            "geobn does its work in a Python of its own, so that QGIS's packages are left alone. "
            "Name the one that the toolkit is installed in, such as .venv/bin/python or "
            ".venv\\Scripts\\python.exe in the geobn folder."
        )
        explanation.setWordWrap(True)
        form = QFormLayout(self)
        form.addRow(explanation)
        form.addRow("Python with geobn", self.python)

    def apply(self) -> None:
        QgsSettings().setValue(PYTHON_SETTING, self.python.filePath())


class PageFactory(QgsOptionsWidgetFactory):
    def __init__(self) -> None:
        super().__init__("geobn", QgsApplication.getThemeIcon("/processingAlgorithm.svg"))

    def createWidget(self, parent: Any) -> Page:
        return Page(parent)
