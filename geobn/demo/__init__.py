"""A seeded synthetic town. Nothing in it is real."""

from geobn.demo.inputs import demo_files

__all__ = ["demo_files"]
