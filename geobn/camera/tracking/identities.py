"""The user's word on which tracks are the same vehicle."""

import numpy as np
import pandas as pd

from geobn.io.reader import read_table
from geobn.io.table import Column, Table, id_keys
from geobn.jobs import Source

COLUMNS = [
    Column("track", "track track_id track_no track_number", required=True),
    Column("vehicle_id", "vehicle_id vehicle plate licence_plate license_plate vrm", required=True),
    Column("camera_id", "camera_id camera cam video"),
]


def read_identities(
    source: Source, tracks: pd.DataFrame, encoding: str | None
) -> tuple[pd.Series, Table]:
    """Vehicle ids by position in ``tracks``, which has track, camera_id, video and entry_segment.

    With a column of cameras or videos, one table can serve several runs, and in a batch a track's
    bare number is enough.
    """
    table = read_table(source, "identities", COLUMNS, encoding=encoding)
    table.reject(~(table.filled("track") & table.filled("vehicle_id")), "no track or no vehicle id")
    names = tracks.track.astype("str")
    stems = tracks.video.str.replace(r"\.[^.]*$", "", regex=True)
    numbers = pd.Series(
        [name.removeprefix(f"{stem}-") for name, stem in zip(names, stems, strict=True)],
        dtype="str",
    )
    places = [pd.Series("", tracks.index, "str"), tracks.camera_id, tracks.video, stems]
    known = pd.concat(
        pd.DataFrame({"key": id_keys(place) + "\n" + id_keys(name), "position": tracks.index})
        for place in places
        for name in (names, numbers)
    ).drop_duplicates()
    wanted = id_keys(table.text("camera_id")) + "\n" + id_keys(table.text("track"))
    table.refuse(
        wanted.isin(known.key[known.key.duplicated()]).to_numpy(),
        "track",
        "is a track of several videos. Write it as the tracks layer does.",
    )
    position = wanted.map(known.drop_duplicates("key").set_index("key").position)
    table.reject(position.isna().to_numpy(), "no such track in this run")
    on_road = position.map(tracks.entry_segment.notna()).eq(True)
    table.reject(~on_road.to_numpy(), "its track is not on a road")
    pairs = pd.DataFrame({"position": position.where(table.kept), "id": table.text("vehicle_id")})
    table.reject(pairs.duplicated().to_numpy(), "repeats an earlier row")
    table.refuse(
        pairs.position.where(table.kept).duplicated().to_numpy(),
        "track",
        "is given two vehicle ids.",
    )
    table.require_some("Use the ids in the tracks layer of a run with the same video and options.")
    return pairs[table.kept].astype({"position": np.int64}).set_index("position").id, table
