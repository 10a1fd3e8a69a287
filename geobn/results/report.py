"""The parts of an HTML report."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Section:
    """A heading over plain text, a figure and a table. Columns headed "... %" hold fractions."""

    heading: str
    paragraphs: Sequence[str] = ()
    table: pd.DataFrame | None = None
    figure: "Figure | None" = None
    #: Start a sheet of its own when printed.
    new_page: bool = False
    #: Names of files beside the page.
    links: Sequence[str] = ()

    def picture(self) -> str:
        assert self.figure is not None
        png = io.BytesIO()
        self.figure.savefig(png, format="png", dpi=130, metadata={"Software": None})
        return base64.b64encode(png.getvalue()).decode()

    def numeric(self) -> list[bool]:
        assert self.table is not None
        return [pd.api.types.is_numeric_dtype(kind) for kind in self.table.dtypes]

    def cells(self) -> list[list[str]]:
        assert self.table is not None
        return [
            [cell_text(value, label) for label, value in row.items()]
            for row in self.table.to_dict("records")
        ]


def cell_text(value: Any, label: str = "") -> str:
    """A value as a reader should see it."""
    if pd.isna(value):
        return "\N{EN DASH}"
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    number = float(value)
    if label.endswith("%"):
        # Rounding must not make the likely look certain.
        return (
            ">99" if 0.995 <= number < 1 else "<1" if 0 < number <= 0.005 else f"{100 * number:.0f}"
        )
    return f"{number:,.0f}" if number.is_integer() or abs(number) >= 100 else f"{number:.3g}"


def percent(chance: float) -> str:
    return cell_text(round(chance, 12), "%") + "%"
