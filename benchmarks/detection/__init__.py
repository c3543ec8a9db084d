"""Accuracy and delay of the fixation detectors: `python -m benchmarks.detection`."""
