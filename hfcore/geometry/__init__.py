"""Rigid transforms, coordinate frames and lenses, on plain arrays."""
