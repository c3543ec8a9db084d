"""From a stream to its results: discovery, reading, the clock and the session."""
