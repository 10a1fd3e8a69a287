"""A seeded synthetic town. Nothing in it is real."""
