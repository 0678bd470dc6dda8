"""A panel for each kind of channel, and the area that docks them."""
