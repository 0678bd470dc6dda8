"""Other tools' label files, read and written: a module for each format."""
