"""Styles, metadata and a project for QGIS, written without QGIS."""

from roadgeo.handoff.qgis.dressing import dress

__all__ = ["dress"]
