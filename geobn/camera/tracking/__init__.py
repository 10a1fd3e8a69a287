"""From video to trajectories, traffic and sightings. Start at ``job.py``."""
