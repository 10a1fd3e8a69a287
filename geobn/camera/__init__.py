"""Camera views on the map, and the vehicles in them."""
