"""Findings about a recording: gaps, clock faults, damaged samples and broken limits."""
