"""Wiring: settings, stages and the `Study`."""
