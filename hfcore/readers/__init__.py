"""One reader module for each format that is opened in place, and the `load` function."""
