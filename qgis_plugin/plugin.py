"""What the plugin adds to QGIS."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from qgis.core import QgsApplication, QgsProcessingProvider

from .algorithm import JobAlgorithm


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "geobn"

    def name(self) -> str:
        return "geobn"

    def loadAlgorithms(self) -> None:
        for job in json.loads(Path(__file__).with_name("jobs.json").read_text(encoding="utf-8")):
            self.addAlgorithm(JobAlgorithm(job))


class Plugin:
    def __init__(self, iface: Any) -> None:
        self.iface = iface
        self.provider: Provider | None = None
        self.settings_page: Any = None

    def initProcessing(self) -> None:
        if self.provider is None:
            self.provider = Provider()
            QgsApplication.processingRegistry().addProvider(self.provider)

    def initGui(self) -> None:
        # qgis_process has no widgets.
        from .settings_page import PageFactory

        self.initProcessing()
        self.settings_page = PageFactory()
        self.iface.registerOptionsWidgetFactory(self.settings_page)

    def unload(self) -> None:
        if self.settings_page is not None:
            self.iface.unregisterOptionsWidgetFactory(self.settings_page)
        if self.provider is not None:
            QgsApplication.processingRegistry().removeProvider(self.provider)
        self.provider = self.settings_page = None
