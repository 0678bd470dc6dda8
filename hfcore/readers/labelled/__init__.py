"""Datasets that come with cuboids and calibration."""
