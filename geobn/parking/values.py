"""Categories, damage, injuries and times, as agencies write them."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from geobn.arrays import FloatArray
from geobn.bayes.discretisation import binned, cacc_steps, quantile_cuts
from geobn.io.frames import categories
from geobn.io.table import BLANKS, Column, Table
from geobn.io.times import read_times
from geobn.parking.options import ParkingOptions

UNKNOWN = (
    *(blank for blank in BLANKS if blank != "none"),
    *("-1", "unk", "not known", "not stated", "not reported", "unspecified"),
)
#: Assumed, where the export gives no dollars.
LABEL_DOLLARS = {
    r"\b(none|no damage)\b": 0,
    "minor|slight|light|low|superficial": 500,
    "moderate|medium|functional": 2_500,
    "severe|major|heavy|high|disabling|extensive": 7_500,
    "destroyed|totall?ed|total loss": 15_000,
}
DAMAGE_BANDS = 4
MAX_BANDS = 8


def tidy(table: Table, role: str) -> pd.Series:
    """A column as numbers if it holds nothing else, or as categories. Unknowns are missing."""
    text = categories(table, role, UNKNOWN).astype("category")
    names = Table(table.name, pd.DataFrame({role: text.cat.categories}), table.labels)
    numbers = names.numbers(role, decimal=True)
    if len(numbers) and np.isfinite(numbers).all():
        return pd.Series(np.append(numbers, np.nan)[text.cat.codes], text.index)
    return text


@dataclass(frozen=True)
class Damage:
    #: Dollars, as given or assumed.
    dollars: FloatArray
    #: The agency's own bands or labels, if it gives no amounts.
    labels: pd.Series | None
    assumption: str


def read_damage(table: Table, options: ParkingOptions) -> Damage:
    text = categories(table, "damage", UNKNOWN).astype("category")
    names, own = text.cat.categories, options.pairs("damage_values")
    bare = names.str.replace(r"(?i)[$€£]|usd|eur|dollars?", "", regex=True)
    amounts = Table(table.name, pd.DataFrame({"damage": bare}), table.labels, None, table.delimiter)
    dollars = amounts.numbers("damage")
    # Small numbers are codes.
    if not own and np.isfinite(dollars).sum() > 0.8 * len(names) and np.nanmax(dollars) > 20:
        found = np.append(dollars, np.nan)[text.cat.codes]
        table.refuse(np.isnan(found) & text.notna().to_numpy(), "damage", "is not an amount.")
        wording = "Damage is in dollars, and each band is worth its mean."
        return Damage(np.where(found >= 0, found, np.nan), None, wording)
    worth = [_worth(name.lower(), own, options.top_band_dollars) for name in names]
    found = np.append(worth, np.nan)[text.cat.codes]
    table.refuse(
        np.isnan(found) & text.notna().to_numpy(),
        "damage",
        'has no known value. Give each label one with --damage-values "A=500,B=5000".',
    )
    used = sorted((w, n) for w, n in zip(worth, names, strict=True) if not np.isnan(w))
    listed = "; ".join(f"{name}: ${value:,.0f}" for value, name in used)
    wording = f"These values are assumed, and every cost rests on them. {listed}."
    return Damage(found, text, wording if used else "")


def _worth(label: str, own: dict[str, str], top_band: float) -> float:
    if label in own:
        return float(pd.to_numeric(own[label], errors="coerce"))
    plain = re.sub(r"(?<=\d)[,. ](?=\d{3}\b)", "", label)
    edges = [float(n) * (1000 if k else 1) for n, k in re.findall(r"(\d+(?:\.\d+)?)(k\b)?", plain)]
    if len(edges) == 2:
        return round(sum(edges) / 2, -1 if max(edges) > 100 else 0)
    if len(edges) == 1 and re.search(r"less|under|below|up to|<|≤", label):
        return edges[0] / 2
    if len(edges) == 1 and re.search(r"over|more|above|greater|[+>≥]|up\b|∞", label):
        return top_band or 2 * edges[0]
    return next((v for pattern, v in LABEL_DOLLARS.items() if re.search(pattern, label)), np.nan)


def damage_bands(
    dollars: pd.Series, crash_type: pd.Series | None, cuts: tuple[float, ...] | None
) -> tuple[pd.Series, tuple[float, ...]]:
    """Amounts in bands: by saved cuts, by CACC against the crash type, or else in quarters."""
    known = dollars.notna() if crash_type is None else dollars.notna() & crash_type.notna()
    amounts = dollars[known].to_numpy()
    if cuts is None and crash_type is not None:
        steps = cacc_steps(amounts, crash_type[known].cat.codes.to_numpy(np.int64), MAX_BANDS)
        cuts = tuple(sorted(cut for cut, _ in steps))
    variable = binned("damage", quantile_cuts(amounts, DAMAGE_BANDS) if cuts is None else cuts)
    bands = pd.Categorical.from_codes(variable.encode(dollars), variable.states)
    return pd.Series(bands, dollars.index), variable.cuts or ()


def read_injured(table: Table) -> FloatArray:
    """1 if somebody was hurt, 0 if nobody was, NaN if it is not known."""
    words = table.words("injuries")
    unhurt = words.str.match(
        r"(0(\.0)?|n|o|false|pdo)$|(no|not|none|non|uninjured|property)\b(?!.?incap)"
    )
    return np.where(words.isin(UNKNOWN), np.nan, ~unhurt)


def read_moments(table: Table, place: tuple[float, float], date_order: str) -> pd.DataFrame:
    """Each row's local ``day`` and ``hour``, as far as they are known. No row is lost over them."""
    date, time = (table.text(role).where(table.filled(role), "") for role in ("date", "time"))
    military = time.str.fullmatch("[0-9]{1,4}")
    if military.any():
        # With nothing above 24, these are hours and not 0005 for five past midnight.
        digits = time + "00" if pd.to_numeric(time[military]).max() <= 24 else time
        digits = digits.str.zfill(4)
        time = time.mask(military, digits.str[:2] + ":" + digits.str[2:])
    day_only = date.str.replace(r"(?i)[t ]+(00?:00(:00)?|12:00(:00)? ?am)[.0z]*$", "", regex=True)
    whole = ~day_only.str.contains(":").any()
    text = (day_only + " " + time).str.strip() if whole else date
    timed = text.str.contains(":")
    text = text.mask(~timed & (day_only != ""), day_only + " 12:00")
    hour = table.numbers("hour")
    hour[~((hour >= 0) & (hour <= 24))] = np.nan
    if not text.str.contains("[0-9]:").any():
        return pd.DataFrame({"day": np.nan, "hour": hour}, text.index)
    label = table.labels.get("date") or table.labels["time"]
    stamps = Table(table.name, text.to_frame("time"), {"time": label})
    seconds, clock = read_times(stamps, place=place, timezone=None, date_order=date_order)
    local = np.where(stamps.kept, clock.local(np.nan_to_num(seconds)), np.nan)
    day = np.nan if clock.form == "time_of_day" else local // 86_400
    return pd.DataFrame(
        {"day": day, "hour": np.where(timed, local % 86_400 / 3600, hour)}, text.index
    )


def time_variables(moments: pd.DataFrame) -> dict[str, pd.Series]:
    """The paper's four parts of the day, and the day of the week."""
    parts = pd.cut(
        moments.hour % 24,
        [0, 6, 12, 18, 24],
        right=False,
        labels=["00-06", "06-12", "12-18", "18-24"],
    )
    # 1 January 1970 was a Thursday.
    weekday = ((moments.day + 3) % 7).fillna(-1).astype(int)
    days = pd.Categorical.from_codes(weekday, ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"])
    found = {"time_of_day": parts, "day_of_week": pd.Series(days, moments.index)}
    return {name: values for name, values in found.items() if values.notna().any()}


def chosen_column(role: str, names: str, options: ParkingOptions) -> Column | None:
    """A column under its usual names, or the one that the user named; None if they ruled it out."""
    direct = role in ("damage", "crash_type", "crash_id")
    chosen = (getattr(options, role) if direct else None) or options.pairs("columns").get(role)
    if (chosen or "").lower() == "none":
        return None
    return Column(role, names, role if direct else "columns", chosen)
