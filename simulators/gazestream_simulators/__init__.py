"""Replay, synthetic viewers and stand-ins for the vendors' SDKs."""
