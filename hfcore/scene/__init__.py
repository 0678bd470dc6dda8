"""All sensors in one 3D scene: their points, frames and paths, as plain arrays."""
