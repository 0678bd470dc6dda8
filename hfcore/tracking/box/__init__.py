"""The tracker for 2D boxes."""
