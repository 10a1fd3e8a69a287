"""Handing QGIS's layers to the toolkit as files."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsFeature,
    QgsFeatureRequest,
    QgsField,
    QgsFields,
    QgsProcessingException,
    QgsProcessingFeatureSource,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingUtils,
    QgsProperty,
    QgsProviderRegistry,
    QgsVectorFileWriter,
    QgsVectorLayer,
    QgsWkbTypes,
)
from qgis.PyQt.QtCore import QDate, QDateTime, Qt, QTime

LAYER_MARK = "|layername="


@dataclass
class Input:
    """A file that the toolkit can read as it is, or else features to copy into one."""

    #: The file behind it, with its layer's name.
    file: str | None
    features: Any = None

    @property
    def path(self) -> str | None:
        return self.file and self.file.partition(LAYER_MARK)[0]


def names_a_file(value: Any) -> bool:
    """Such a value skips QGIS, which cannot read every file that the toolkit can."""
    if not isinstance(value, str) or "|subset=" in value:
        return False
    return os.path.exists(value.partition(LAYER_MARK)[0])  # noqa: PTH110 (never raises)


def find_input(algorithm: Any, parameters: dict[str, Any], name: str, context: Any) -> Input | None:
    """Call this on the main thread, where the project's layers live."""
    value, whole = parameters.get(name), True
    if isinstance(value, QgsProcessingFeatureSourceDefinition):
        limited = value.featureLimit >= 0 or getattr(value, "filterExpression", "")
        value, whole = value.source, not (value.selectedFeaturesOnly or limited)
    if isinstance(value, QgsProperty):
        value = value.valueAsString(context.expressionContext())[0]
    if not value and not isinstance(value, QgsVectorLayer):
        return None
    if whole and names_a_file(value) and not _open_in_project(value, context):
        return Input(value)
    layer = (
        QgsProcessingUtils.mapLayerFromString(value, context) if isinstance(value, str) else value
    )
    if not isinstance(layer, QgsVectorLayer):
        raise QgsProcessingException(f"{name}: there is no file or vector layer {value}.")
    file = _file_behind(layer)
    if file and whole and _is_as_saved(layer):
        return Input(file)
    return Input(file, algorithm.parameterAsSource(parameters, name, context))


def _open_in_project(source: str, context: Any) -> bool:
    layers = context.project().mapLayers().values() if context.project() else ()
    return any(layer.source() == source for layer in layers)


def _file_behind(layer: Any) -> str | None:
    if layer.providerType() not in ("ogr", "delimitedtext"):
        return None
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    if not names_a_file(parts.get("path")):
        return None
    return str(parts["path"] + (LAYER_MARK + parts["layerName"] if parts.get("layerName") else ""))


def _is_as_saved(layer: Any) -> bool:
    """Whether the layer shows just what its file holds."""
    provider = layer.dataProvider()
    if layer.providerType() == "delimitedtext" and layer.isSpatial():
        return False
    return not (
        layer.subsetString()
        or layer.isModified()
        or layer.crs() != provider.crs()
        or layer.fields().names() != provider.fields().names()
        or any(mark in layer.source() for mark in ("|layerid=", "|geometrytype=", "|option:"))
    )


def as_file(given: Input, role: str, folder: Path, context: Any, feedback: Any) -> str:
    if given.features is None:
        return str(given.file)
    path = folder / f"{role}.gpkg"
    # A line that crosses itself is still a road, and the toolkit counts what it cannot use.
    skip_checks = QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks
    features = given.features.getFeatures(QgsFeatureRequest(), skip_checks)
    _copy(given.features, features, path, role, context, feedback)
    # Part of a network keeps the turn bans that were saved beside it.
    if given.file and given.file.endswith(LAYER_MARK + "segments"):
        bans = QgsVectorLayer(f"{given.path}{LAYER_MARK}banned_turns", "", "ogr")
        if bans.isValid():
            _copy(bans, bans.getFeatures(), path, "banned_turns", context, feedback)
    return f"{path}{LAYER_MARK}{role}"


def _copy(source: Any, features: Any, path: Path, name: str, context: Any, feedback: Any) -> None:
    # Times go as text, which the writer cannot shift into another zone.
    text = QgsVectorLayer("None?field=text:string(0)", "", "memory").fields()[0]
    fields, timed = QgsFields(), []
    for position, field in enumerate(source.fields()):
        if field.isDateOrTime():
            timed.append(position)
        copied = QgsField(text if field.isDateOrTime() else field)
        copied.setName(field.name())
        fields.append(copied)
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName, options.layerName = "GPKG", name
    options.layerOptions = ["FID=geobn_row", "SPATIAL_INDEX=NO"]
    if path.exists():
        options.actionOnExistingFile = (
            QgsVectorFileWriter.ActionOnExistingFile.CreateOrOverwriteLayer
        )
    kind = QgsWkbTypes.linearType(source.wkbType())
    writer = QgsVectorFileWriter.create(
        str(path), fields, kind, source.sourceCrs(), context.transformContext(), options
    )
    for feature in features:
        if feedback.isCanceled():
            break
        row, values = QgsFeature(feature), feature.attributes()
        for position in timed:
            if isinstance(values[position], (QDateTime, QTime)):
                values[position] = values[position].toString(Qt.DateFormat.ISODateWithMs)
            elif isinstance(values[position], QDate):
                values[position] = values[position].toString(Qt.DateFormat.ISODate)
        row.setAttributes(values)
        if not writer.addFeature(row):
            raise QgsProcessingException(f"{name} could not be copied: {writer.errorMessage()}")
    del writer
