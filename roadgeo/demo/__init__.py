"""A simulated mountain town, with planted effects."""
