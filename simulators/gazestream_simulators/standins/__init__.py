"""Stand-ins for the vendors' SDKs, which play a recording to the real drivers."""
