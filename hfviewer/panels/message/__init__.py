"""One sample as text."""
