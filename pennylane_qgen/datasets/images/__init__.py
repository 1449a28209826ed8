"""Images: the named data sets, the user's own, and what a pixel's value means."""
