"""Analyses files: the pipeline at full speed, the tables of measures, and the report."""
