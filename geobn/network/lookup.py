"""Finding the links that the rows of a user's table speak of."""

from dataclasses import replace

import numpy as np
import pandas as pd

from geobn.arrays import IntArray
from geobn.io.table import BLANKS, Column, Table, as_text, id_keys
from geobn.network.tags import TRAVEL_SPELLINGS

SEGMENT = Column("segment_id", "segment_id segment link_id road_id edge_id road_number id")
SOURCE = Column("source_id", "source_id osm_id osmid way_id")
NAME = Column("name", "name road_name street_name street road")
DIRECTION = Column("direction", "direction dir")


def road_columns(option: str | None = None, chosen: str | None = None) -> list[Column]:
    return [replace(SEGMENT, option=option, chosen=chosen), SOURCE, NAME, DIRECTION]


def segments_named(segments: pd.DataFrame, keys: pd.Series, *columns: str) -> pd.DataFrame:
    """Pair each key's position (``row``) with the segments that hold it.

    A key is looked for in each column in turn, and the first that has it decides.
    """
    keys = pd.DataFrame({"row": np.arange(len(keys)), "key": id_keys(keys).to_numpy()})
    keys, found = keys[keys.key != ""], []
    for column in columns:
        held = pd.DataFrame(
            {"key": id_keys(as_text(segments[column])), "segment": np.arange(len(segments))}
        )
        found.append(keys.merge(held, on="key")[["row", "segment"]])
        keys = keys[~keys.row.isin(found[-1].row)]
    return pd.concat(found, ignore_index=True)


def links_of_rows(table: Table, segments: pd.DataFrame) -> tuple[IntArray, IntArray]:
    """Pairs of a row's position and a link, by id or name and an optional direction."""
    searches = {"segment_id": ("segment_id", "source_id"), "source_id": ("source_id",)}
    found, named = [], np.zeros(len(table), bool)
    for role in ("segment_id", "source_id", "name"):
        keys = table.text(role).mask(named, "")
        found.append(segments_named(segments, keys, *searches.get(role, (role,))))
        named |= (keys != "").to_numpy()
    pairs = pd.concat(found)
    return directed(table, pairs.row.to_numpy(), pairs.segment.to_numpy())


def directed(table: Table, row: IntArray, segment: IntArray) -> tuple[IntArray, IntArray]:
    """Turn pairs of a row and a segment into pairs of a row and each link that the row means."""
    meanings = dict.fromkeys(BLANKS, "both") | TRAVEL_SPELLINGS | {"-": "backward", "+1": "forward"}
    travel = table.words("direction").str.removesuffix(".0").map(meanings)
    table.refuse(
        ~travel.isin(["forward", "backward", "both"]).to_numpy(),
        "direction",
        "is not a direction. Write 1 (along the line), -1 (against it), or nothing for both.",
    )
    meant = np.column_stack([travel != "backward", travel != "forward"])[row].ravel()
    link = np.column_stack([2 * segment, 2 * segment + 1]).ravel()
    return np.repeat(row, 2)[meant], link[meant]
