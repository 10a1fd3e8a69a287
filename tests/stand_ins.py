"""The demo's data under the names that the manual's commands use."""

import shutil

import geopandas as gpd
import osmium
import pandas as pd
from osmium.osm import mutable
from PIL import Image

import geobn

COPIES = {
    "simulated_roads.gpkg": ["roads.gpkg"],
    "simulated_cameras.csv": ["cameras.csv"],
    "simulated_sightings.csv": ["sightings.csv", "reads.csv", "may.csv", "june.csv", "reads/1.csv"],
    "simulated_known_routes.gpkg": ["tracks.gpkg"],
    "simulated_crashes.csv": ["crashes.csv", "next_year.csv"],
    "simulated_lots.gpkg": ["lots.gpkg", "planned_lots.gpkg"],
    "simulated_control_points.csv": ["points.csv"],
    "simulated_video.mp4": ["clip.mp4", "drone.mp4", "videos/a.mp4"],
    "camera.gpkg": ["drone.gpkg", "calibrations/a.gpkg"],
}


def write_stand_ins(demo, folder):
    shutil.copytree(demo, folder / "demo-output")
    for source, names in COPIES.items():
        for name in names:
            (folder / name).parent.mkdir(exist_ok=True)
            shutil.copy(demo / source, folder / name)
    roads, lots = (gpd.read_file(folder / f"{name}.gpkg", layer=name) for name in ("roads", "lots"))
    write_osm(folder / "city.osm.pbf", roads, lots)
    shutil.copy(folder / "city.osm.pbf", folder / "roads.osm.pbf")
    roads[["name", "oneway", "geometry"]].to_file(folder / "streets.shp")
    roads.iloc[[40]].interpolate(0.5, normalized=True).to_file(folder / "works.gpkg")
    crashes = pd.read_csv(folder / "crashes.csv").head(600)
    crashes.assign(SITE_LOCATION=9).to_excel(folder / "crashes.xlsx", index=False)
    write_camera_files(folder)


def write_osm(path, roads, lots):
    shapes = [
        (row.geometry, {"highway": row.highway, "oneway": row.oneway})
        for row in roads.to_crs(4326).itertuples()
    ] + [(each.exterior, {"amenity": "parking"}) for each in lots.to_crs(4326).geometry]
    places = dict.fromkeys(place for shape, _ in shapes for place in shape.coords)
    ids = {place: number for number, place in enumerate(places, 1)}
    with osmium.SimpleWriter(str(path)) as writer:
        for place, number in ids.items():
            writer.add_node(mutable.Node(id=number, location=place))
        for number, (shape, tags) in enumerate(shapes, 1):
            writer.add_way(mutable.Way(id=number, nodes=[ids[p] for p in shape.coords], tags=tags))


def write_camera_files(folder):
    view = geobn.project_camera(folder / "clip.mp4", folder / "points.csv")
    Image.fromarray(view.frame).save(folder / "frame.png")
    points = pd.read_csv(folder / "points.csv")
    placed = gpd.points_from_xy(points.lon, points.lat, crs=4326).to_crs(32632)
    columns = {"mapX": placed.x, "mapY": placed.y, "pixelX": points.pixel_x}
    older = pd.DataFrame(columns | {"pixelY": -points.pixel_y, "enable": 1})
    older.to_csv(folder / "frame.png.points", index=False)
    # One vehicle passes, and later comes back the other way.
    tracks = gpd.read_file(folder / "demo-output/track.gpkg", layer="tracks")
    there, back = (tracks.track[tracks.entry_direction == way] for way in (1, -1))
    same = pd.DataFrame({"track": [there.iloc[0], back.iloc[-1]], "vehicle_id": "van"})
    same.to_csv(folder / "same.csv", index=False)
