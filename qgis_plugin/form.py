"""A job's inputs and options as Processing parameters, and back."""

from __future__ import annotations

from typing import Any

from qgis.core import (
    NULL,
    QgsProcessing,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterCrs,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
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
        double, limits = QgsProcessingParameterNumber.Type.Double, spec["limits"] or ()
        parameter = QgsProcessingParameterNumber(
            name, label, double, default, default is None, *limits
        )
        stated = [f"{each:f}".rstrip("0") for each in (default or 0, *limits)]
        decimals = max(2, *(len(each.partition(".")[2]) for each in stated))
        parameter.setMetadata({"widget_wrapper": {"decimals": decimals}})
    elif kind == "column" and spec["of"]:
        parameter = QgsProcessingParameterField(
            name, label, None, spec["of"].upper(), optional=True
        )
        picker = {"class": f"{__package__}.picker.ColumnPicker", "usual": spec["usual"]}
        parameter.setMetadata({"widget_wrapper": picker})
    elif kind == "choice":
        choices = spec["choices"]
        parameter = QgsProcessingParameterEnum(name, label, choices, False, choices.index(default))
    elif kind == "file":
        parameter = QgsProcessingParameterFile(name, label, optional=optional)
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
        unset = spec["default"] is None and parameters.get(asked[1]) in (None, "", NULL)
        return None if unset else algorithm.parameterAsDouble(*asked)
    if spec["kind"] == "choice":
        named = parameters.get(asked[1])
        by_name = isinstance(named, str) and named in spec["choices"]
        return named if by_name else spec["choices"][algorithm.parameterAsEnum(*asked)]
    if spec["kind"] == "crs":
        return crs_text(algorithm.parameterAsCrs(*asked))
    return algorithm.parameterAsString(*asked) or spec["default"]


def crs_text(crs: Any) -> str | None:
    if not crs.isValid():
        return None
    return str(crs.authid() if crs.authid().startswith("EPSG:") else crs.toWkt())


def folder_parameter(spec: dict[str, Any]) -> Any:
    """For an input that may be many files."""
    return QgsProcessingParameterFile(
        f"{spec['name'].upper()}_FOLDER",
        f"{spec['label']}: or a folder of files",
        QgsProcessingParameterFile.Behavior.Folder,
        optional=True,
    )
