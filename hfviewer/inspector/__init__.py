"""The side cards: channels, findings, episodes and the inspector's tabs."""
