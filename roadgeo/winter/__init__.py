"""Closure advice and its rules, friction, and road surface temperature."""

from roadgeo.winter.anfis import ANFIS
from roadgeo.winter.closure import ClosureModel
from roadgeo.winter.contrasts import contrasts
from roadgeo.winter.friction import FrictionModel
from roadgeo.winter.hmm import TwoStateHMM
from roadgeo.winter.published import PublishedClosure, published_friction
from roadgeo.winter.rules import ClosureRules
from roadgeo.winter.surface import RoadTemperature

__all__ = [
    "ANFIS",
    "ClosureModel",
    "ClosureRules",
    "FrictionModel",
    "PublishedClosure",
    "RoadTemperature",
    "TwoStateHMM",
    "contrasts",
    "published_friction",
]
