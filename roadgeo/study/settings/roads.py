"""The `[roads]` section."""

from roadgeo.io.source import Source


class Roads(Source):
    """The road network."""
