"""Fits and evaluates models on a study's data."""
