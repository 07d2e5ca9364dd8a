"""Screening, routes and standby sites."""

from roadgeo.schema.column import Column, Layer

INPUTS: tuple[Column, ...] = ()
HOURLY: tuple[Column, ...] = ()
LAYERS: tuple[Layer, ...] = ()
