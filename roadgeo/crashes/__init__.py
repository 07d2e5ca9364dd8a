"""Crash matching, crash risk and network screening."""
