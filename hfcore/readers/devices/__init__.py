"""Files that flight controllers, motion capture, biosignal recorders and GPS loggers write."""
