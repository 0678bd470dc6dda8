"""Durations, clocks, matching and interpolation, on plain arrays."""
