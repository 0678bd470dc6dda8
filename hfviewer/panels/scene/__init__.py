"""Point clouds in 3D."""
