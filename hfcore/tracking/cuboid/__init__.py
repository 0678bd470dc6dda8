"""Fitting cuboids to the points of a lidar scan, and tracking them through the scans."""
