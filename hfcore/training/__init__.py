"""Episodes as a table, and datasets for a training loop."""
