"""How a job describes itself, once, to Python, the command line and QGIS.

This module and every job's ``options.py`` use the standard library alone, to start quickly.
"""

from collections.abc import Callable
from dataclasses import MISSING, dataclass, field, fields, replace
from typing import Any, Literal, TypeAlias

from geobn.errors import InputError

#: A path (``"file.gpkg|layername=roads"`` names a layer or sheet), or data already in memory.
Source: TypeAlias = Any
#: Called with the fraction done and the name of the current step.
Progress: TypeAlias = Callable[[float, str], None]
Kind: TypeAlias = Literal[
    "roads", "table", "file", "flag", "number", "text", "choice", "crs", "column"
]
INPUT_KINDS = ("roads", "table", "file")


def no_progress(fraction: float, step: str) -> None:
    """Report progress to nobody."""


def portion(progress: Progress, start: float, end: float) -> Progress:
    """Progress through one step, as a part of the whole."""
    return lambda fraction, step: progress(start + fraction * (end - start), step)


def flag(name: str) -> str:
    """An option as it is spelled on the command line."""
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class Parameter:
    """One input or option of a job."""

    kind: Kind
    label: str
    help: str
    name: str = ""
    default: Any = None
    choices: tuple[str, ...] = ()
    limits: tuple[float, float] | None = None
    advanced: bool = False
    #: For an input that may be left out.
    optional: bool = False
    #: For a column: the input that holds it, and its usual names, the most telling first.
    of: str | None = None
    usual: str = ""
    #: For an input that may be a folder of files.
    folder: bool = False

    def check(self, value: Any) -> None:
        if self.choices and value not in self.choices:
            raise InputError(f"{flag(self.name)} must be one of: {', '.join(self.choices)}.")
        if self.limits and value is not None and not self.limits[0] <= value <= self.limits[1]:
            low, high = self.limits
            raise InputError(f"{flag(self.name)} must be between {low:g} and {high:g}.")


def option(kind: Kind, default: Any, label: str, help: str, **details: Any) -> Any:
    """Declare a field of an options class."""
    return field(default=default, metadata={"parameter": Parameter(kind, label, help, **details)})


def column_option(label: str, holds: str, of: str | None = None, usual: str = "") -> Any:
    """Declare an option that names a column whose name is not a usual one."""
    help = f"The column of {holds}."
    return option("column", None, label, help, advanced=True, of=of, usual=usual)


def date_order_option() -> Any:
    """Declare the option of every job that reads dates."""
    help = "How to read dates like 01/02/2024, where the file does not settle it."
    return option(
        "choice", "auto", "Day or month first", help, choices=("auto", "dmy", "mdy"), advanced=True
    )


@dataclass(frozen=True, kw_only=True)
class Options:
    """What every job needs to know about reading files."""

    crs: str | None = option(
        "crs", None, "CRS of inputs that have none", "The CRS of inputs without one: EPSG:27700."
    )
    encoding: str | None = option(
        "text", None, "Text encoding", "The encoding of text files, such as cp1250.", advanced=True
    )

    def __post_init__(self) -> None:
        for parameter in self.parameters():
            parameter.check(getattr(self, parameter.name))

    @classmethod
    def parameters(cls) -> list[Parameter]:
        """The options, the job's own before the ones it inherits."""
        declared = {each.name: each for each in fields(cls) if each.default is not MISSING}
        names = [name for owner in cls.__mro__ for name in vars(owner) if name in declared]
        return [
            replace(declared[name].metadata["parameter"], name=name, default=declared[name].default)
            for name in dict.fromkeys(names)
        ]

    def tables(self) -> dict[str, Source]:
        """The further inputs that were given as options."""
        given = {p.name: getattr(self, p.name) for p in self.parameters() if p.kind in INPUT_KINDS}
        return {name: source for name, source in given.items() if source is not None}

    def settings(self) -> dict[str, Any]:
        """Every option that is not an input."""
        return {
            p.name: getattr(self, p.name) for p in self.parameters() if p.kind not in INPUT_KINDS
        }


@dataclass(frozen=True)
class Job:
    """A command, a Processing algorithm and a function at the top of ``geobn``."""

    name: str
    function: str
    title: str
    help: str
    inputs: tuple[Parameter, ...]
    options: type[Options]
    #: Layer names and titles, from the top of the map down.
    layers: dict[str, str]
    #: Those that start switched off, because they would cover the main one.
    hidden_layers: tuple[str, ...] = ()
    #: A worked case in a few sentences, for the form's help.
    example: str = ""
    #: Pairs of a column and the key that it refers to: ("findings.site_id", "sites.site_id").
    relations: tuple[tuple[str, str], ...] = ()
    #: Rasters that are written beside the result, by suffix, with their titles.
    rasters: dict[str, str] = field(default_factory=dict)
    #: The layer whose ``rank`` orders the pages of the atlas.
    ranked: str | None = None
