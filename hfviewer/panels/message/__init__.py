"""The message tree."""
