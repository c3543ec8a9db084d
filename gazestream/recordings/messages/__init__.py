"""Turns an experiment's messages into trials, for files and live marker streams alike."""
