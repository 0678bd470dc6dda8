"""HDF5, Zarr and NumPy files that others wrote."""
