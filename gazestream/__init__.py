"""Live fixations, scanpath successor representations and sentence relevance from eye trackers."""
