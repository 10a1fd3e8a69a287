"""Simulated streets as video and as boxes, and their place on the map."""

from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geobn.demo.video import DRONE, POLE, corners_of

CRS, ORIGIN = "EPSG:32626", np.array([500_000.0, 3_300_000.0])
SMALL_DRONE, SMALL_POLE = (replace(shot, size=(640, 360)) for shot in (DRONE, POLE))


def roads(*lines):
    lines = lines or [[(-200, 0), (200, 0)]]
    shapes = [shapely.LineString(ORIGIN + np.array(line)) for line in lines]
    columns = {"segment_id": np.arange(len(lines)) + 1, "maxspeed": 50}
    return gpd.GeoDataFrame(columns, geometry=shapes, crs=CRS)


def boxes_of(street, shot):
    """What a perfect tracker would write: the box around each vehicle, within the frame."""
    vehicles = street[["x", "y", "heading", "length", "width", "height"]].to_numpy()
    pixels = shot.pixels(np.array([corners_of(each) for each in vehicles]))
    edges = np.hstack([pixels.min(axis=1), pixels.max(axis=1)]).clip(0, shot.size * 2)
    boxes = pd.DataFrame(edges, columns=["left", "top", "right", "bottom"])
    boxes = boxes.assign(frame=street.frame.to_numpy() + 1, track=street.vehicle.to_numpy())
    return boxes[(boxes.right > boxes.left + 2) & (boxes.bottom > boxes.top + 2)]


def beside_truth(result, street):
    """Each position found, with the true vehicle that was nearest at that moment."""
    found = result.trajectories
    found = pd.DataFrame(found).assign(
        east=found.geometry.x - ORIGIN[0],
        north=found.geometry.y - ORIGIN[1],
        frame=(found.time * street.attrs["fps"]).round().astype(int),
    )
    pairs = found.reset_index().merge(street, on="frame", suffixes=("", "_true"))
    pairs["miss_m"] = np.hypot(pairs.east - pairs.x, pairs.north - pairs.y)
    return pairs.loc[pairs.groupby("index").miss_m.idxmin()]
