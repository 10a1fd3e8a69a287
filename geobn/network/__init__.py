"""Roads as a directed segment graph; snapping; linear referencing."""
