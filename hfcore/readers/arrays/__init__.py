"""Reading HDF5, Zarr and NumPy files that were written by other programs."""
