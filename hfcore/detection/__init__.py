"""Pre-labels: run an object detector on images, and link its detections into tracks."""
