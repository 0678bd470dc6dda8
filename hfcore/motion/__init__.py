"""Ego-motion from a sensor's own samples, such as a camera's optical flow."""
