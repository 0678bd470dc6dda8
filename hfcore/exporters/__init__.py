"""Clean frames in forms that training code reads: a module for each format."""
