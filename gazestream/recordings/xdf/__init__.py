"""XDF files: the service's own recordings, written and read, and those of other programs."""
