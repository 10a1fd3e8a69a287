"""Lane-change attempts, their model, and risk along the road."""
