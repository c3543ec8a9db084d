"""Trains and evaluates models of relevance."""
