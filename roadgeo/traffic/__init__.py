"""Usual traffic and incidents, from speeds."""

from roadgeo.traffic.comparison import compare_detectors
from roadgeo.traffic.detector import IncidentDetector
from roadgeo.traffic.locate import Locator
from roadgeo.traffic.monitor import Monitor
from roadgeo.traffic.scoring import Labels, evaluate
from roadgeo.traffic.topics import TopicModel

__all__ = [
    "IncidentDetector",
    "Labels",
    "Locator",
    "Monitor",
    "TopicModel",
    "compare_detectors",
    "evaluate",
]
