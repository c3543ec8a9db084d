"""Readers that turn the files labs have into the pipeline's log."""
