"""Reading and writing other tools' label files, with one module for each format."""
