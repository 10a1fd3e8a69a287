"""Where the cameras leave routes in doubt, and where more would help most."""
