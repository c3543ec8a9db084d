"""A station's pipeline and recording, one of each for each participant."""
