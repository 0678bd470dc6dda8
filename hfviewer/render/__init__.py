"""Arrays in, arrays out: what the panels and the timeline draw."""
