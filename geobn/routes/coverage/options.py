"""The definition of ``geobn coverage``."""

from dataclasses import dataclass

from geobn.errors import InputError
from geobn.jobs import Job, Source, option
from geobn.network.options import ROADS
from geobn.routes.options import CAMERAS, SIGHTINGS_HELP, SurveyOptions


@dataclass(frozen=True, kw_only=True)
class CoverageOptions(SurveyOptions):
    sightings: Source = option(
        "table",
        None,
        "Sightings",
        f"{SIGHTINGS_HELP} Without it, trips are simulated.",
        folder=True,
    )
    add: float = option(
        "number",
        0,
        "Cameras to propose",
        "Propose this many further cameras, each where it removes the most doubt.",
        limits=(0, 1000),
    )
    footprints: Source = option(
        "table",
        None,
        "Camera footprints",
        "Polygons of what cameras see. By default, the cameras' own polygons or a footprint layer "
        "in their GeoPackage.",
    )
    zone_m: float = option(
        "number",
        800.0,
        "Width of a blind zone (m)",
        "Unwatched roads that hang together are divided into zones about this wide.",
        limits=(50, 100_000),
        advanced=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.add % 1:
            raise InputError("--add must be a whole number of cameras.")


JOB = Job(
    name="coverage",
    function="assess_coverage",
    title="Blind zones and new cameras",
    help="Map and rank the zones that cameras do not see, and propose where to add cameras.",
    inputs=(ROADS, CAMERAS),
    options=CoverageOptions,
    layers={
        "proposed_cameras": "Proposed cameras",
        "cameras": "Cameras",
        "footprints": "Camera footprints",
        "blind_roads": "Unwatched roads",
        "blind_zones": "Blind zones",
    },
    example="There is money for ten more cameras. Give the roads, today's cameras and a week of "
    "their reads, and propose 10. Each proposal has a place, the direction of the traffic to read, "
    "and the doubt that it removes.",
    relations=(("blind_roads.zone", "blind_zones.rank"),),
    ranked="blind_zones",
)
