"""Telling rest from movement, in signals and in images."""
