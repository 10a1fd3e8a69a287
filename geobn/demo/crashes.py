"""Simulated parking lots and crashes."""

import geopandas as gpd
import numpy as np
import pandas as pd

from geobn.arrays import BoolArray

TYPES = ["Parked vehicle", "Backed into", "Angle", "Fixed object", "Pedestrian"]
BANDS = np.array(["$500 or less", "$501 - $1,500", "Over $1,500"])


def simulate_lots(roads: gpd.GeoDataFrame, count: int = 40, seed: int = 1) -> gpd.GeoDataFrame:
    random = np.random.default_rng(seed)
    corners = roads.geometry.interpolate(0).drop_duplicates().sample(count, random_state=random)
    half_side = random.uniform(18, 55, count)
    lots = corners.translate(85, 85).buffer(half_side, cap_style="square").to_numpy()
    names = {"site_id": [f"L{i + 1}" for i in range(count)], "name": "Simulated lot"}
    return gpd.GeoDataFrame(names, geometry=lots, crs=roads.crs)


def simulate_crashes(
    lots: gpd.GeoDataFrame, unlit: BoolArray, count: int = 2000, seed: int = 1
) -> pd.DataFrame:
    """Two years of crashes. Unlit lots have more of theirs in the dark, where cars hit objects."""
    random = np.random.default_rng(seed)
    flat = lots.geometry.to_crs(lots.estimate_utm_crs())
    risk = np.sqrt(flat.area.to_numpy()) * random.lognormal(0, 0.5, len(lots))
    lot = random.choice(len(lots), count, p=risk / risk.sum())
    dark = random.random(count) < np.where(unlit[lot], 0.7, 0.18)
    hour = np.where(dark, random.uniform(19, 30, count) % 24, random.uniform(6, 19, count))
    kind = np.where(
        dark & (random.random(count) < 0.25),
        3,
        random.choice(5, count, p=[0.45, 0.27, 0.17, 0.07, 0.04]),
    )
    severity = random.normal(np.array([0, -0.3, 0.7, 0.8, -1.5])[kind], 1)
    places = flat.representative_point().iloc[lot]
    places = places.transform(lambda xy: xy + random.normal(0, 2, xy.shape)).to_crs(4326)
    minutes = 1440 * random.integers(730, size=count) + (60 * hour).astype(int)
    return pd.DataFrame(
        {
            "case_number": [f"CASE{i:06}" for i in range(count)],
            "crash_date": pd.Timestamp("2029-01-01") + pd.to_timedelta(minutes, "min"),
            "location_type": "Parking lot",
            "lighting": np.where(dark, "Dark", "Daylight"),
            "weather": random.choice(["Clear", "Rain", "Unknown"], count, p=[0.8, 0.14, 0.06]),
            "crash_type": np.array(TYPES)[kind],
            "damage": BANDS[np.searchsorted([-0.8, 0.2], severity)],
            "injuries": (random.random(count) < np.where(kind == 4, 0.75, 0.02)).astype(int),
            "longitude": places.x.round(6).to_numpy(),
            "latitude": places.y.round(6).to_numpy(),
        }
    )
