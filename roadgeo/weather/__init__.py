"""Station readings, spread over the road network."""
