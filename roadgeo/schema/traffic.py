"""Speeds, traffic states and incidents."""

from roadgeo.schema.column import Column, Layer

INPUTS: tuple[Column, ...] = ()
HOURLY: tuple[Column, ...] = ()
LAYERS: tuple[Layer, ...] = ()
