"""Measuring the offset and drift between sensors' clocks from the motion that they share."""
