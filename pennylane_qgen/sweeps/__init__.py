"""Running jobs on any executor, storing their results, and knowing when those are stale."""
