"""Channels, frames, annotations and what is known about them."""
