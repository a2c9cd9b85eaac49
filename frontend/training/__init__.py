"""Training on the host, in floating point and on integer grids."""
