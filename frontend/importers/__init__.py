"""Models that were trained elsewhere, as floating-point networks."""
