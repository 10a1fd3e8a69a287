"""Risk on roads that were never surveyed, from their speed and density alone."""

import geopandas as gpd
import numpy as np
import pandas as pd

from geobn.errors import InputError
from geobn.io.reader import read_table
from geobn.io.table import Column
from geobn.lanes import model
from geobn.lanes.options import LaneOptions
from geobn.lanes.pieces import cut_roads
from geobn.lanes.risk import classified, with_interval
from geobn.lanes.saved import Fitted
from geobn.network import tags
from geobn.network.from_layer import layer_columns
from geobn.network.graph import RoadGraph

_SPEEDS = "mean_speed average_speed avg_speed traffic_speed speed speed_kmh speed_mph speed_mps"
_DENSITIES = "density lane_density density_per_km density_veh_km density_vpkm"


def model_roads(graph: RoadGraph, fitted: Fitted, options: LaneOptions) -> gpd.GeoDataFrame:
    """Attempts are taken to be as frequent as in the survey; the network says how they end."""
    if fitted.attempts_per_km is None or "conflict" not in fitted.modelled:
        raise InputError(
            "--model: it cannot score roads, since it was not learned from trajectories with "
            "enough conflicts. Learn one from a longer survey."
        )
    columns = [
        layer_columns(options)[0],
        Column("speed", _SPEEDS, "speed_column", options.speed_column, required=True),
        Column("density", _DENSITIES, required="density" in fitted.network.names),
    ]
    table = read_table(options.roads, "roads", columns, encoding=options.encoding, shape="Line")
    unit = tags.speed_unit(table.labels["speed"], options.speed_unit)
    given = pd.DataFrame(
        {role: table.numbers(role, decimal=True) for role in ("speed", "density")},
        table.text("id") if "id" in table else table.rows.astype(str),
    )
    for role in given:
        impossible = table.filled(role) & ~given[role].between(0, 250).to_numpy()
        table.refuse(impossible, role, f"is not a {role} from 0 to 250, for one lane.")
    given["speed"] *= tags.KMH_PER_UNIT[unit] / 3.6
    differs = given.index.duplicated() & ~given.reset_index().duplicated().to_numpy()
    table.refuse(differs, "id", "is the id of two roads with different traffic.")

    layer = cut_roads(graph, np.flatnonzero(graph.is_open), options.piece_m).layer()
    source = graph.segments.set_index("segment_id").source_id[layer.segment_id]
    traffic = given[~given.index.duplicated()].reindex(source).reset_index(drop=True)
    chances = model.predict(fitted.network, traffic)[traffic.notna().any(axis=1)].reindex(
        layer.index
    )
    risk = 1000 * fitted.attempts_per_km * chances.p_conflict.to_numpy()
    rows = classified(with_interval(risk, fitted.rate_shape or 1.0))
    rows = rows.assign(p_fail=chances.p_fail.round(4), attempts=0, vehicle_km=0.0, **traffic)
    return layer.join(rows.assign(basis=pd.Series("modelled", rows.index).where(risk >= 0)))
