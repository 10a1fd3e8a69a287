"""Track smoothing, flow, density and the congestion index."""

from geobn.traffic.congestion import density_per_km, mean_speed_kmh, smoothness

__all__ = ["density_per_km", "mean_speed_kmh", "smoothness"]
