"""Any job in ``jobs.json`` as a Processing algorithm."""

from __future__ import annotations

import html
import json
import tempfile
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingException,
    QgsProcessingOutputHtml,
    QgsProcessingOutputString,
    QgsProcessingOutputVectorLayer,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterString,
)

from . import form, inputs, installer, loading, results, toolkit


class JobAlgorithm(QgsProcessingAlgorithm):
    def __init__(self, job: dict[str, Any]) -> None:
        super().__init__()
        self.job = job
        self.specs = job["inputs"] + job["options"]

    def createInstance(self) -> JobAlgorithm:
        return JobAlgorithm(self.job)

    def name(self) -> str:
        return str(self.job["name"])

    def displayName(self) -> str:
        return str(self.job["title"])

    def icon(self) -> Any:
        return self.provider().icon()

    def shortHelpString(self) -> str:
        labelled = [(each["label"], each["help"]) for each in self.job["inputs"]]
        lines = [
            f"<b>{label}</b>: {html.escape(text)}"
            for label, text in [("Example", self.job["example"]), *labelled]
            if text
        ]
        return "\n".join([html.escape(self.job["help"]), *lines])

    def initAlgorithm(self, configuration: Any = None) -> None:
        for spec in self.specs:
            is_input, folder = spec in self.job["inputs"], spec["folder"]
            place = is_input and spec["kind"] == "roads"
            optional = not is_input or spec["optional"] or place or folder
            self.addParameter(form.parameter_for(spec, optional=optional))
            if place:
                label = "Or download the roads of a place, or of a box (west,south,east,north)"
                self.addParameter(QgsProcessingParameterString("PLACE", label, optional=True))
            if folder:
                self.addParameter(form.folder_parameter(spec))
        self.addParameter(QgsProcessingParameterBoolean("LOAD", "Add the result to the map", True))
        self.addParameter(
            QgsProcessingParameterBoolean("OVERWRITE", "Replace an earlier result", False)
        )
        self.addParameter(
            QgsProcessingParameterFileDestination("OUTPUT", "Result", "GeoPackage (*.gpkg)")
        )
        self.addOutput(QgsProcessingOutputHtml("REPORT", "Report"))
        self.addOutput(QgsProcessingOutputString("SUMMARY", "Summary as JSON"))
        for name, title in self.job["layers"].items():
            self.addOutput(QgsProcessingOutputVectorLayer(_output_name(name), title))

    def checkParameterValues(self, parameters: dict[str, Any], context: Any) -> tuple[bool, str]:
        choices = {spec["name"].upper(): spec["choices"] for spec in self.specs}
        for definition in self.parameterDefinitions():
            value = parameters.get(definition.name())
            ours = inputs.names_a_file(value) or (
                isinstance(value, str) and value in choices.get(definition.name(), ())
            )
            defaulted = value is None and definition.defaultValue() is not None
            if not (ours or defaulted or definition.checkValueIsAcceptable(value, context)):
                return False, f"{definition.description()}: this is missing or cannot be used."
        return True, ""

    def prepareAlgorithm(self, parameters: dict[str, Any], context: Any, feedback: Any) -> bool:
        self.values: dict[str, Any] = {}
        self.layers: dict[str, inputs.Input] = {}
        for spec in self.specs:
            name = spec["name"]
            if spec["kind"] not in form.LAYER_KINDS:
                self.values[name] = form.value_of(spec, self, parameters, context)
            elif given := inputs.find_input(self, parameters, name.upper(), context):
                self.layers[name] = given
            if spec["folder"]:
                self._choose_folder(spec, parameters, context)
        self.open_files = results.open_files(context.project())
        return True

    def _choose_folder(
        self, spec: dict[str, Any], parameters: dict[str, Any], context: Any
    ) -> None:
        name = spec["name"]
        folder = self.parameterAsFile(parameters, f"{name.upper()}_FOLDER", context)
        if folder:
            # The form fills in any layer that the project has, so the folder must win.
            self.layers.pop(name, None)
            self.values[name] = folder

    def _choose_roads(self, place: str) -> None:
        if bool(place) == ("roads" in self.layers):
            raise QgsProcessingException("Give either a layer of roads or a place, but not both.")
        if place:
            named = any(map(str.isalpha, place)) and not place.startswith(("place:", "bbox:"))
            self.values["roads"] = f"place:{place}" if named else place

    def processAlgorithm(
        self, parameters: dict[str, Any], context: Any, feedback: Any
    ) -> dict[str, Any]:
        for spec in self.job["inputs"]:
            chosen = self.values.get(spec["name"]) or spec["name"] in self.layers
            if spec["folder"] and not (chosen or spec["optional"]):
                raise QgsProcessingException(f"{spec['label']}: choose a file or a folder.")
        if self.parameterDefinition("PLACE"):
            self._choose_roads(self.parameterAsString(parameters, "PLACE", context).strip())
        output = Path(self.parameterAsFileOutput(parameters, "OUTPUT", context)).absolute()
        # The toolkit sees only copies of some inputs, so cannot protect their files itself.
        paths = [given.path for given in self.layers.values() if given.path]
        if output.exists() and any(map(output.samefile, paths)):
            raise QgsProcessingException(f"{output}: it is one of the inputs. Choose another name.")
        if (free := results.beside_open_files(output, self.open_files)) != output:
            feedback.pushWarning(f"{output.name} is open, so it is kept. Writing {free.name}.")
            output = free
        # The copies can hold plates, so they go as soon as the job ends.
        with tempfile.TemporaryDirectory(prefix="geobn-") as scratch:
            files = {
                role: inputs.as_file(given, role, Path(scratch), context, feedback)
                for role, given in self.layers.items()
            }
            request = {
                "job": self.job["name"],
                "values": self.values | files,
                "output": str(output),
                "overwrite": self.parameterAsBoolean(parameters, "OVERWRITE", context),
            }
            result = toolkit.run(request, Path(scratch), feedback)
        if result is None:
            return {}
        for line in result["headline"]:
            feedback.pushInfo(line)
        for notice in result["notices"]:
            feedback.pushWarning(notice)
        if self.parameterAsBoolean(parameters, "LOAD", context):
            loading.load_on_completion(self.job, str(output), result["layers"], context)
        written = [name for name in self.job["layers"] if name in result["layers"]]
        return {
            "OUTPUT": str(output),
            "REPORT": str(output.with_suffix(".html")),
            "SUMMARY": json.dumps(result["summary"]),
            **{_output_name(name): f"{output}{inputs.LAYER_MARK}{name}" for name in written},
        }


class SetUpAlgorithm(QgsProcessingAlgorithm):
    """For qgis_process, which has no panel to press Set up in."""

    def createInstance(self) -> SetUpAlgorithm:
        return SetUpAlgorithm()

    def name(self) -> str:
        return "setup"

    def displayName(self) -> str:
        return "Set up geobn"

    def shortHelpString(self) -> str:
        return (
            f"{installer.WHAT_IT_DOES}\n<b>Example</b>: Leave the folder empty and press Run. On a "
            "computer with no connection, choose a folder of wheels that was downloaded elsewhere."
        )

    def initAlgorithm(self, configuration: Any = None) -> None:
        folder = QgsProcessingParameterFile.Behavior.Folder
        self.addParameter(
            QgsProcessingParameterFile("WHEELS", "Folder of wheels", folder, optional=True)
        )

    def processAlgorithm(
        self, parameters: dict[str, Any], context: Any, feedback: Any
    ) -> dict[str, Any]:
        installer.install(feedback, self.parameterAsFile(parameters, "WHEELS", context))
        return {}


def _output_name(layer: str) -> str:
    """Apart from the input of the same name."""
    return f"{layer.upper()}_LAYER"
