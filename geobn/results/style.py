"""A layer's look, described once for QGIS, plots and web maps."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from geobn.arrays import BoolArray, IntArray
from geobn.results.templating import render

# Okabe and Ito's colours, which stay apart for colour-blind readers.
BLUE, ORANGE, GREEN, RED, PURPLE = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7"
INK, GREY = "#1f2933", "#c4c8cc"
#: From little to much, darker at each step.
RAMP = ("#8fd0d6", "#41a9c4", "#2178b5", "#28479b", "#4a1173")


@dataclass(frozen=True)
class Rule:
    """One legend entry: a value, a range of values, or (with neither) a missing value."""

    label: str
    colour: str
    #: Line width or marker diameter.
    size_mm: float
    equals: str | None = None
    between: tuple[float, float] | None = None
    dashed: bool = False

    def matches(self, values: pd.Series) -> BoolArray:
        if self.between:
            numbers = values.to_numpy(float, na_value=np.nan)
            return (numbers >= self.between[0]) & (numbers < self.between[1])
        return (values.isna() if self.equals is None else values == self.equals).to_numpy(bool)

    def expression(self, field: str) -> str:
        """The same test as a QGIS expression."""
        if self.between:
            low, high = self.between
            return f'"{field}" >= {low}' + (f' AND "{field}" < {high}' if high < math.inf else "")
        return f'"{field}" IS NULL' if self.equals is None else f"\"{field}\" = '{self.equals}'"


@dataclass(frozen=True)
class Style:
    """Rules on one field. Later rules are drawn over earlier ones."""

    title: str
    field: str
    rules: tuple[Rule, ...]
    points: bool = False
    #: Filled, with an outline that keeps small ones visible from afar.
    polygons: bool = False
    #: In QGIS, leave polygons unfilled, because a picture lies beneath.
    hollow: bool = False
    #: Draw a line to the right of the road, by its ``direction``, so that both ways show.
    by_direction: bool = False
    label_field: str | None = None
    #: A printed map numbers this many features, by their ``rank``.
    numbered: int = 0
    #: The fields of the map tip; by default, the first few.
    tip: tuple[str, ...] = ()
    #: For QGIS's temporal controller: the field of an instant, or the two of a span.
    time: tuple[str, ...] = ()

    @staticmethod
    def shown(field: str) -> str:
        """A QGIS expression for a field in a map tip: long decimals rounded, and text as text."""
        text = f"coalesce(to_string(\"{field}\"), '')"
        rounded = (
            f'format_number("{field}", if(abs("{field}") < 1, 3, if(abs("{field}") < 100, 1, 0)))'
        )
        plain = f"replace(replace({text}, '&', '&amp;'), '<', '&lt;')"
        return (
            f"if(regexp_match({text}, '^-?[0-9]+[.][0-9]{{5,}}(e-[0-9]+)?$'), {rounded}, {plain})"
        )

    def classify(self, layer: pd.DataFrame) -> IntArray:
        """Each feature's rule, or -1."""
        tests = [rule.matches(layer[self.field]) for rule in self.rules]
        return np.select(tests, list(range(len(tests))), -1)


def qml_of(layer: pd.DataFrame, style: Style | None, aliases: Mapping[str, str]) -> str:
    named = {
        column: aliases.get(column, column.replace("_", " ").capitalize())
        for column in layer
        if column != "geometry"
    }
    return render("style.qml", style=style, aliases=named)


def round_breaks(largest: float, count: int) -> list[float]:
    """Class limits of 1 and 3 times a power of ten, the last not above ``largest``."""
    steps = [float(f"{lead}e{power}") for power in range(-9, 10) for lead in (1, 3)]
    return [step for step in steps if step <= max(largest, 1e-6)][-count:]
