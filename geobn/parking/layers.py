"""A diagnosis as the layers that a planner opens."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geobn.bayes import BayesianNetwork
from geobn.io.table import Table, rejected_rows
from geobn.parking import findings, matching
from geobn.parking.records import Records

# Fewer crashes than this on one street would point at a person's crash.
LEAST_ON_STREET = 3


def street_names(records: Records, placed: matching.Sites) -> pd.Series:
    """Hot spots are named after the street that most of their crashes were reported on."""
    streets = pd.DataFrame({"site": placed.site, "street": records.extras.street}).query(
        "site >= 0"
    )
    counts = streets.groupby(["site", "street"]).size().sort_values(ascending=False, kind="stable")
    usual = (
        counts[counts >= LEAST_ON_STREET].reset_index().drop_duplicates("site").set_index("site")
    )
    return ("near " + usual.street.astype("str")).reindex(placed.layer.index, fill_value="")


def site_layers(
    ranked: gpd.GeoDataFrame, found: pd.DataFrame, tables: list[Table], *, has_dollars: bool
) -> dict[str, pd.DataFrame]:
    listed, measures = findings.as_layers(found, ranked)
    ranked["factors"] = (
        ranked.site_id.map(listed.groupby("site_id").factor.agg("; ".join)).astype("str").fillna("")
    )
    if not has_dollars:
        ranked["expected_damage"] = np.nan
    ranked = ranked[[*ranked.columns.drop("geometry"), "geometry"]].sort_values(
        "rank", ignore_index=True
    )
    # One type, or QGIS opens the layer as two.
    parts, owner = shapely.get_parts(ranked.geometry.to_numpy(), return_index=True)
    if len(parts):
        ranked["geometry"] = gpd.GeoSeries(
            shapely.multipolygons(parts, indices=owner), crs=ranked.crs
        )
    ranked.attrs["geometry_type"] = "MultiPolygon"
    return {
        "sites": ranked,
        "findings": listed,
        "countermeasures": measures,
        "rejected": rejected_rows(tables),
    }


def crash_layers(
    records: Records,
    placed: matching.Sites,
    dropped: dict[str, str],
    network: BayesianNetwork | None,
) -> dict[str, pd.DataFrame]:
    """Crashes carry their modelled columns only: no id, date or free text."""
    modelled = records.frame.drop(columns=list(dropped))
    crashes = gpd.GeoDataFrame(
        modelled.astype(dict.fromkeys(modelled.select_dtypes("category"), "str")).assign(
            injured=records.extras.injured,
            site_id=placed.layer.site_id.array.take(placed.site, allow_fill=True),
            match=placed.match.astype("str"),
            distance_m=placed.distance_m.round(1),
            stacked=placed.stack >= matching.STACK,
        ),
        geometry=records.points.to_crs(placed.layer.crs),
    ).reset_index(drop=True)
    suspects = crashes[["match", "geometry"]].assign(crashes=placed.stack)[
        crashes.match == "to_check"
    ]
    suspects = suspects[~suspects.geometry.to_wkb().duplicated()].reset_index(drop=True)
    suspects.attrs["geometry_type"] = "Point"
    variables = pd.DataFrame(records.taken, columns=["role", "input", "column"])
    in_network = dict.fromkeys(
        records.frame, "not in the network: says too little"
    ) | dict.fromkeys(network.names if network else (), "in the network")
    variables["stage"] = variables.role.map(records.stages).fillna("")
    variables["use"] = variables.role.map(in_network | dropped).fillna("not modelled")
    return {"crashes": crashes, "to_check": suspects, "variables": variables}
