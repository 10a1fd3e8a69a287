"""Small traffic for the lane tests: straight along x, in lanes 3.5 m wide."""

import geopandas as gpd
import numpy as np
import pandas as pd

CRS, ORIGIN = "EPSG:32632", np.array([600_000.0, 5_400_000.0])


def swerve(start_s, seconds, metres, *, back=False):
    turn = 2 * np.pi if back else np.pi
    return lambda t: metres * (1 - np.cos(turn * ((t - start_s) / seconds).clip(0, 1))) / 2


def car(name, x, speed, y, *, start_s=0.0, seconds=20.0, length=4.6, surge=None):
    t = np.arange(round(10 * seconds) + 1) / 10
    columns = {"x": x + speed * t + (surge(t) if surge else 0), "y": y(t) if callable(y) else y}
    return pd.DataFrame({"vehicle_id": name, "time": start_s + t, **columns, "length": length})


def background(each=10):
    """Later traffic that marks out two lanes."""
    return pd.concat(
        car(f"{lane}-{i}", -120, 20, 3.5 * lane, start_s=100.0 + 6 * i, seconds=33)
        for lane in (0, 1)
        for i in range(each)
    )


def mapped(tracks):
    points = gpd.points_from_xy(tracks.x + ORIGIN[0], tracks.y + ORIGIN[1], crs=CRS)
    return gpd.GeoDataFrame(tracks.drop(columns=["x", "y"]), geometry=points)


def agreement(found, truth, outcome):
    """Precision and recall, by vehicle and side within 3 s, each attempt matched once."""
    found, truth = (each[each.outcome == outcome].reset_index() for each in (found, truth))
    pairs = found.merge(truth, on=["vehicle_id", "side"]).query("abs(time_x - time_y) <= 3")
    matched = len(pairs.drop_duplicates("index_x").drop_duplicates("index_y"))
    return matched / len(found), matched / len(truth)
