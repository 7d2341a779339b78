"""Steps of a route that several trainers share, because their own code does."""
