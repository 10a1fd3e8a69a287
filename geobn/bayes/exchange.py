"""Networks as JSON, as pgmpy models, and through pgmpy as BIF, XMLBIF and XDSL."""

import json
import os
import re
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from geobn.bayes.network import BayesianNetwork
from geobn.bayes.variables import Variable
from geobn.errors import GeobnError, InputError, OutputError
from geobn.io.geopackage import check_destination, staged
from geobn.io.sources import existing_file

FORMAT, VERSION = "geobn-network", 1
MAX_BYTES = 200_000_000
_PGMPY_FORMATS = {".bif": "BIF", ".xmlbif": "XMLBIF", ".xml": "XMLBIF", ".xdsl": "XDSL"}
_ESCAPE = re.compile("X([0-9a-f]{2,6})X")
# pgmpy's BIF reader finds these even inside a name.
_KEYWORDS = "network|variable|probability|property|table|default|type|discrete"


def to_dict(network: BayesianNetwork) -> dict[str, Any]:
    variables = [
        asdict(own)
        | {"parents": [network.names[each] for each in parents], "table": table.tolist()}
        for own, parents, table in zip(
            network.variables, network.parents, network.tables, strict=True
        )
    ]
    left_out = dict(network.left_out)
    return {"format": FORMAT, "version": VERSION, "variables": variables, "left_out": left_out}


def from_dict(stored: dict[str, Any]) -> BayesianNetwork:
    if stored["format"] != FORMAT:
        raise InputError("it is not a geobn network.")
    if stored["version"] > VERSION:
        raise InputError("a later geobn wrote it. Upgrade geobn to read it.")
    entries = stored["variables"]
    names = [entry["name"] for entry in entries]
    variables = [
        Variable(e["name"], tuple(e["states"]), e["cuts"] and tuple(e["cuts"]), dict(e["merged"]))
        for e in entries
    ]
    return BayesianNetwork(
        tuple(variables),
        tuple(tuple(map(names.index, entry["parents"])) for entry in entries),
        tuple(np.array(entry["table"], float) for entry in entries),
        stored["left_out"],
    )


def to_pgmpy(network: BayesianNetwork, rename: Callable[[Any], Any] = lambda name: name) -> Any:
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.models import DiscreteBayesianNetwork

    model, names = DiscreteBayesianNetwork(), list(map(rename, network.names))
    model.add_nodes_from(names)
    model.add_edges_from((rename(parent), rename(child)) for parent, child in network.edges)
    for child, (parents, table) in enumerate(zip(network.parents, network.tables, strict=True)):
        states = {
            names[i]: list(map(rename, network.variables[i].states)) for i in (child, *parents)
        }
        columns = table.reshape(-1, network.sizes[child]).T
        evidence = [names[each] for each in parents], list(table.shape[:-1])
        model.add_cpds(TabularCPD(names[child], len(columns), columns, *evidence, states))
    return model


def from_pgmpy(model: Any, rename: Callable[[Any], Any] = lambda name: name) -> BayesianNetwork:
    """A pgmpy ``DiscreteBayesianNetwork`` with its tables, for use here."""
    nodes = sorted(model.nodes, key=lambda node: str(rename(node)))
    cpds = {cpd.variable: cpd for cpd in model.cpds}
    if lacking := [node for node in nodes if node not in cpds]:
        raise InputError(f'"{lacking[0]}" has no table. Fit the model first.')
    states = {node: list(cpds[node].state_names[node]) for node in nodes}
    variables, parents, tables = [], [], []
    for node in nodes:
        cpd = cpds[node]
        own = [rename(getattr(state, "item", lambda s=state: s)()) for state in states[node]]
        variables.append(Variable(str(rename(node)), tuple(own)))
        parents.append(tuple(map(nodes.index, cpd.variables[1:])))
        # A table may list a parent's states in another order than the parent does.
        order = [[cpd.state_names[v].index(s) for s in states[v]] for v in cpd.variables]
        table = np.moveaxis(np.asarray(cpd.values, float)[np.ix_(*order)], 0, -1)
        tables.append(np.ascontiguousarray(table))
    return BayesianNetwork(tuple(variables), tuple(parents), tuple(tables))


def _escaped(name: Any) -> str:
    """A name that all three formats accept: "a, b" becomes "aX2cXX20Xb"."""
    unsafe = f"[^A-Za-z0-9_]|^[^A-Za-z]|X(?=[0-9a-f])|(?={_KEYWORDS})."
    return re.sub(unsafe, lambda match: f"X{ord(match[0]):02x}X", str(name), flags=re.DOTALL)


def _unescaped(name: Any) -> str:
    return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), str(name))


def save(network: BayesianNetwork, path: Path, overwrite: bool) -> Path:
    suffix = path.suffix.lower()
    if suffix != ".json" and suffix not in _PGMPY_FORMATS:
        raise OutputError(f"{path}: end the name in .json, .bif, .xmlbif or .xdsl.")
    check_destination([path], [], overwrite)
    with staged([path], overwrite) as (draft,):
        if suffix == ".json":
            draft.write_text(json.dumps(to_dict(network)), encoding="utf-8")
        else:
            from pgmpy import readwrite

            writer = getattr(readwrite, f"{_PGMPY_FORMATS[suffix]}Writer")
            writer(to_pgmpy(network, _escaped)).write(str(draft))
    return path


def load(path: str | os.PathLike[str]) -> BayesianNetwork:
    """Read a network from .json, .bif, .xmlbif or .xdsl."""
    file = existing_file(path)[0]
    suffix = file.suffix.lower()
    if suffix != ".json" and suffix not in _PGMPY_FORMATS:
        raise InputError(f"{file.name}: a network's name ends in .json, .bif, .xmlbif or .xdsl.")
    if file.stat().st_size > MAX_BYTES:
        raise InputError(f"{file.name}: it is over {MAX_BYTES // 10**6} MB, too large a network.")
    try:
        if suffix == ".json":
            return from_dict(json.loads(file.read_bytes()))
        from pgmpy import readwrite

        model = getattr(readwrite, f"{_PGMPY_FORMATS[suffix]}Reader")(str(file)).get_model()
        if not model.nodes:
            raise InputError("it holds no network.")
        return from_pgmpy(model, _unescaped)
    except GeobnError as error:
        raise InputError(f"{file.name}: {error}") from error
    # pgmpy's readers fail on a damaged file with whatever error they happen to meet.
    except Exception as error:
        raise InputError(f"{file.name}: it is damaged, cut off or not a network.") from error
