"""The Sync tab: which clocks are wrong, the evidence, and ways to correct them."""
