"""A recording at a glance: what to show first, and its findings in a few words."""
