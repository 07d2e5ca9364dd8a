"""Closure advice, its rules, friction and the road surface."""

from roadgeo.schema.column import Column, Layer

INPUTS: tuple[Column, ...] = ()
HOURLY: tuple[Column, ...] = ()
LAYERS: tuple[Layer, ...] = ()
