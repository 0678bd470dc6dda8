"""Helpers that several tests share: recordings, files, and the window driver."""
