"""The selected cuboid from the top, the side and the front."""
