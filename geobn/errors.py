"""Errors whose message tells a planner what to do next."""


class GeobnError(Exception):
    """Something the user can put right."""


class InputError(GeobnError):
    """An input or option that cannot be used."""


class OutputError(GeobnError):
    """A result that cannot be written."""
