"""Traffic states and incidents."""
