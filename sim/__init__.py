"""Simulators, the virtual board, and comparison with the golden model."""
