"""A package, so that its shared streams and services end before other tests look for theirs."""
