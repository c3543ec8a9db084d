"""`gazestream doctor`: the checklist for a rig's first use. Like the drivers, it runs without numba."""
