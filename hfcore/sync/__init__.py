"""Whether the sensors of a recording agree about time, and by how much they do not."""
