"""Speed against peers (`python -m benchmarks`) and accuracy figures (`benchmarks.accuracy`)."""
