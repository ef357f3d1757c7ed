"""Ratios against peers, from one run: `./run python -m benchmarks`."""
