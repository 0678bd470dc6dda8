"""hfviewer's own layouts (`.hframe`, HDF5, Zarr), the streaming writer, and storage of edits."""
