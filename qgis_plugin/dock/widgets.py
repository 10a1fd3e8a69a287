"""Small controls that several panels use."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import QgsProject
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import (
    QFileDialog,
    QHBoxLayout,
    QHeaderView,
    QLabel,
    QTreeWidget,
    QTreeWidgetItem,
)

from .. import results


def text_label(text: str = "", *, bold: bool = False) -> Any:
    """Plain, so that a name from the user's data is never taken for HTML."""
    label = QLabel(text, wordWrap=True, textFormat=Qt.TextFormat.PlainText)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.setStyleSheet("font-weight: bold" if bold else "")
    # A long path must not widen the dock.
    label.setMinimumWidth(1)
    return label


def row(*widgets: Any) -> Any:
    layout = QHBoxLayout()
    for widget in widgets:
        layout.addWidget(widget)
    return layout


class Table(QTreeWidget):
    def __init__(self) -> None:
        super().__init__(rootIsDecorated=False, alternatingRowColors=True, uniformRowHeights=True)
        self.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.fill([""], [])

    def fill(self, columns: list[str], rows: list[list[str]]) -> None:
        self.clear()
        self.setColumnCount(len(columns))
        self.setHeaderLabels(columns)
        self.addTopLevelItems([QTreeWidgetItem(cells) for cells in rows])

    def current_row(self) -> int:
        return int(self.currentIndex().row())


def choose_output(parent: Any, title: str, suggestion: Path) -> Path | None:
    """A GeoPackage to write, which the user has agreed to replace if it exists."""
    dialog = QFileDialog(parent, title, str(suggestion), "GeoPackage (*.gpkg)")
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix("gpkg")
    if not dialog.exec():
        return None
    path = Path(dialog.selectedFiles()[0])
    path = path if path.suffix.lower() == ".gpkg" else path.with_name(f"{path.name}.gpkg")
    return results.beside_open_files(path, results.open_files(QgsProject.instance()))
