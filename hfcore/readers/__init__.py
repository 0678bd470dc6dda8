"""A module for each format that opens in place, and `load`."""
