"""The live path beside its peers: `python -m benchmarks.live --help`."""
