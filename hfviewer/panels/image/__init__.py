"""A camera's images, with boxes and lidar points on them."""
