"""Which parking lots to fix first, what goes wrong at each, and what to do there."""
