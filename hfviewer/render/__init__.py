"""Rendering for the panels and the timeline, as functions from arrays to arrays."""
