"""Trackers, which find an annotated object in the samples between and after its keyframes."""
