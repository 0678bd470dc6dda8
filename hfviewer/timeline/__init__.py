"""The transport bar, and one time axis for ticks, coverage, tracks and ranges."""
