"""`gazestream doctor`: the checklist for a rig's first use. Like the drivers, it needs no numba."""
