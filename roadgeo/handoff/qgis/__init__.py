"""Styles, metadata and a project for QGIS, written without QGIS."""

import sqlite3


def dress(db: sqlite3.Connection) -> None:
    """Bring the maps in line with the study's layers, inside the caller's transaction."""
