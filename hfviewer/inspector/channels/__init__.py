"""The tree of namespaces, channels and fields."""
