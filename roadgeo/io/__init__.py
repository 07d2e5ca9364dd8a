"""Files in and out: the one reader of inputs, and the GeoPackage store."""
