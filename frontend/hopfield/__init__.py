"""Patterns and optimisation problems into Hopfield networks."""
