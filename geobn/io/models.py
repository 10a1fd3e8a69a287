"""The model that a result holds."""

import json
from collections.abc import Callable
from typing import Any, TypeVar

from geobn.errors import InputError
from geobn.io.layers import list_layers, read_layer
from geobn.io.sources import existing_file, is_path
from geobn.jobs import Source

Model = TypeVar("Model")


def read_model(source: Source, job: str, build: Callable[[dict[str, Any]], Model]) -> Model:
    """Build a model from the JSON in a GeoPackage that ``job`` wrote."""
    if not is_path(source):
        raise InputError(f"--model: give a result of `geobn {job}`, or the file that it wrote.")
    path = existing_file(source)[0]
    try:
        has_model = "model" in list_layers(path)
        stored = json.loads(read_layer(path, "model").json[0]) if has_model else {}
        if stored["job"] != job:
            raise KeyError(job)
        if stored["version"] > 1:
            raise InputError(f"{path.name}: a later geobn wrote it. Upgrade geobn to read it.")
        return build(stored)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path.name}: it is not a result of `geobn {job}`.") from error
