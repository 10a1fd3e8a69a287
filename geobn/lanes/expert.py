"""An expert's probability for each arc, which I-CH weighs against the data."""

from importlib import resources

import pandas as pd

from geobn.io.reader import read_table
from geobn.io.table import Column, Table
from geobn.jobs import Source
from geobn.lanes.variables import MEASURES, TARGETS

_COLUMNS = [
    Column("parent", "parent from cause", required=True),
    Column("child", "child to effect", required=True),
    Column("probability", "probability p belief", required=True),
]
TIERS = {name: each.tier for name, each in MEASURES.items()} | {
    name: 100 + number for number, name in enumerate(TARGETS)
}
# I-CH takes logarithms, so certainty becomes near certainty.
_SUREST = 1e-6


def read_expert_prior(source: Source, encoding: str | None) -> tuple[pd.DataFrame, Table]:
    """Rows of parent, child and probability. An arc that is not listed has 0.5."""
    if source is None:
        with resources.as_file(resources.files("geobn.lanes") / "expert_prior.csv") as path:
            source = pd.read_csv(path)
    table = read_table(source, "expert_prior", _COLUMNS, encoding=encoding)
    known = {name: name for name in TIERS} | {"outcome": "failure"}
    known |= {each.symbol: name for name, each in MEASURES.items() if each.symbol}
    arcs = pd.DataFrame(
        {role: table.words(role).str.replace(" ", "_").map(known) for role in ("parent", "child")}
    )
    for role in arcs:
        table.refuse(arcs[role].isna().to_numpy(), role, f"is none of: {', '.join(TIERS)}.")
    backward = (arcs.parent.map(TIERS) > arcs.child.map(TIERS)) | (arcs.parent == arcs.child)
    table.refuse(backward.to_numpy(), "child", "does not come after its parent. Swap the two.")
    table.refuse(arcs.duplicated().to_numpy(), "child", "has this parent twice. Keep one row.")
    chance = table.numbers("probability", decimal=True, suffix="%")
    chance = chance / (1 + 99 * table.text("probability").str.endswith("%").to_numpy())
    table.refuse(~((chance >= 0) & (chance <= 1)), "probability", "is not from 0 to 1.")
    arcs["probability"] = chance.clip(_SUREST, 1 - _SUREST)
    return arcs[table.kept].reset_index(drop=True), table
