"""Network screening: the segments, intersections and corridors that most need attention."""

from roadgeo.crashes.screening.bayes import empirical_bayes
from roadgeo.crashes.screening.model import NetworkScreening

__all__ = ["NetworkScreening", "empirical_bayes"]
