"""What the plugin adds to QGIS."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import QgsApplication, QgsProcessingProvider
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QIcon

from . import child
from .algorithm import JobAlgorithm, SetUpAlgorithm
from .results import JOBS


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "geobn"

    def name(self) -> str:
        return "geobn"

    def icon(self) -> Any:
        return QIcon(self.svgIconPath())

    def svgIconPath(self) -> str:
        return str(Path(__file__).with_name("icon.svg"))

    def loadAlgorithms(self) -> None:
        for job in JOBS.values():
            self.addAlgorithm(JobAlgorithm(job))
        self.addAlgorithm(SetUpAlgorithm())


class Plugin:
    def __init__(self, iface: Any) -> None:
        self.iface = iface
        self.provider: Any = None
        self.settings_page: Any = None
        self.dock: Any = None

    def initProcessing(self) -> None:
        if self.provider is None:
            self.provider = Provider()
            QgsApplication.processingRegistry().addProvider(self.provider)

    def initGui(self) -> None:
        # qgis_process has no widgets.
        from .dock.window import Dock
        from .settings_page import PageFactory

        self.initProcessing()
        self.dock = Dock(self.iface)
        self.iface.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self.dock)
        action = self.dock.toggleViewAction()
        action.setIcon(self.provider.icon())
        self.iface.addToolBarIcon(action)
        self.iface.pluginMenu().addAction(action)
        self.settings_page = PageFactory(self.provider.icon(), self.dock.refresh)
        self.iface.registerOptionsWidgetFactory(self.settings_page)

    def unload(self) -> None:
        child.cancel_all()
        if self.dock is not None:
            self.iface.unregisterOptionsWidgetFactory(self.settings_page)
            self.iface.removeToolBarIcon(self.dock.toggleViewAction())
            self.iface.pluginMenu().removeAction(self.dock.toggleViewAction())
            self.dock.shut_down()
            self.iface.removeDockWidget(self.dock)
            self.dock.deleteLater()
        if self.provider is not None:
            QgsApplication.processingRegistry().removeProvider(self.provider)
        self.provider = self.settings_page = self.dock = None
