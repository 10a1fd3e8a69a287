"""The synthetic town's files, as a planner might bring them."""

import os
from dataclasses import astuple, dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely

from geobn.demo.crashes import simulate_crashes, simulate_lots
from geobn.demo.expressway import Expressway
from geobn.demo.town import CRS, ORIGIN, simulate_town
from geobn.demo.video import film_town
from geobn.io.geopackage import staged, write_geopackage

UNLIT_LOTS = 4
#: The expressway runs south of the town.
EXPRESSWAY_FROM = ORIGIN + np.array([1200.0, -750.0])


@dataclass(frozen=True)
class Inputs:
    roads: Path = Path("simulated_roads.gpkg")
    cameras: Path = Path("simulated_cameras.csv")
    sightings: Path = Path("simulated_sightings.csv")
    known_routes: Path = Path("simulated_known_routes.gpkg")
    lots: Path = Path("simulated_lots.gpkg")
    crashes: Path = Path("simulated_crashes.csv")
    video: Path = Path("simulated_video.mp4")
    control_points: Path = Path("simulated_control_points.csv")
    expressway: Path = Path("simulated_expressway.gpkg")
    trajectories: Path = Path("simulated_trajectories.csv")

    @classmethod
    def within(cls, folder: Path) -> "Inputs":
        return cls(*(folder / name for name in astuple(cls())))


def demo_files(folder: str | os.PathLike[str] = "demo-output") -> Inputs:
    """The paths of the simulated inputs, which are written unless the folder has them."""
    files = Inputs.within(Path(folder))
    if not all(path.exists() for path in astuple(files)):
        Path(folder).mkdir(parents=True, exist_ok=True)
        write_inputs(files, overwrite=True)
    return files


def write_inputs(targets: Inputs, overwrite: bool) -> str:
    """Returns the id of the vehicle that the cameras saw most often."""
    town = simulate_town(habit=0.2, variety=0.6, clustering=0.8)
    lots = simulate_lots(town.roads)
    with staged(astuple(targets), overwrite) as drafts:
        files = Inputs(*drafts)
        write_geopackage(files.roads, {"roads": town.roads}, {})
        town.cameras.to_csv(files.cameras, index=False)
        town.sightings.to_csv(files.sightings, index=False)
        write_geopackage(files.known_routes, {"known_routes": town.known_routes}, {})
        write_geopackage(files.lots, {"lots": lots}, {})
        unlit = lots.index.to_numpy() < UNLIT_LOTS
        simulate_crashes(lots, unlit).to_csv(files.crashes, index=False)
        film_town(files.video, files.control_points, town.roads)
        _write_expressway(files)
    return str(town.sightings.query("vehicle_id != 'NOREAD'").vehicle_id.value_counts().idxmax())


def _write_expressway(files: Inputs) -> None:
    """The drone sees the middle of the road, and not its ends."""
    road = Expressway()
    along_m = np.arange(-150, road.length_m + 151, 10.0)
    line = shapely.LineString(road.position(along_m, 0 * along_m) + EXPRESSWAY_FROM)
    columns = {"name": ["Simulated Expressway"], "highway": "trunk", "oneway": "no", "lanes": 6}
    write_geopackage(
        files.expressway, {"roads": gpd.GeoDataFrame(columns, geometry=[line], crs=CRS)}, {}
    )
    tracks = road.simulate()[0]
    x, y = (tracks[["x", "y"]].to_numpy() + EXPRESSWAY_FROM).T
    points = gpd.points_from_xy(x, y, crs=CRS).to_crs(4326)
    tracks = tracks[["vehicle_id", "time"]].assign(lon=points.x.round(8), lat=points.y.round(8))
    tracks.to_csv(files.trajectories, index=False)
