"""The QGIS plugin. It holds no analysis: the toolkit runs in a process of its own."""

from typing import Any


def classFactory(iface: Any) -> Any:
    from .plugin import Plugin

    return Plugin(iface)
