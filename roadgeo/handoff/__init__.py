"""What a reader of a study sees: QGIS styles and project, maps, exports and the report."""
