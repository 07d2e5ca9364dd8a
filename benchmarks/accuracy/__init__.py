"""Each module prints the figures of one docs page, given the folder of real data."""
