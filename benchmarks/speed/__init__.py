"""Each module has `run(data)`, which yields a `Comparison` for each job."""
