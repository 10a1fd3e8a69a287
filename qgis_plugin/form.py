"""A job's inputs and options as Processing parameters, and back."""

from __future__ import annotations

from typing import Any

from qgis.core import (
    QgsProcessing,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterCrs,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterFile,
    QgsProcessingParameterNumber,
    QgsProcessingParameterString,
)

LAYER_KINDS = ("roads", "table")


def parameter_for(spec: dict[str, Any], *, optional: bool) -> Any:
    name, label, kind, default = spec["name"].upper(), spec["label"], spec["kind"], spec["default"]
    if kind in LAYER_KINDS:
        types = QgsProcessing.SourceType
        accepted = types.TypeVectorLine if kind == "roads" else types.TypeVector
        parameter = QgsProcessingParameterFeatureSource(name, label, [accepted], optional=optional)
    elif kind == "flag":
        parameter = QgsProcessingParameterBoolean(name, label, default)
    elif kind == "number":
        double = QgsProcessingParameterNumber.Type.Double
        parameter = QgsProcessingParameterNumber(
            name, label, double, default, False, *spec["limits"]
        )
        parameter.setMetadata({"widget_wrapper": {"decimals": 1}})
    elif kind == "choice":
        choices = spec["choices"]
        parameter = QgsProcessingParameterEnum(name, label, choices, False, choices.index(default))
    elif kind == "file":
        parameter = QgsProcessingParameterFile(name, label, optional=True)
    elif kind == "crs":
        parameter = QgsProcessingParameterCrs(name, label, optional=True)
    else:
        parameter = QgsProcessingParameterString(name, label, default, optional=True)
    parameter.setHelp(spec["help"])
    if spec["advanced"]:
        parameter.setFlags(parameter.flags() | QgsProcessingParameterDefinition.Flag.FlagAdvanced)
    return parameter


def value_of(spec: dict[str, Any], algorithm: Any, parameters: dict[str, Any], context: Any) -> Any:
    asked = parameters, spec["name"].upper(), context
    if spec["kind"] == "flag":
        return algorithm.parameterAsBoolean(*asked)
    if spec["kind"] == "number":
        return algorithm.parameterAsDouble(*asked)
    if spec["kind"] == "choice":
        named = parameters.get(asked[1])
        by_name = isinstance(named, str) and named in spec["choices"]
        return named if by_name else spec["choices"][algorithm.parameterAsEnum(*asked)]
    if spec["kind"] == "crs":
        crs = algorithm.parameterAsCrs(*asked)
        if not crs.isValid():
            return None
        return crs.authid() if crs.authid().startswith("EPSG:") else crs.toWkt()
    return algorithm.parameterAsString(*asked) or spec["default"]
