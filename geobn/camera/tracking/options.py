"""The definition of ``geobn track``."""

from dataclasses import dataclass, replace

from geobn import cluster
from geobn.camera.options import POINTS, CameraOptions
from geobn.errors import InputError
from geobn.jobs import Job, Parameter, Source, option

#: Below this, a vehicle moves further between frames than the distance to its neighbours.
LEAST_FPS = 5
MOTION_FPS = 10


@dataclass(frozen=True, kw_only=True)
class TrackOptions(CameraOptions):
    roads: Source = option(
        "roads",
        None,
        "Roads",
        "Anything that geobn network takes. With roads, traffic is counted on each segment.",
    )
    identities: Source = option(
        "table",
        None,
        "Identities",
        "A table of track and vehicle_id that says which tracks are the same vehicle. They become "
        "sightings, under the ids given. It needs roads.",
    )
    detector: str = option(
        "choice",
        "motion",
        "Detector",
        "motion finds what moves, and suits views from above. neural recognises vehicles from the "
        "side, also in queues; it needs the video extra, and downloads a model of 167 MB once.",
        choices=("motion", "neural"),
    )
    model: Source = option(
        "file",
        None,
        "Detector model",
        "Your own neural detector: an ONNX file in YOLO or DETR layout.",
        advanced=True,
    )
    tracks: Source = option(
        "file",
        None,
        "Tracks made elsewhere",
        "Use these boxes and detect nothing: MOT or Geo-trax text, an OpenTrafficCam .ottrk file, "
        "or a table of frame, track, left, top, width and height. VIDEO may then be an image.",
    )
    start_time: str | None = option(
        "text",
        None,
        "Start time",
        "When the video starts: 2024-05-17 08:15:30. By default the time in the file's name, or "
        "else times are seconds from the start.",
    )
    fps: float | None = option(
        "number",
        None,
        "Frames per second",
        "The true frame rate, where the file's timestamps are wrong or missing.",
        limits=(0.01, 1000),
    )
    interval_s: float = option(
        "number",
        900.0,
        "Counting interval (s)",
        "The length of the intervals of the traffic layer.",
        limits=(1, 86_400),
    )
    preview: bool = option(
        "flag", False, "Write a preview video", "Write OUT_preview.mp4, with boxes and track ids."
    )
    pedestrians: bool = option(
        "flag", False, "Keep pedestrians", "Also write the tracks of people.", advanced=True
    )
    until_s: float | None = option(
        "number",
        None,
        "Stop after (s)",
        "Use only this much of each video.",
        limits=(0.5, 1e7),
        advanced=True,
    )
    track_fps: float | None = option(
        "number",
        None,
        "Frames tracked per second",
        "By default 10 for the motion detector and 5 for a neural one.",
        limits=(LEAST_FPS, 240),
        advanced=True,
    )
    detect_px: float | None = option(
        "number",
        None,
        "Detection size (pixels)",
        "The longer side of the picture that the detector sees. More finds smaller vehicles, and "
        "is slower. By default 640, or up to 1280 for a wide view with the motion detector.",
        limits=(160, 4096),
        advanced=True,
    )
    confidence: float | None = option(
        "number",
        None,
        "Confidence to start a track",
        "By default 0.8 for a DETR model with a no-object class, and 0.4 for others.",
        limits=(0.01, 1),
        advanced=True,
    )
    model_classes: str | None = option(
        "text",
        None,
        "Classes of the model",
        "The model's class names in order, where it states none and is not trained on COCO: "
        "car,bus,truck.",
        advanced=True,
    )
    anchor: str = option(
        "choice",
        "body",
        "Position in the box",
        "body fits a solid block to the box, and gives the middle of its base. bottom and centre "
        "take that point of the box to be on the ground.",
        choices=("body", "bottom", "centre"),
        advanced=True,
    )
    no_stabilise: bool = option(
        "flag",
        False,
        "Do not stabilise",
        "Take the camera to be still, and do not align frames with the first.",
        advanced=True,
    )
    window_s: float = option(
        "number",
        1.5,
        "Speed window (s)",
        "Positions and speeds are fitted over this long.",
        limits=(0.2, 20),
        advanced=True,
    )
    snap_m: float = option(
        "number",
        20.0,
        "Vehicle to road limit (m)",
        "How far from a road's line a vehicle still counts as on it.",
        limits=(0.5, 100),
        advanced=True,
    )
    scheduler: str | None = cluster.scheduler_option()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.identities is not None and self.roads is None:
            raise InputError("--identities needs --roads, since a sighting is on a road segment.")
        if self.tracks is not None and self.neural:
            raise InputError("--tracks replaces the detector. Leave out --detector and --model.")

    @property
    def rate(self) -> float:
        return self.track_fps or (LEAST_FPS if self.neural else MOTION_FPS)

    @property
    def neural(self) -> bool:
        return self.detector == "neural" or self.model is not None


JOB = Job(
    name="track",
    function="track_vehicles",
    title="Vehicles from video",
    help="Turn video into trajectories on the map, traffic on each road, and sightings.",
    inputs=(
        Parameter(
            "file",
            "Video",
            "A video from a fixed camera or a hovering drone, or a folder of them. For several "
            "cameras POINTS is a folder too, of files named as each camera's videos begin.",
            name="video",
            folder=True,
        ),
        replace(POINTS, folder=True),
    ),
    options=TrackOptions,
    layers={
        "cameras": "Counting places",
        "trajectories": "Trajectories",
        "tracks": "Tracks",
        "traffic": "Traffic",
        "control_points": "Control points",
        "trusted": "Trusted area",
        "footprint": "Footprint",
        "sightings": "Sightings",
    },
    hidden_layers=("trajectories", "control_points", "trusted", "footprint"),
    example="Give a drone video of a junction, the result of Camera view on the map, and the "
    "roads. Tracks show each vehicle's path, and Traffic the flow and speed on each road. Switch "
    "on Trajectories and the temporal controller to replay them.",
    relations=(("trajectories.vehicle_id", "tracks.track"),),
    rasters={".tif": "Camera view"},
)
