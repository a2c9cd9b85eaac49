"""Choosing formats: from a float graph to an integer one that stays close to its source."""
